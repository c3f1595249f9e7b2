"""Writes small PEtab problems, whose likelihoods have closed forms."""

import math

import numpy as np
from calibrating import CalibrationTest

# a and b turn into each other, so their sum is conserved and the Jacobian is singular.
EXCHANGE = """
inputs: {k1: 9, k2: 9, a0: 1, b0: 0, offset: 0}
odes: {a: k2*b - k1*a, b: k1*a - k2*b}
outputs: {total: a + b}
initial: {a: a0, b: b0}
"""
INDEX = """format_version: 1
parameter_file: parameters.tsv
problems:
- sbml_files: [model.yaml]
  condition_files: [conditions.tsv]
  observable_files: [observables.tsv]
  measurement_files: [measurements.tsv]
"""


def exchange(t, a, b, k1, k2):
    """Return a and b at that time, which may be infinite."""
    rest = k2 * (a + b) / (k1 + k2)
    now = rest + (a - rest) * math.exp(-(k1 + k2) * t)
    return now, a + b - now


def normal(residual, deviation):
    """Return the negative logarithm of the density."""
    return (residual / deviation) ** 2 / 2 + np.log(math.sqrt(2 * math.pi) * deviation)


def laplace(residual, spread):
    return abs(residual) / spread + np.log(2 * spread)


def parameter(name, nominal, scale="lin", low=0, high=10, estimate=1, **more):
    bounds = {"lowerBound": low, "upperBound": high}
    head = {"parameterId": name, "parameterScale": scale}
    return head | bounds | {"nominalValue": nominal, "estimate": estimate} | more


def observable(name="y", formula="a", noise=0.5, **more):
    return {"observableId": name, "observableFormula": formula, "noiseFormula": noise} | more


def measurement(t, value, name="y", condition="c", before="", **more):
    ids = {"observableId": name, "preequilibrationConditionId": before}
    return ids | {"simulationConditionId": condition, "time": t, "measurement": value} | more


def tsv(rows):
    headings = list(dict.fromkeys(key for row in rows for key in row))
    lines = [headings, *([row.get(key, "") for key in headings] for row in rows)]
    return "".join("\t".join(map(str, line)) + "\n" for line in lines)


class PetabTest(CalibrationTest):
    def problem(self, model=EXCHANGE, **tables):
        """Write the files. Each table is a list of rows, or its text."""
        defaults = {
            "parameters": [parameter("k1", 0.8), parameter("k2", 0.6)],
            "conditions": [{"conditionId": "c"}],
            "observables": [observable()],
            "measurements": [measurement(0, 0.7), measurement(1, 0.1)],
        }
        for name, rows in (defaults | tables).items():
            self.write(f"{name}.tsv", rows if isinstance(rows, str) else tsv(rows))
        self.write("model.yaml", model)
        return self.write("problem.yaml", INDEX)

    def simulations(self, problem, *options):
        """Return the result at the nominal values, and the model's value for each measurement."""
        result = self.calibrate(problem, "--evaluate", "--simulations", "model.tsv", *options)
        header, *rows = (line.split("\t") for line in self.read("model.tsv").splitlines())
        return result, [float(row[header.index("simulation")]) for row in rows]

    def assert_simulates(self, problem, expected, *options):
        result, found = self.simulations(problem, *options)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
        return result
