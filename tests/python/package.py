"""Makes `import malkus` find the tree's package, and the package find the built programs."""

import contextlib
import os
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[1:1] = [str(ROOT / "client/python"), str(ROOT / "tests/cli")]

import harness  # noqa: E402

for name in [name for name in os.environ if name.startswith("MALKUS_")]:
    del os.environ[name]
os.environ["MALKUS_CACHE_DIR"] = "off"
os.environ["PATH"] = os.pathsep.join([str(Path(harness.MALKUS).parent), os.environ["PATH"]])
os.environ["PYTHONPATH"] = str(ROOT / "client/python")
os.environ["MPLBACKEND"] = "agg"

import malkus  # noqa: E402

DECAY = malkus.Model(inputs={"k": 1}, odes={"x": "-k*x"}, initial={"x": 1})


class PackageTest(harness.CommandLineTest):
    """Runs in a scratch folder. A warning from Malkus that the test does not expect fails it."""

    def setUp(self) -> None:
        super().setUp()
        self.enterContext(contextlib.chdir(self.folder))
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error", malkus.MalkusWarning)

    def start_python(self, code: str, **variables: str) -> subprocess.Popen[str]:
        """Start a script in another interpreter. It is killed at the end of the test."""
        process = subprocess.Popen(
            [sys.executable, self.write("script.py", textwrap.dedent(code))],
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def python(self, code: str, **variables: str) -> str:
        """Return the output of a script that must succeed."""
        process = self.start_python(code, **variables)
        output, errors = process.communicate(timeout=harness.PATIENCE)
        self.assertEqual(process.returncode, 0, errors)
        return output
