"""SBML files and queued events, from Python."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from package import PackageTest, malkus

# isort: split
from sbml_files import document, rate, using, variable


class SbmlTest(PackageTest):
    def test_external_models_are_sent(self):
        Path("parts").mkdir()
        Path("parts/decay.xml").write_text(document(variable("x", 1), rate("x", "-x")))
        Path("whole.xml").write_text(using("parts/decay.xml"))
        run = malkus.load("whole.xml").simulate(t_end=1)
        assert_allclose(run["a__x"], np.exp(-run["t"]), rtol=1e-7)

    def test_a_live_run_keeps_the_queue_between_steps(self):
        event = {"when": "u > 0", "delay": 1, "set": {"x": "u"}}
        model = malkus.Model(inputs={"u": 0}, odes={"x": 0}, events=[event])
        self.assertEqual(model.check().events["events[0]"]["delay"], "1")
        with model.live(record=["x"]) as live:
            seen = [live.step(0.25, set={"u": u})["x"] for u in (0, 2, 0, 3, 0, 0, 0, 0)]
        self.assertEqual(seen, [0, 0, 0, 0, 2, 2, 3, 3])
