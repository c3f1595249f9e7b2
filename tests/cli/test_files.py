"""What the commands read and write: no input is lost, no name lies, and no option is idle."""

import json
import os
import re
import subprocess

import numpy as np
import yaml
from harness import ENVIRONMENT, MALKUS, PATIENCE, CommandLineTest, table

DRIVEN = "{inputs: {u: 0, k: 1}, odes: {x: k*u}, simulation: {t_end: 2, dt: 1}}"
RAMP = "t,u\n0,0\n2,2\n"


class FilesTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.write("m.yaml", DRIVEN)

    def refusal(self, *arguments):
        return self.malkus(*arguments, status=2).stderr

    def contents(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}


class OutputTest(FilesTest):
    def test_no_result_replaces_an_input(self):
        (self.folder / "d").mkdir()
        sweep = ("sweep", "m.yaml", "--vary=k=1,2")
        for name, command in {
            "d/run-1.csv": (*sweep, "--trajectories=d"),
            "d/run-0.csv.partial": (*sweep, "--trajectories=d"),
            "o.csv.partial": ("simulate", "m.yaml", "-o", "o.csv"),
            "p.svg.partial": ("simulate", "m.yaml", "--plot=p.svg"),
            "state.partial": ("simulate", "m.yaml", "--save-checkpoint=state"),
            "max.csv": (*sweep, "--maxima=max.csv"),
            "d/main.c": ("export", "m.yaml", "--to=c", "-o", "d"),
            "r.html": ("distill", "m.yaml", "--report=r.html"),
            "lin": ("linearize", "m.yaml", "-o", "./d/../lin"),
        }.items():
            with self.subTest(name):
                self.write(name, RAMP)
                before = self.contents()
                self.assertIn("is being read", self.refusal(*command, f"--input=u={name}"))
                self.assertEqual(self.contents(), before)
                (self.folder / name).unlink()

    def test_an_input_is_known_under_any_name(self):
        self.write("top.yaml", "{imports: {m: m.yaml}, children: {c: {use: m}}}")
        (self.folder / "soft.yaml").symlink_to("m.yaml")
        os.link(self.folder / "m.yaml", self.folder / "hard.yaml")
        for name in ("m.yaml", "soft.yaml", "hard.yaml"):
            self.assertIn(
                "is being read", self.refusal("export", "top.yaml", "--to=yaml", "-o", name)
            )
        self.write("u.csv", RAMP)
        for redirected in (
            "export - --to=yaml -o m.yaml < m.yaml",
            "simulate m.yaml --input u=u.csv >> u.csv",
            "fit - -o u.dat < u.dat",
        ):
            self.write("u.dat", RAMP)
            before = self.contents()
            done = subprocess.run(
                ["bash", "-c", f'"$0" {redirected}', MALKUS],
                cwd=self.folder,
                env=ENVIRONMENT,
                capture_output=True,
                timeout=PATIENCE,
                check=False,
            )
            self.assertIn(b"is being read", done.stderr)
            self.assertEqual((done.returncode, self.contents()), (2, before))

    def test_no_result_replaces_another(self):
        (self.folder / "d").mkdir()
        for command in (
            "simulate m.yaml -o a --save-checkpoint a.partial",
            "simulate m.yaml -o a.partial --save-checkpoint a",
            "sweep m.yaml --vary k=1,2 -o d/run-0.csv --trajectories d",
        ):
            self.assertIn("two results", self.refusal(*command.split()))

    def test_a_name_must_not_promise_another_format(self):
        before = self.contents()
        for command in (
            "simulate m.yaml -o out.xlsx",
            "simulate m.yaml -o out.CSV.GZ",
            "simulate m.yaml -o out.tsv",
            "simulate m.yaml --json -o out.csv",
            "simulate m.yaml --save-checkpoint state.npy",
            "simulate m.yaml --plot out.png",
            "sweep m.yaml --vary k=1,2 -o out.parquet",
            "sweep m.yaml --vary k=1,2 --maxima out.json",
            "sweep m.yaml --vary k=1,2 --trajectories runs.zip",
            "distill m.yaml --report out.pdf",
            "distill m.yaml -o out.json",
            "export m.yaml --to yaml -o out.tex",
            "export m.yaml --to c -o out.c",
            "linearize m.yaml -o out.mat",
            "check m.yaml -o out.html",
            "models lorenz -o out.json",
        ):
            self.assertIn("does not fit the result", self.refusal(*command.split()), command)
        self.assertEqual(self.contents(), before)
        self.assertIn("or give --json", self.refusal("simulate", "m.yaml", "-o", "out.json"))
        for name in ("out", "out.txt", "out.dat", "k=0.5"):
            self.malkus("simulate", "m.yaml", "-o", name)
            self.assertEqual(self.read(name), "t,x\n0,0\n1,0\n2,0\n")

    def test_a_sweep_in_which_every_run_fails_replaces_nothing(self):
        self.write("m.yaml", "{inputs: {k: 1}, odes: {x: k*x**2}, initial: {x: 1}}")
        sweep = "sweep m.yaml --t-end 3 -o o.csv --maxima max.csv --plot p.svg --trajectories d"
        # The first run of these two fails, and its rows are still kept.
        self.assertIn("1 of 2 runs failed", self.malkus(*sweep.split(), "--vary=k=1,-1").stderr)
        self.assertEqual(sorted(os.listdir(self.folder / "d")), ["run-0.csv", "run-1.csv"])
        before = self.contents()
        failed = self.malkus(*sweep.split(), "--vary=k=2,3", "--stats", status=1).stderr
        self.assertIn("2 of 2 runs failed; run 0 failed at t = 0.", failed)
        self.assertIn("steps", json.loads(failed.splitlines()[-1]))
        self.assertEqual({path: path.read_bytes() for path in before}, before)
        self.assertIn("failed at t = 0.33", self.read("o.csv.partial"))
        printed = self.malkus("sweep", "m.yaml", "--t-end=3", "--vary=k=2,3", "--json", status=1)
        self.assertEqual(json.loads(printed.stdout)["failed"], 2)

    def test_a_wide_array_says_how_to_load_it(self):
        self.write("m.yaml", "{inputs: {N: 1}, children: {c: {replicate: N, odes: {x: index}}}}")
        for copies in (10, 470, 480, 490, 500, 510, 4000):
            run = ("simulate", "m.yaml", f"--set=N={copies}", "--t-end=1", "--dt=1", "-o", "a.npy")
            advice = re.search(r"max_header_size=(\d+)", self.malkus(*run).stderr)
            options = {"max_header_size": int(advice[1])} if advice else {}
            self.assertEqual(np.load(self.folder / "a.npy", **options)["c.x[7]"][-1], 7)
            if advice:
                self.assertRaises(ValueError, np.load, self.folder / "a.npy")

    def test_exported_yaml_keeps_its_types_in_another_reader(self):
        texts = [
            "1.0",
            "1e3",
            "0x1F",
            "1_000",
            "12:30",
            "2025-01-31",
            "yes",
            "Off",
            ".inf",
            "-3",
            "=",
        ]
        model = {
            "name": "1.0",
            "inputs": {"on": 1e-8, "no": 1e20},
            "odes": {f"x{i}": "on*no" for i in range(len(texts))},
            "ports": {f"x{i}": {"unit": text} for i, text in enumerate(texts)},
            "events": [{"every": 0.5, "stop": True}],
        }
        exported = self.malkus("export", "-", "--to=yaml", stdin=json.dumps(model)).stdout
        self.assertEqual(yaml.safe_load(exported), {"format": 1, **model})


