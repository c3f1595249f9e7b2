"""The commands of the tutorial and of the pages on control work, and do what the text says."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
from harness import ENVIRONMENT, MALKUS, PATIENCE, ROOT, CommandLineTest, table
from manual import blocks


class TutorialTest(CommandLineTest):
    def run_page(self, page):
        path = os.pathsep.join([str(Path(MALKUS).parent), ENVIRONMENT["PATH"]])
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", "".join(blocks(page, "sh"))],
            cwd=self.folder,
            env=ENVIRONMENT | {"PATH": path},
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_the_tutorial_steadies_the_wheel(self):
        self.assertIn("verdict: good", self.run_page("docs/tutorial.md"))
        self.assertGreater(table(self.read("free.csv"))["omega"].std(), 0.35)
        rows = table(self.read("steady.csv"))
        self.assertLess(rows["omega"][rows["t"] < 140].min(), -0.5)
        late = rows["t"] > 220
        self.assertAlmostEqual(rows["omega"][late].mean(), 0.488, delta=0.002)
        self.assertLess(rows["omega"][late].std(), 0.005)
        self.assertAlmostEqual(rows["u"][late].mean(), 1, delta=0.02)
        self.assertAlmostEqual(table(self.read("device.csv"))["omega"][-1], 0.49, delta=0.01)

        def numbers_of_law(text):
            return [float(x) for x in re.findall(r"[\d.]+", re.search(r"clamp\(1 .*", text)[0])]

        shown = numbers_of_law((ROOT / "docs/tutorial.md").read_text())
        np.testing.assert_allclose(numbers_of_law(self.read("design.txt")), shown, rtol=0.15)

    def test_the_pages_on_control_and_c(self):
        self.assertIn("--set 'rho=clamp(28 ", self.run_page("docs/control.md"))
        self.run_page("docs/c-export.md")
        self.assertEqual(table(self.read("wheel.csv"))["t"][-1], 40)
