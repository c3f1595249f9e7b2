"""Both ways to install the package, and the stubs that it ships."""

import os
import shutil
import subprocess
import sys
import unittest
import zipfile
from pathlib import Path

from package import ROOT, PackageTest, harness

BUILD = Path(harness.MALKUS).parents[1]
NEWEST = BUILD / "python-newest"
PACKAGE = ROOT / "client/python"
FIRST_RUN = "import malkus; print(malkus.load('falling_object').simulate(times=[1])['v'].round(3))"
UNITS = """
import malkus
fan = {"forward": ["w"], "outputs": {"y": "w"}, "ports": {"w": {"unit": "rad/s"}}}
print(malkus.Model(inputs={"w": 1}, ports={"w": {"unit": "rpm"}}, children={"fan": fan}).check())
"""


class PackagingTest(PackageTest):
    def output_of(self, *command, **variables):
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | variables
        done = subprocess.run(
            list(map(str, command)), env=environment, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_the_stubs_are_those_of_the_protos(self):
        self.output_of(sys.executable, PACKAGE / "generate.py", self.folder)

        def stubs(folder):
            return {
                path.name: path.read_bytes()
                for path in folder.rglob("*_pb2*.py*")
                if path.suffix != ".pyc"
            }

        made, kept = stubs(self.folder), stubs(PACKAGE)
        stale = [name for name in made.keys() | kept.keys() if made.get(name) != kept.get(name)]
        self.assertEqual(stale, [], "run ./dev format")

    def test_pip_builds_a_client_alone_from_git(self):
        shutil.copytree(
            PACKAGE, "clone/client/python", ignore=shutil.ignore_patterns("__pycache__")
        )
        for name in ("pyproject.toml", "README.md", "CMakeLists.txt"):
            shutil.copy(ROOT / name, "clone")
        git = ["git", "-C", "clone", "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in (["init"], ["add", "."], ["commit", "-m", "test"]):
            self.output_of(*git, *command)
        self.output_of(
            sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "env"
        )
        pip = ["env/bin/python", "-m", "pip", "install", "--no-index", "--no-build-isolation"]
        self.output_of(*pip, f"git+{(self.folder / 'clone').as_uri()}")
        self.assertFalse(list(Path("env/bin").glob("malkus*")))  # They would hide the real ones.
        self.assertEqual(len(list(Path("env/lib").rglob("py.typed"))), 1)
        self.assertEqual(self.output_of("env/bin/python", "-c", FIRST_RUN), "[8.358]\n")

    @unittest.skipIf(harness.SANITIZED, "sanitized programs are not shipped")
    def test_the_wheel_needs_only_glibc(self):
        self.output_of(sys.executable, PACKAGE / "build_wheel.py", BUILD, "wheel")
        (wheel,) = self.folder.glob("wheel/malkus-*-py3-none-manylinux_2_*.whl")
        self.assertLess(wheel.stat().st_size, 60e6)
        with zipfile.ZipFile(wheel) as archive:
            licences = {Path(name).name for name in archive.namelist() if "/licenses/" in name}
        self.assertLessEqual({"llvm.txt", "libklu1.txt", "libicu72.txt", "Apache-2.0"}, licences)

        # A root file system that holds glibc, and nothing else.
        root = self.folder / "root"
        for name in self.output_of("dpkg-query", "--listfiles", "libc6").splitlines():
            if ".so." in name and os.path.isfile(name):
                (root / name[1:]).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(name, root / name[1:])
        (root / "tmp").mkdir()
        bare = ["bwrap", "--bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--clearenv"]
        if subprocess.run(
            [*bare, "/lib64/ld-linux-x86-64.so.2", "--version"], capture_output=True
        ).returncode:
            self.skipTest("this machine allows no namespaces")
        shutil.copy(wheel, root)
        if not NEWEST.exists():  # Then there is no Python that needs only glibc.
            self.output_of(sys.executable, "-m", "wheel", "unpack", wheel, "--dest", root)
            (program,) = root.glob("*/malkus/_programs/bin/malkus")
            for each in program.parent.iterdir():
                each.chmod(0o755)  # As pip would.
            self.assertIn("good", self.output_of(*bare, program.relative_to(root), "demo"))
            return
        bare += ["--ro-bind", NEWEST, NEWEST, "--chdir", "/"]
        self.output_of(
            *bare,
            NEWEST / "bin/python",
            "-m",
            "venv",
            "--system-site-packages",
            "--without-pip",
            "/env",
        )
        self.output_of(*bare, "/env/bin/python", "-m", "pip", "install", "--no-index", wheel.name)
        self.assertIn("good", self.output_of(*bare, "/env/bin/malkus", "demo"))
        self.assertGreater((root / "malkus-demo/report.html").stat().st_size, 10_000)
        self.assertEqual(self.output_of(*bare, "/env/bin/python", "-c", FIRST_RUN), "[8.358]\n")
        self.assertIn("the units differ", self.output_of(*bare, "/env/bin/python", "-c", UNITS))