class IdleOptionTest(FilesTest):
    def test_an_option_that_would_do_nothing_is_an_error(self):
        self.malkus("simulate", "m.yaml", "--t-end=1", "--save-checkpoint=state")
        self.write("u.csv", RAMP)
        for command in (
            "simulate m.yaml --resume state --init=x=1",
            "simulate m.yaml --resume state --t-start=0",
            "simulate m.yaml --interpolate=hold",
            "check m.yaml --interpolate=hold",
            "simulate m.yaml --tls",
            "models --tls-ca=u.csv",
            "sweep m.yaml --vary k=1,2 --seed=3",
            "sweep m.yaml --vary k=1,2 --keep-maxima=3",
            "sweep m.yaml --vary k=1,2 --vary u=1,2 --plot p.svg --keep-maxima=3",
            "fit u.csv --seed=3",
            "distill m.yaml --seed=3",
            "distill m.yaml --states x --record=x",
            "linearize m.yaml --t-end=3",
            "lqr m.yaml --inputs u --record=x",
            "export m.yaml --to c -o c --solver=cvode",
            "export m.yaml --to latex --dt=1",
        ):
            idle = command.split()[-1].partition("=")[0]
            self.assertIn(f"{idle} has no effect", self.refusal(*command.split()), command)


class InputTest(FilesTest):
    def final(self, name, *options):
        run = self.malkus("simulate", "m.yaml", f"--input=u={name}", *options)
        return table(run.stdout)["x"][-1]

    def test_a_run_must_meet_the_times_of_its_input(self):
        self.write("u.csv", "t,u\n1735689600,0\n1735689602,2\n")
        for command in ("simulate", "sweep --vary k=1,2", "distill", "export --to c -o c"):
            message = self.refusal(*command.split(), "m.yaml", "--input=u=u.csv")
            self.assertRegex(message, "from t = 0 to 2,.* u.csv, from 1735689600 to 1735689602")
        self.assertAlmostEqual(self.final("u.csv", "--t-start=1735689600", "--t-end=1735689602"), 2)
        # Where the two overlap, the end values hold: 1 + 1 here.
        self.assertAlmostEqual(self.final(self.write("u.csv", "t,u\n1,1\n5,1\n")), 2)

    def test_a_resumed_run_is_judged_from_its_checkpoint(self):
        self.write("u.csv", "t,u\n-9,1\n-5,1\n")
        self.final("u.csv", "--t-start=-9", "--t-end=-7", "--save-checkpoint=state")
        resumed = ("--resume=state", "--save-checkpoint=state")
        self.assertAlmostEqual(self.final("u.csv", *resumed, "--t-end=-4"), 5)
        self.assertIn(
            "t = -4 to 2", self.refusal("simulate", "m.yaml", "--input=u=u.csv", *resumed)
        )

    def test_records_as_numpy_saves_them(self):
        start = np.datetime64("2025-12-31T23:59:59")
        for name, (dtype, rows) in {
            "padded": (np.dtype([("t", "u1"), ("u", "f8")], align=True), [(0, 0), (2, 2)]),
            "text": ([("note", "U5"), ("t", "f8"), ("u", ">f4")], [("é", 0, 0), ("b", 2, 2)]),
            "unused": (
                [("t", "f8"), ("z", "c16"), ("m", "f4", (2, 3)), ("s", "S3"), ("u", "f8")],
                [(0, 1j, 0, b"a", 0), (2, 1j, 0, b"", 2)],
            ),
            "dates": ([("u", "f8"), ("at", "M8[ms]")], [(0, start), (2, start + 2)]),
            "long": (
                [("t", "f8"), ("channel", "U1"), ("value", "f8")],
                [(0, "u", 0), (1, "v", 70), (2, "u", 2)],
            ),
        }.items():
            with self.subTest(name):
                np.save(self.folder / "u.npy", np.array(rows, dtype))
                self.assertAlmostEqual(self.final("u.npy"), 2)
        np.save(
            self.folder / "u.npy", np.array([(0, "a", 1)], [("t", "f8"), ("u", "U1"), ("v", "f8")])
        )
        self.assertIn('"u" holds text', self.refusal("simulate", "m.yaml", "--input=u=u.npy"))

    def test_a_fit_of_a_long_table_is_that_of_the_wide_one(self):
        model = "{odes: {x: v, v: -x - 0.1*v}, initial: {x: 1}, simulation: {t_end: 20, dt: 0.1}}"
        wide = self.malkus("simulate", "-", stdin=model).stdout
        cells = [line.split(",") for line in wide.splitlines()[1:]]
        long = "time,channel,value\n" + "".join(
            f"{t},x,{x}\n{t},v,{v}\n" for t, x, v in cells[::-1]
        )
        self.assertEqual(
            self.malkus("fit", "-", stdin=long).stdout, self.malkus("fit", "-", stdin=wide).stdout
        )
