"""The commands of the tutorial and of the pages on control work, and do what the text says."""

import re

import numpy as np
from harness import ROOT, CommandLineTest, table
from manual import blocks, run_script, saved_file


class TutorialTest(CommandLineTest):
    def run_page(self, page):
        return run_script("".join(blocks(page, "sh")), self.folder)

    def test_the_tutorial_steadies_the_wheel(self):
        for name in ("loop.yaml", "main.c"):
            self.write(name, saved_file("docs/tutorial.md", name))
        output = self.run_page("docs/tutorial.md")
        self.assertIn("verdict: good", output)
        self.assertGreater(table(self.read("free.csv"))["omega"].std(), 0.35)
        rows = table(self.read("steady.csv"))
        self.assertLess(rows["omega"][rows["t"] < 140].min(), -0.5)
        late = rows["t"] > 220
        self.assertAlmostEqual(rows["omega"][late].mean(), 0.488, delta=0.002)
        self.assertLess(rows["omega"][late].std(), 0.005)
        self.assertAlmostEqual(rows["u"][late].mean(), 1, delta=0.02)
        self.assertAlmostEqual(float(output.rpartition("omega = ")[2]), 0.488, delta=0.002)
        self.assertAlmostEqual(
            table(self.read("turned.csv"))["plant.omega"][-1], 0.488, delta=0.002
        )
        options = ["--t-end=700", "--record=plant.omega,plant.u", "--reduce=min,max,final"]
        swept = self.malkus("sweep", "loop.yaml", "--vary=begin=0:500:16", *options)
        runs = np.genfromtxt(swept.stdout.splitlines(), delimiter=",", names=True)
        np.testing.assert_allclose(runs["plantomegafinal"], [0.488] * 16, atol=0.002)
        self.assertEqual((runs["plantumin"].min(), runs["plantumax"].max()), (0, 2))

        def numbers_of_law(text):
            return [float(x) for x in re.findall(r"[\d.]+", re.search(r"clamp\(1 .*", text)[0])]

        shown = numbers_of_law((ROOT / "docs/tutorial.md").read_text())
        np.testing.assert_allclose(numbers_of_law(self.read("design.txt")), shown, rtol=0.15)

    def test_the_page_on_c(self):
        self.write("heater.yaml", saved_file("docs/c-export.md", "heater.yaml"))
        self.run_page("docs/c-export.md")
        self.assertEqual(table(self.read("wheel.csv"))["t"][-1], 40)
