"""The example clients that know only the protos simulate and fit."""

import os
import re
import shutil
import subprocess
import sys

import stubs
from harness import ENVIRONMENT, PATIENCE, ROOT, CommandLineTest, table
from manual import blocks, run_script
from mock_proxy import MockProxy

PATH = f"{ROOT}/build/tools/bin:{os.environ['PATH']}"


class OtherClientsTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        # A client that went through this proxy would be refused.
        self.env = self.enterContext(MockProxy()).environment() | {"PATH": PATH}

    def assert_finds_lorenz(self, *command):
        _, address = self.serve("--token-file", self.write("token", "secret"))
        address = address.replace("127.0.0.1", "LocalHost")  # Go knows it only in lower case.

        def run(token):
            env = ENVIRONMENT | self.env | {"PYTHONPATH": stubs.FOLDER.name, "MALKUS_TOKEN": token}
            return subprocess.run(
                [*command, address], env=env, capture_output=True, text=True, timeout=PATIENCE
            )

        done = run("secret")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("4001 rows of t, x, y, z", done.stdout)
        rates = dict(re.findall(r"d(\w)/dt = (.*)", done.stdout))
        for state, rate in {"x": 10 * (3 - 2), "y": 2 * (28 - 6) - 3, "z": 2 * 3 - 16}.items():
            self.assertAlmostEqual(eval(rates[state], {"x": 2, "y": 3, "z": 6}), rate, delta=0.01)

        refused = run("wrong")
        self.assertNotEqual(refused.returncode, 0)
        self.assertIn("token", refused.stderr)

    def test_python(self):
        self.assert_finds_lorenz(sys.executable, ROOT / "examples/python_client.py")

    def run_from_manual(self, script, address):
        script = script.replace("127.0.0.1:50051", address)
        return run_script(script, self.folder, PYTHONPATH="stubs", **self.env)

    def test_python_as_in_the_manual(self):
        _, address = self.serve()
        (self.folder / "proto").symlink_to(ROOT / "proto")
        (generate,) = blocks("docs/api.md", "sh", "Python")
        (program,) = blocks("docs/api.md", "python", "Python")
        speeds = self.run_from_manual(f"{generate}{sys.executable} <<'END'\n{program}END", address)
        rows = table(self.malkus("simulate", "waterwheel", "--t-end=100", "--record=omega").stdout)
        self.assertEqual(speeds.split(), [f"{omega:g}" for omega in rows["omega"]])

    def test_grpcurl(self):
        if not shutil.which("grpcurl", path=PATH):
            self.skipTest("Debian has no grpcurl; `./dev test` installs it if it finds micromamba")
        self.assert_finds_lorenz(ROOT / "examples/grpcurl.sh")
        (command,) = blocks("docs/api.md", "sh", "grpcurl")
        self.assertIn('"summary"', self.run_from_manual(command, self.serve()[1]))
