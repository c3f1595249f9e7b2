"""Exports FMUs with the command line, and imports them with FMPy."""

import contextlib
import io
import json

import fmpy
import fmpy.validation
import numpy as np
from harness import CommandLineTest, table

KINDS = ("CoSimulation", "ModelExchange")
# Without optimisation, the compiler takes a tenth of the time.
STRICT = "-O0 -Wall -Wextra -Werror -pedantic"


def deviation(result, expected):
    """Return the largest error in the expected columns, each relative to its largest value.

    An importer also records both sides of each event, and its times are sums of its steps. So of
    its rows at an expected time, the last counts. Only the last expected time may have none.
    """
    times = result["time"]
    near = 1e-12 * np.abs(times).max()
    rows = np.searchsorted(times, expected["t"] + near, side="right") - 1
    found = np.abs(times[rows] - expected["t"]) <= near
    assert found[:-1].all(), f"there is no row at {expected['t'][~found][0]}"
    return max(
        np.abs(result[name][rows] - values)[found].max() / (np.abs(values).max() or 1)
        for name, values in expected.items()
        if name != "t"
    )


def signal(times, **columns):
    rows = zip(times, *columns.values())
    return np.array(list(rows), dtype=[(name, float) for name in ("time", *columns)])


class FmuTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.server = "--server=" + self.serve()[1]
        self.exports = 0
        self.messages = []

    def source(self, model):
        return self.write("model.json", json.dumps(model)) if isinstance(model, dict) else model

    def export(self, model, *options, version=2, flags=STRICT):
        """Return the path of a valid FMU. A model is a path, a built-in's name or a dict."""
        self.exports += 1
        path = str(self.folder / f"{self.exports}.fmu")
        arguments = [self.source(model), "--to=fmu", f"--fmi={version}", "-o", path, self.server]
        self.warnings = self.malkus("export", *arguments, *options, env={"CFLAGS": flags}).stderr
        self.assertNotIn("no binary", self.warnings)
        self.assertEqual(fmpy.validation.validate_fmu(path), [])
        return path

    def on_server(self, model, *options):
        return table(self.malkus("simulate", self.source(model), self.server, *options).stdout)

    def log(self, *arguments):
        self.messages.append(arguments[-1].decode())

    def simulate(self, path, kind, **options):
        with contextlib.redirect_stdout(io.StringIO()):  # It names each input that has no signal.
            return fmpy.simulate_fmu(path, fmi_type=kind, logger=self.log, **options)

    def assert_follows(self, path, expected, within, kinds=KINDS, **options):
        options = {"output_interval": expected["t"][1] - expected["t"][0], **options}
        for kind in kinds:
            with self.subTest(kind):
                self.assertLess(deviation(self.simulate(path, kind, **options), expected), within)

    def instance(self, path, kind="CoSimulation"):
        return Instance(self, path, kind)


class Instance:
    """One of FMPy's, with the same calls for both versions and with names for the variables."""

    def __init__(self, test, path, kind):
        description = fmpy.read_model_description(path)
        self.is_2 = description.fmiVersion == "2.0"
        self.references = {each.name: each.valueReference for each in description.modelVariables}
        # Each folder gives a library at another address, as another process would.
        test.exports += 1
        folder = fmpy.extract(path, test.folder / f"unpacked{test.exports}")
        self.fmu = fmpy.instantiate_fmu(str(folder), description, kind, logger=test.log)
        test.addCleanup(self.fmu.freeInstance)

    def begin(self, **values):
        if self.is_2:
            self.fmu.setupExperiment(startTime=0)
        self.fmu.enterInitializationMode()
        self.set(**values)
        self.fmu.exitInitializationMode()
        return self

    def set(self, **values):
        setter = self.fmu.setReal if self.is_2 else self.fmu.setFloat64
        setter([self.references[name] for name in values], list(values.values()))

    def get(self, *names):
        getter = self.fmu.getReal if self.is_2 else self.fmu.getFloat64
        return getter([self.references[name] for name in names or self.references])

    def steps(self, count, h):
        """Return all variables after each step."""
        rows = []
        for _ in range(count):
            self.fmu.doStep(self.get("time")[0], h)
            rows.append(self.get())
        return rows

    def call(self, name, *arguments):
        """The name is that of FMI 3."""
        old = name.replace("State", "state").replace("deserialize", "deSerialize")
        return getattr(self.fmu, old if self.is_2 else name)(*arguments)
