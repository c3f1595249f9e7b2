"""What the tests of `malkus sweep` share."""

import csv
import io

import numpy as np
from harness import CommandLineTest

# x = x0*exp(-k*t)
DECAY = "{inputs: {k: 1}, odes: {x: -k*x}, initial: {x: 1}, simulation: {t_end: 1, dt: 0.25}}"
# x = cos(w*t)
SPRING = "{inputs: {w: 1}, odes: {x: v, v: -w*w*x}, initial: {x: 1}, simulation: {t_end: 20}}"


def rows_of(text: str) -> list[dict[str, str]]:
    """Return each row of CSV text by heading."""
    return list(csv.DictReader(io.StringIO(text)))


def column(rows: list[dict[str, str]], name: str) -> np.ndarray:
    assert rows, "NumPy finds an empty column close to anything"
    return np.array([float(row[name]) for row in rows])


class SweepTest(CommandLineTest):
    def sweep(self, model: str, options: str) -> list[dict[str, str]]:
        """Return the rows of a sweep of the model with that text."""
        return rows_of(self.malkus("sweep", "-", *options.split(), stdin=model).stdout)
