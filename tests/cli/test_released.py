"""Models, surrogates and checkpoints that 0.1.0 stored give the right numbers today."""

import math

import numpy as np
from harness import ROOT, CommandLineTest, table

FILES = ROOT / "tests/released"


class ReleasedFilesTest(CommandLineTest):
    def resume(self, name, solver):
        options = ["--resume", FILES / f"{name}.checkpoint", "--t-end=20", f"--solver={solver}"]
        rows = table(self.malkus("simulate", FILES / "model.yaml", *options).stdout)
        return {name: values[-1] for name, values in rows.items()}

    def assert_ends_at(self, row, t, beats):
        pulse = math.sqrt(math.pi) / 2 * (math.erf(t - 3) + math.erf(3))
        exact = {"t": t, "x": 0, "q": pulse + math.atan(t), "w": max(0, t - 4) ** 2 / 8}
        for name, value in exact.items():
            self.assertAlmostEqual(row[name], value, delta=1e-5, msg=name)
        self.assertEqual((row["doses"], row["beats"]), (1, beats))

    def test_events_at_a_checkpoint_do_not_fire_again(self):
        for solver in ("auto", "cvode"):
            self.assert_ends_at(self.resume("at_dose", solver), math.pi / 2, 3)
            self.assert_ends_at(self.resume("at_stop", solver), 5 * math.pi / 2, 15)

    def test_a_surrogate_keeps_its_equations(self):
        rows = table(self.malkus("simulate", FILES / "surrogate.yaml").stdout)
        t, omega = rows["t"], math.sqrt(2 - 0.05**2)
        exact = np.exp(-0.05 * t) * (np.cos(omega * t) + 0.05 / omega * np.sin(omega * t))
        self.assertEqual(t[-1], 20)
        np.testing.assert_allclose(rows["x"], exact, atol=1e-5)
