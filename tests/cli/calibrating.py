"""Makes measurements with known truths, and calibrates models to them."""

import json

import numpy as np
from harness import CommandLineTest, table


def autoregressive(random, count, correlation):
    """Return noise of deviation 1 with that correlation from one value to the next."""
    noise = random.standard_normal(count)
    for i in range(1, count):
        noise[i] = correlation * noise[i - 1] + np.sqrt(1 - correlation**2) * noise[i]
    return noise


class CalibrationTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.server = ("--server", self.serve()[1])
        self.random = np.random.default_rng(1)

    def save(self, columns, name="data.csv"):
        rows = (",".join(map(repr, map(float, row))) for row in zip(*columns.values()))
        return self.write(name, "\n".join([",".join(columns), *rows, ""]).replace("nan", ""))

    def truth(self, model, *options):
        return table(self.malkus("simulate", model, *self.server, "--rtol=1e-12", *options).stdout)

    def noisy(self, columns, share):
        """Add white noise of that share of each column's deviation."""
        return {
            name: x if name == "t" else x + share * x.std() * self.random.standard_normal(len(x))
            for name, x in columns.items()
        }

    def calibrate(self, *arguments, status=0):
        done = self.malkus("calibrate", *arguments, *self.server, "--json", status=status)
        return json.loads(done.stdout)

    def assert_recovers(self, result, truths, share):
        """Each estimate is that near, and its interval is not far from holding the truth."""
        for path, truth in truths.items():
            estimate = result["estimates"][path]
            self.assertAlmostEqual(estimate["value"] / truth, 1, delta=share, msg=(path, result))
            reach = estimate["high"] - estimate["low"] + 1e-6 * abs(truth)
            self.assertAlmostEqual(estimate["value"], truth, delta=reach, msg=(path, result))
