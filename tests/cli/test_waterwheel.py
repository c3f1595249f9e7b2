"""The waterwheel over its whole run, and the demo that is built on it."""

import json
import re

import numpy as np
import yaml
from harness import ROOT, CommandLineTest, table
from numpy.testing import assert_allclose

STATES = ["omega", "x_total", "y_total"]


def coefficients(model, states):
    """Return each rate's coefficients of 1, x, y, z, xx, xy, ..., read off by evaluating it."""
    points = np.random.default_rng(1).normal(size=(3, 50))
    products = [points[i] * points[j] for i in range(3) for j in range(i, 3)]
    terms = np.column_stack([np.ones(50), *points, *products])
    rates = [eval(model["odes"][state], dict(zip(states, points))) for state in states]
    return np.linalg.lstsq(terms, np.column_stack(rates), rcond=None)[0].round(10)


class WheelTest(CommandLineTest):
    def test_water_balance_and_attractor(self):
        for solver in ("auto", "cvode"):
            with self.subTest(solver):
                options = ["--record", "omega,x_cm,y_cm,water,angle", "--solver", solver, "--stats"]
                done = self.malkus("simulate", "waterwheel", *options)
                rows = table(done.stdout)
                # Exactly one bucket is under the tap at any time, so a lost crossing shows here.
                assert_allclose(rows["water"], 5 * -np.expm1(-0.1 * rows["t"]), rtol=0, atol=1e-6)
                omega, x, y = (rows[name][rows["t"] > 100] for name in ("omega", "x_cm", "y_cm"))
                # Chaos moves the moments by a few per cent, and the count of reversals by more.
                figures = [omega.std(), x.std(), y.std(), y.mean()]
                assert_allclose(figures, [0.464, 0.241, 0.238, 0.133], rtol=0.06)
                assert_allclose(np.count_nonzero(np.diff(omega < 0)), 158, rtol=0.2)
                top = np.floor(rows["angle"] * 20 / (2 * np.pi) + 0.5)
                changes = np.abs(np.diff(top)).sum()
                assert_allclose(changes, 6200, rtol=0.05)
                self.assertGreaterEqual(json.loads(done.stderr)["switches"], changes)

    def test_water_balance_for_other_wheels(self):
        for count, angle, omega in (
            (3, 0, 0.1),
            (7, 2.5, -0.4),
            (64, np.pi / 64, -1),
            (500, -9, 2),
        ):
            with self.subTest(count):
                options = [
                    "--set",
                    f"N={count}",
                    "--init",
                    f"angle={angle}",
                    "--init",
                    f"omega={omega}",
                ]
                done = self.malkus(
                    "simulate", "waterwheel", "--t-end", 300, "--record", "water", *options
                )
                rows = table(done.stdout)
                assert_allclose(rows["water"], 5 * -np.expm1(-0.1 * rows["t"]), rtol=0, atol=1e-6)


class DemoTest(CommandLineTest):
    def test_the_demo(self):
        printed = self.malkus("demo").stdout
        published = yaml.safe_load((ROOT / "examples/published_surrogate.yaml").read_text())
        expected = coefficients(published, ["x", "y", "z"])
        self.assertEqual(np.count_nonzero(expected), 7)
        fitted = coefficients(yaml.safe_load(self.read("malkus-demo/surrogate.yaml")), STATES)
        assert_allclose(fitted, expected, rtol=0.05, atol=0)
        for label, wanted in (("fitted", fitted), ("published", expected)):
            shown = {"odes": dict(re.findall(rf"{label} +(\w+)' = (.*)", printed))}
            assert_allclose(coefficients(shown, STATES), wanted, rtol=1e-3, atol=0)

        wheel = table(self.read("malkus-demo/waterwheel.csv"))
        surrogate = table(self.read("malkus-demo/surrogate.csv"))
        self.assertEqual(list(wheel), ["t", "omega", "x_cm", "y_cm", "x_total", "y_total"])
        self.assertEqual((len(wheel["t"]), surrogate["t"][-1]), (50_001, 5000))
        for state in STATES:
            deviations = [run[state][run["t"] >= 100].std() for run in (wheel, surrogate)]
            assert_allclose(deviations[1], deviations[0], rtol=0.05)
            shown = re.search(rf"standard deviation of {state} +(\S+) +(\S+)", printed).groups()
            assert_allclose([float(figure) for figure in shown], deviations, atol=6e-4)
        self.assertRegex(printed, r"solve time +[\d.]+ ms +[\d.]+ ms")
        exponents = re.search(r"largest Lyapunov exponent +(\S+) +(\S+)", printed).groups()
        assert_allclose([float(each) for each in exponents], 0.051, atol=0.01)

        report = self.read("malkus-demo/report.html")
        self.assertEqual(report.count('class="plot"'), 4)
        self.assertNotRegex(report, r"<script|src=|href=|url\(|@import")

    def test_the_demo_as_json(self):
        result = json.loads(self.malkus("demo", "--json", "-o", "out").stdout)
        self.assertEqual(sum(map(len, result["fit"]["equations"].values())), 7)
        self.assertEqual(result["wheel"]["rows"], 50_001)
        self.assertEqual(result["surrogate"]["switches"], 0)
        self.assertIn("<!doctype html>", self.read(result["report"]))
