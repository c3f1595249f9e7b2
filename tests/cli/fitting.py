"""What the tests of `fit` and `distill` share: data with known equations."""

import importlib.util
import itertools
import json
import sys

import numpy as np
from harness import ROOT, CommandLineTest

spec = importlib.util.spec_from_file_location("generate", ROOT / "tests/cases/recovery/generate.py")
recovery = sys.modules["generate"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(recovery)

SYSTEMS = {system.name: system for system in recovery.SYSTEMS}
LORENZ = SYSTEMS["lorenz"].equations


def rows_of(name):
    """Return the exact rows (t, states...) of one of the recovery systems."""
    system = SYSTEMS[name]
    return np.column_stack([np.arange(recovery.SAMPLES) * system.dt, recovery.integrate(system)])


def integrate(rates, start, times, substeps=8):
    """Return the rows (t, states...) of dx/dt = rates(t, *x), by classical Runge-Kutta."""
    x = np.array(start, dtype=float)
    rows = [[times[0], *x]]
    for begin, end in itertools.pairwise(times):
        h = (end - begin) / substeps
        for t in begin + h * np.arange(substeps):
            k1 = np.array(rates(t, *x))
            k2 = np.array(rates(t + h / 2, *(x + h / 2 * k1)))
            k3 = np.array(rates(t + h / 2, *(x + h / 2 * k2)))
            k4 = np.array(rates(t + h, *(x + h * k3)))
            x = x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        rows.append([end, *x])
    return np.array(rows)


def noisy(rows, share, seed=0):
    """Add Gaussian noise to all columns but time, as a share of their standard deviations."""
    noise = np.random.RandomState(seed).standard_normal(rows.shape) * rows.std(axis=0) * share
    noise[:, 0] = 0
    return rows + noise


def terms_of(equations):
    return {state: set(terms) for state, terms in equations.items()}


class FittingTest(CommandLineTest):
    def save(self, rows, header="t,x,y,z", name="data.csv"):
        np.savetxt(self.folder / name, rows, fmt="%.17g", delimiter=",", header=header, comments="")
        return name

    def fit(self, *arguments, validate=False):
        """Return the JSON of `malkus fit`."""
        skip = [] if validate else ["--no-validate"]
        return json.loads(self.malkus("fit", *arguments, "--json", *skip).stdout)

    def assert_equations(self, result, expected, rtol):
        self.assertEqual(terms_of(result["equations"]), terms_of(expected))
        for state, terms in expected.items():
            for term, value in terms.items():
                error = abs(result["equations"][state][term] / value - 1)
                self.assertLess(error, rtol, f"{term} in {state}'")
