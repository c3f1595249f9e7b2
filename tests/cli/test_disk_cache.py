"""The cache of machine code on disk: when it serves, and what it must never run."""

import json
import os
import resource
import shutil
import stat
import subprocess
import unittest
from pathlib import Path

from harness import MALKUS, PATIENCE, ROOT, SANITIZED, CommandLineTest

NOBODY = 65534


def decay(power=1):
    """Each power has code of its own."""
    model = {"inputs": {"k": 1}, "odes": {"x": f"-k*x**{power}"}, "initial": {"x": 0.5}}
    return json.dumps(model | {"simulation": {"t_end": 1}})


class DiskCacheTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.home = self.folder / "home"
        self.home.mkdir()
        self.cache = self.home / ".cache/malkus"
        self.env = {"HOME": str(self.home), "XDG_CACHE_HOME": "", "MALKUS_CACHE_DIR": ""}

    def run_cached(self, *arguments, stdin="", env=None, **options):
        """Return the output, and whether no code was generated. There must be no complaint."""
        env = self.env | (env or {})
        done = self.malkus(*arguments, "--stats", stdin=stdin, env=env, **options)
        return done.stdout, json.loads(done.stderr)["cache_hit"]

    def hits(self, *flags, model=None, **options):
        return self.run_cached("simulate", "-", *flags, stdin=model or decay(), **options)[1]

    def entries(self):
        return sorted(self.cache.iterdir())

    def test_each_kind_of_code_is_compiled_once_and_gives_the_same_bits(self):
        model = self.write("decay.yaml", decay())
        language = ROOT / "tests/cases/language"
        for command in (
            ["simulate", "waterwheel", "--t-end", 20],
            ["simulate", ROOT / "tests/cases/solver/robertson/model.yaml", "--t-end", 100],
            ["simulate", language / "sampled_motor/model.yaml", "--t-end", 1],
            ["simulate", language / "mackey_glass/model.yaml", "--t-end", 50],
            ["simulate", model, "--sensitivity", "k"],
            ["sweep", model, "--vary", "k=1:2:40"],
            ["sweep", "lorenz", "--vary", "rho=20,28", "--t-end", 20, "--reduce", "lyapunov"],
        ):
            with self.subTest(command):
                first, hit = self.run_cached(*command)
                self.assertFalse(hit)
                self.assertEqual(self.run_cached(*command), (first, True))

    def test_a_second_calibration_compiles_nothing(self):
        model = self.write("decay.yaml", decay())
        data = self.write("data.csv", "t,x\n0,0.5\n1,0.25\n2,0.13\n3,0.06\n")

        def calibrate():
            self.malkus("calibrate", model, data, "--estimate", "k", env=self.env)
            return {each: each.stat().st_ino for each in self.entries()}

        first = calibrate()
        self.assertTrue(first)
        self.assertEqual(calibrate(), first)

    def test_values_share_an_entry_and_formulas_do_not(self):
        self.assertFalse(self.hits())
        rows, hit = self.run_cached("simulate", "-", "--set", "k=0", stdin=decay())
        self.assertTrue(hit and rows.endswith("1,0.5\n"))
        self.assertFalse(self.hits(model=decay(2)))
        self.assertFalse(self.hits("--rtol", 1e-12))

    def test_code_for_other_instructions_has_another_entry(self):
        self.hits()
        is_limited = "avx512dq" in Path("/proc/cpuinfo").read_text()
        self.assertEqual(self.hits(env={"MALKUS_ISA": "avx2"}), not is_limited)

    @unittest.skipIf(SANITIZED, "the programs are too large to copy")
    def test_another_build_has_other_entries(self):
        self.hits()
        for name in ("malkus", "malkus-server"):
            shutil.copy(Path(MALKUS).with_name(name), self.folder)

        def copy_hits():
            command = [self.folder / "malkus", "simulate", "-", "--stats"]
            done = subprocess.run(
                command, input=decay(), env=self.env, capture_output=True, text=True, check=True
            )
            return json.loads(done.stderr)["cache_hit"]

        self.assertTrue(copy_hits())
        with open(self.folder / "malkus-server", "r+b") as program:
            head = b"\3\0\0\0GNU\0"  # Of the note that holds the build id.
            start = program.read(4096)
            place = start.index(head) + len(head)
            program.seek(place)
            program.write(bytes([start[place] ^ 1]))
        self.assertFalse(copy_hits())

    def test_a_damaged_entry_is_compiled_again(self):
        self.hits(model=decay(2))
        (other,) = self.entries()
        rows, _ = self.run_cached("simulate", "-", stdin=decay())
        (entry,) = set(self.entries()) - {other}
        good = entry.read_bytes()

        def flipped(place):
            return good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :]

        damages = [b"", good[:20], good[:-1], good + b"\0", bytes(len(good)), other.read_bytes()]
        damages += map(flipped, (0, 32, 39, 40, len(good) // 2, len(good) - 1))
        for i, damaged in enumerate(damages):
            entry.write_bytes(damaged)
            self.assertEqual(self.run_cached("simulate", "-", stdin=decay()), (rows, False), i)
            self.assertNotEqual(entry.read_bytes(), damaged)
        self.assertTrue(self.hits())
        for make in (os.mkfifo, lambda path: path.symlink_to(self.folder / "good")):
            entry.rename(self.folder / "good")
            make(entry)
            self.assertEqual([self.hits(), self.hits()], [False, True])

    def test_it_is_private(self):
        self.hits(umask=0)
        (entry,) = self.entries()
        modes = [stat.S_IMODE(each.stat().st_mode) for each in (self.cache, entry)]
        self.assertEqual(modes, [0o700, 0o600])
        for mode in (0o770, 0o707, 0o1777):
            self.cache.chmod(mode)
            self.assertFalse(self.hits())
            self.assertFalse(self.hits(model=decay(2)))
            self.assertEqual(self.entries(), [entry])
        self.cache.chmod(0o755)
        self.assertTrue(self.hits())
        entry.chmod(0o620)
        self.assertEqual([self.hits(), self.hits()], [False, True])

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_nothing_of_another_user_is_read_or_written(self):
        os.chown(self.home, NOBODY, NOBODY)
        self.hits()
        self.assertEqual(list(self.home.iterdir()), [])
        os.chown(self.home, 0, 0)
        self.hits()
        os.chown(self.entries()[0], NOBODY, NOBODY)
        self.assertEqual([self.hits(), self.hits()], [False, True])
        os.chown(self.cache, NOBODY, NOBODY)
        self.assertFalse(self.hits())

    def test_the_least_recently_used_go_and_other_files_stay(self):
        self.hits(model=decay(2))
        (entry,) = self.entries()
        abandoned, notes = entry.with_suffix(".entry.123"), self.cache / "notes.entry"
        shutil.copy(entry, abandoned)
        notes.write_bytes(bytes(100_000))
        bound = int(2.6 * entry.stat().st_size)
        env = {"MALKUS_CACHE_DIR_BYTES": str(bound)}
        outcomes = [self.hits(model=decay(power), env=env) for power in (2, 3, 2, 4, 2, 3)]
        self.assertEqual(outcomes, [True, False, True, False, True, False])
        self.assertTrue(notes.exists() and not abandoned.exists())
        self.assertLessEqual(sum(x.stat().st_size for x in self.entries() if x != notes), bound)

    def test_processes_share_it(self):
        models = [self.write(f"{power}.yaml", decay(power)) for power in (1, 2)]
        runs = [self.start("simulate", model, env=self.env) for model in 3 * models]
        outputs = [run.communicate(timeout=PATIENCE) for run in runs]
        for model, output in zip(3 * models, outputs):
            self.assertEqual(self.run_cached("simulate", model), (output[0], True))
        self.assertEqual(len(self.entries()), 2)

    def test_where_it_is(self):
        for env, place in (
            ({"XDG_CACHE_HOME": str(self.folder / "a/b")}, "a/b/malkus"),
            ({"MALKUS_CACHE_DIR": "c/d/"}, "c/d"),
            ({"XDG_CACHE_HOME": "relative"}, "home/.cache/malkus"),
        ):
            self.assertEqual([self.hits(env=env), self.hits(env=env)], [False, True])
            self.assertEqual(len(list((self.folder / place).iterdir())), 1)

    def test_without_a_place_to_write_only_the_cache_is_lost(self):
        file = str(self.folder / self.write("file", ""))
        for env in (
            {"MALKUS_CACHE_DIR": "off"},
            {"MALKUS_CACHE_DIR_BYTES": "0"},
            {"MALKUS_CACHE_DIR_BYTES": "100"},
            {"HOME": ""},
            {"HOME": str(self.folder / "absent")},
            {"HOME": file},
            {"MALKUS_CACHE_DIR": file},
        ):
            self.assertEqual([self.hits(env=env), self.hits(env=env)], [False, False], env)
        self.assertEqual({each.name for each in self.folder.rglob("*")}, {"home", "file"})

        def like_a_full_disk():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        self.assertFalse(self.hits(preexec_fn=like_a_full_disk))
        self.assertEqual(self.entries(), [])

    def test_a_shared_server_writes_only_where_it_is_told(self):
        def first_run_hits(*flags):
            _, address = self.serve(*flags, env=self.env)
            return self.hits("--server", address)

        self.assertFalse(first_run_hits())
        self.assertEqual(list(self.home.iterdir()), [])
        self.assertEqual([first_run_hits("--cache-dir", "code") for _ in "12"], [False, True])
        (self.folder / "code").chmod(0o777)
        self.assertFalse(first_run_hits("--cache-dir", "code"))
        self.assertRegex(self.read("server.log"), "--cache-dir: .*others can write")
