"""`cmake --install` gives programs, a client library and completion that work where they land."""

import os
import pty
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ENVIRONMENT, MALKUS, PATIENCE, ROOT, SANITIZED, CommandLineTest, matching, table
from manual import client_project

BUILD = Path(MALKUS).parents[1]

# Each is an interactive shell's set-up. The test then types a line, Tab and Return, and these
# functions print the line as it was completed.
SHELLS = {
    "bash --norc -i": """
        for f in "$SHARE"/bash-completion/completions/*; do source "$f"; done
        malkus() { local IFS='|'; echo "GOT<$*>"; }; malkus-server() { malkus "$@"; }""",
    "zsh -f -i": """
        fpath=("$SHARE/zsh/site-functions" $fpath); autoload -U compinit; compinit -u -D
        malkus() { local IFS='|'; echo "GOT<$*>"; }; malkus-server() { malkus "$@"; }""",
}
COMPLETIONS = {
    "malkus sim": "simulate",
    "malkus --server host:1 swe": "sweep",
    "malkus simulate water": "waterwheel",
    "malkus models lor": "lorenz",
    "malkus check my": "my model.yaml",
    "malkus simulate lorenz --t-e": "--t-end",
    "malkus simulate --stats lor": "lorenz",
    "malkus simulate --solver cv": "cvode",
    "malkus simulate --solver=ta": "--solver=taylor",
    "malkus simulate --input u=da": "u=data.csv",
    "malkus export lorenz --to la": "latex",
    "malkus calibrate lor": "lorenz",
    "malkus calibrate lorenz da": "data.csv",
    "malkus calibrate --noise re": "relative",
    "malkus fit data.csv da": "data.csv",
    "malkus demo -o d": "drafts",
    "malkus serve --log-format j": "json",
    "malkus-server --token-file da": "data.csv",
    "malkus-server --allow-an": "--allow-anonymous",
}


@unittest.skipIf(SANITIZED, "a sanitized library links only into a sanitized program")
class InstallTest(CommandLineTest):
    prefix: Path

    @classmethod
    def setUpClass(cls) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="malkus install ")
        cls.addClassCleanup(scratch.cleanup)
        first = Path(scratch.name, "first")
        command = ["cmake", "--install", BUILD, "--prefix", first]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        cls.prefix = first.rename(first.with_name("moved"))

    def output_of(self, *command: object) -> str:
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
            timeout=4 * PATIENCE,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_the_programs_and_the_protos(self) -> None:
        rows = table(self.output_of(self.prefix / "bin/malkus", "simulate", "lorenz", "--t-end=1"))
        self.assertEqual(rows["t"][-1], 1)
        protos = self.prefix / "share/malkus/proto"
        self.output_of("protoc", f"-I{protos}", "-o", "all.binpb", *protos.rglob("*.proto"))
        self.assertIn(b"SimulationService", (self.folder / "all.binpb").read_bytes())

    def test_no_program_looks_for_libraries_in_the_working_directory(self) -> None:
        for program in [*matching(BUILD, "bin/*"), *matching(self.prefix, "bin/*")]:
            for path in re.findall(r"PATH\).*\[(.*)\]", self.output_of("readelf", "-d", program)):
                self.assertRegex(path, r"^/[^:]*(:/[^:]*)*$")

    def test_the_project_in_the_manual(self) -> None:
        for path in matching(self.prefix, "**/*.cmake"):
            self.assertNotIn(str(ROOT), path.read_text())
        _, address = self.serve()
        for name, text in client_project("find").items():
            self.write(name, text.replace("127.0.0.1:50051", address))
        # Every header that is installed must find those that it includes.
        headers = matching(self.prefix, "include/malkus/*.h")
        includes = "".join(f'#include "malkus/{header.name}"\n' for header in headers)
        self.write("speeds.cc", self.read("speeds.cc") + includes)
        self.output_of("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.output_of("cmake", "--build", "build")
        rows = table(self.malkus("simulate", "waterwheel", "--t-end=100", "--record=omega").stdout)
        speeds = self.output_of(self.folder / "build/speeds")
        self.assertEqual(speeds.split(), [f"{omega:g}" for omega in rows["omega"]])

    def make_files(self) -> None:
        self.write("my model.yaml", "")
        self.write("data.csv", "")
        (self.folder / "drafts").mkdir()

    def type_into(self, shell: str, text: str) -> str:
        """Return what an interactive shell shows when that is typed."""
        terminal, its_end = pty.openpty()
        env = ENVIRONMENT | {"SHARE": f"{self.prefix}/share", "HOME": str(self.folder)}
        process = subprocess.Popen(
            ["timeout", "--foreground", "--signal=KILL", str(PATIENCE), *shell.split()],
            cwd=self.folder,
            env=env | {"TERM": "dumb"},
            stdin=its_end,
            stdout=its_end,
            stderr=its_end,
            start_new_session=True,
        )
        os.close(its_end)
        shown = b""
        with process, open(terminal, "r+b", buffering=0) as keyboard:
            keyboard.write(text.encode())
            try:
                while part := keyboard.read(4096):
                    shown += part
            except OSError:  # The shell has ended.
                pass
        return shown.decode(errors="replace")

    def test_completion_in_bash_and_zsh(self) -> None:
        self.make_files()
        for shell, setup in SHELLS.items():
            self.write("setup", setup)
            typed = "".join(f"{line}\t\n" for line in COMPLETIONS)
            shown = self.type_into(shell, f"source ./setup\n{typed}exit\n")
            got = [line.split("|")[-1].rstrip("/") for line in re.findall("GOT<(.*)>", shown)]
            self.assertEqual(got, list(COMPLETIONS.values()), shown)

    def complete_in_fish(self, *lines: str) -> list[set[str]]:
        script = ['for f in $argv; source "$f"; end']
        script += [f"complete -C {shlex.quote(line)}; echo END" for line in lines]
        files = self.prefix.glob("share/fish/vendor_completions.d/*")
        shown = self.output_of("fish", "--no-config", "-c", "\n".join(script), *files)
        return [set(re.findall(r"(?m)^[^\t\n]+", part)) for part in shown.split("END\n")[:-1]]

    def test_completion_in_fish(self) -> None:
        self.make_files()
        for got, wanted in zip(
            self.complete_in_fish(*COMPLETIONS), COMPLETIONS.values(), strict=True
        ):
            self.assertIn(wanted, {word.rstrip("/") for word in got})

    def test_completion_has_every_flag(self) -> None:
        (commands,) = self.complete_in_fish("malkus ")
        listed = self.malkus("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
        self.assertEqual(commands, {line.split()[0] for line in listed.splitlines()})
        offers = self.complete_in_fish(*(f"malkus {command} --" for command in sorted(commands)))
        for command, offered in zip(sorted(commands), offers, strict=True):
            flags = re.findall(r"(?m)^  (?:-\w,)?(--[\w-]+)", self.malkus(command, "--help").stdout)
            self.assertEqual(offered, set(flags), command)


class LinkingTest(unittest.TestCase):
    @unittest.skipIf(SANITIZED or not shutil.which("mold"), "these libraries are then shared")
    def test_no_library_is_both_static_and_shared(self):
        """Its globals would exist twice."""
        programs = [MALKUS, Path(MALKUS).with_name("malkus-server")]
        loaded = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=True)
        self.assertIn("libssl", loaded.stdout)
        self.assertNotRegex(loaded.stdout, "lib(grpc|gpr|upb|protobuf|absl|re2|cares)")
