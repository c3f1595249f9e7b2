"""The example notebook, run by a Jupyter kernel."""

import json
import os

import nbclient
import nbformat
from package import ROOT, PackageTest, harness

CHECKS = """
import json
late = [row["omega"] for row in rows[-100:]]
print(json.dumps({"free": float(free["omega"].std()), "low": min(late), "high": max(late)}))
"""
SLOW = "_ = wheel.simulate(t_end=1.5, dt=0.01, pace=1)"


class NotebookTest(PackageTest):
    def test_the_controller_steadies_the_wheel(self):
        notebook = nbformat.read(ROOT / "examples/waterwheel.ipynb", as_version=4)
        notebook.cells += map(nbformat.v4.new_code_cell, (SLOW, CHECKS))
        del os.environ["MPLBACKEND"]  # The kernel has its own.
        shown = []

        class Watching(nbclient.NotebookClient):
            def process_message(self, message, *place):
                shown.append(message["content"].get("data", {}))
                return super().process_message(message, *place)

        Watching(notebook, timeout=4 * harness.PATIENCE).execute()
        figures = json.loads(notebook.cells[-1].outputs[0].text)
        self.assertGreater(figures["free"], 0.4)
        self.assertLess(figures["high"] - figures["low"], 0.01)
        self.assertAlmostEqual(abs(figures["low"]), 0.49, delta=0.01)

        def showing(kind, words=""):
            return [each for each in shown if kind in each and words in each[kind]]

        self.assertTrue(showing("text/latex", r"\omega"))
        self.assertEqual(len(showing("image/png")), 3)
        self.assertTrue(showing("text/html", ">good<"))
        self.assertTrue(showing("text/html", "</progress> simulating"))
        self.assertNotIn("<progress", json.dumps(notebook.cells))
