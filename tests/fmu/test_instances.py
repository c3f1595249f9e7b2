"""An FMU's description and sources, and what an importer can do with an instance."""

import concurrent.futures
import ctypes
import math
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import fmpy
import fmpy.fmi1
import fmpy.util
import numpy as np
from importing import KINDS, STRICT, FmuTest
from manual import blocks, run_script

HEADERS = Path(fmpy.__file__).parent / "c-code"
# It has all that a state can hold: ticks, draws, a history, an unknown, a table and a slide.
BUSY = {
    "tables": {"gain": {"x": [0, 0.3, 1], "y": [1, 2, 1]}},
    "inputs": {"k": 1},
    "children": {"noise": {"use": "std.white_noise", "with": {"period": 0.07, "sigma": 1}}},
    "unknowns": ["z"],
    "equations": ["z**3 + z = x"],
    "odes": {"x": "noise.y - k*gain(t)*delay(z, 0.2)", "v": "sin(9*t) - 0.8*sign(v)"},
    "initial": {"x": 1},
}


def variables(path):
    return {each.name: each for each in fmpy.read_model_description(path).modelVariables}


class DescriptionTest(FmuTest):
    def test_each_kind_of_variable(self):
        for version in (2, 3):
            found = variables(self.export("waterwheel", "--set=k=0.2", version=version))
            roles = {
                "k": ("input", "continuous", "0.2"),
                "N": ("local", "constant", "20"),
                "omega": ("output", "continuous", "0.1"),
                "buckets.m[19]": ("local", "continuous", "0"),
                "x_cm": ("output", "continuous", None),
                "water": ("output", "continuous", None),
            }
            for name, role in roles.items():
                each = found[name]
                self.assertEqual((each.causality, each.variability, each.start), role, name)
            self.assertEqual(found["der(omega)"].derivative.name, "omega")

    def test_an_input_with_a_formula_is_named_and_can_be_freed(self):
        found = variables(self.export("motor"))
        self.assertRegex(self.warnings, "load: .*formula.*--set load=VALUE")
        self.assertNotIn("load", found)
        self.assertEqual((found["pid.kp"].causality, found["pid.kp"].start), ("parameter", "0.3"))
        self.assertEqual(found["pid.y"].variability, "discrete")
        load = variables(self.export("motor", "--set=load=0"))["load"]
        self.assertEqual((self.warnings, load.causality, load.unit), ("", "input", "N m"))

    def test_units_have_their_base_units(self):
        units = {
            "km/h": {"m": 1, "s": -1, "factor": 1 / 3.6},
            "degC": {"K": 1, "offset": 273.15},
            "degF": {"K": 1, "factor": 5 / 9, "offset": 459.67 * 5 / 9},
            "mV": {"kg": 1, "m": 2, "s": -3, "A": -1, "factor": 1e-3},
            "rpm": {"rad": 1, "s": -1, "factor": math.pi / 30},
            "mmol/L": {"mol": 1, "m": -3},
            "%": {"factor": 0.01},
            "rabbits": None,
        }
        names = {f"x{i}": unit for i, unit in enumerate(units)}
        model = {
            "odes": dict.fromkeys(names, 1),
            "ports": {k: {"unit": v} for k, v in names.items()},
        }
        plain = dict.fromkeys(["kg", "m", "s", "A", "K", "mol", "cd", "rad", "offset"], 0)
        for version in (2, 3):
            path = self.export(model, version=version)
            self.assertEqual({name: variables(path)[name].unit for name in names}, names)
            for unit in fmpy.read_model_description(path).unitDefinitions:
                if units[unit.name] is None:
                    self.assertIsNone(unit.baseUnit)
                    continue
                for key, value in (plain | {"factor": 1} | units[unit.name]).items():
                    self.assertAlmostEqual(getattr(unit.baseUnit, key), value, 9, unit.name)

    def test_an_output_says_which_inputs_it_reads(self):
        model = {"inputs": ["a", "b"], "odes": {"x": "a"}, "outputs": {"y": "x*b"}}
        for version in (2, 3):
            outputs = fmpy.read_model_description(self.export(model, version=version)).outputs
            reads = {each.variable.name: [x.name for x in each.dependencies] for each in outputs}
            self.assertEqual(reads, {"x": [], "y": ["b", "x"]})

    def test_text_stays_text_and_names_stay_apart(self):
        text = '"/><x a="&amp; ]]> */ \\\n#error ??/ %s%n\t//@ knobs model_ ω'
        model = {
            "name": "fmu",
            "description": text + "\x01",
            "inputs": {"fmi2True": 2, "free": 3, "A": [[1, 2], [3, 4]]},
            "odes": {"time": "fmi2True", "ω": "free*A[1,0]"},
            "ports": {"ω": {"description": text, "unit": "<&>"}},
        }
        for version in (2, 3):
            path = self.export(model, "--record=ω,time=-time,ω,free,a<%s#=1/(1-t)", version=version)
            self.assertEqual(fmpy.read_model_description(path).description, text + " ")
            found = variables(path)
            self.assertEqual((found["ω"].description, found["ω"].unit), (text, "<&>"))
            self.assertEqual((found["t"].causality, found["A[1,0]"].start), ("independent", "3"))
            instance = self.instance(path).begin()
            instance.fmu.doStep(0, 1)
            np.testing.assert_allclose(instance.get("time", "ω"), [-2, 9])
            self.assertRaises(fmpy.fmi1.FMICallException, instance.get, "a<%s#")
            self.assertIn("; see a<%s#", self.messages[-1])


class SourcesTest(FmuTest):
    def test_an_importer_compiles_the_sources_with_the_standards_headers(self):
        for version in (2, 3):
            path = str(self.folder / f"bare{version}.fmu")
            export = ["export", "bouncing_ball", "--to=fmu", f"--fmi={version}", "-o", path]
            self.malkus(*export, self.server, env={"CC": str(self.folder / "none")})
            self.assertEqual(fmpy.supported_platforms(path), ["c-code"])
            fmpy.util.compile_platform_binary(path, compiler_options=f"-fPIC -std=c99 {STRICT}")
            self.assert_follows(
                path, self.on_server("bouncing_ball", "--t-end=1"), 1e-5, stop_time=1
            )

    def test_the_binary_has_every_function_of_the_standard_and_no_other(self):
        for version in (2, 3):
            with zipfile.ZipFile(self.export("motor", version=version)) as archive:
                (library,) = (name for name in archive.namelist() if name.endswith(".so"))
                library = archive.extract(library, self.folder)
                source = archive.extract("sources/motor.c", self.folder)
            header = (HEADERS / f"fmi{version}Functions.h").read_text()
            wanted = set(re.findall(r"FullName\((fmi\w+)\)", header))
            self.assertEqual(self.symbols("-D", library), wanted)
            if version == 3:  # FMPy has taken the prefix out of FMI 2's header.
                subprocess.run(["gcc", "-c", f"-I{HEADERS}", source], cwd=self.folder, check=True)
                linked = self.symbols("-g", self.folder / "motor.o")
                self.assertLessEqual({f"motor_{name}" for name in wanted}, linked)

    def symbols(self, which, file):
        listed = subprocess.check_output(["nm", which, "--defined-only", file], text=True)
        return {line.split()[-1] for line in listed.splitlines()}

    def test_the_manuals_example(self):
        run_script(blocks("docs/fmu.md", "sh")[0], self.folder)
        (code,) = blocks("docs/fmu.md", "python")
        script = f"{sys.executable} {self.write('run.py', code)}"
        self.assertEqual(run_script(script, self.folder).split()[-1], code.split()[-1])


class InstancesTest(FmuTest):
    def test_a_reset_and_a_restored_state_repeat_the_run_bit_for_bit(self):
        for version in (2, 3):
            path = self.export(BUSY, version=version)
            instance = self.instance(path).begin()
            first = instance.steps(5, 0.05)
            saved = instance.call("getFMUState")
            rest = instance.steps(20, 0.05)
            instance.set(k=3)
            instance.steps(3, 0.05)
            instance.call("setFMUState", saved)
            self.assertEqual(instance.steps(20, 0.05), rest)
            instance.set(k=3)
            instance.fmu.reset()
            self.assertEqual(instance.begin().steps(25, 0.05), first + rest)

            serial = instance.call("serializeFMUState", saved)
            instance.call("freeFMUState", saved)
            self.doCleanups()  # That unloads the library, to which no pointer may be left.
            self.setUp()
            other = self.instance(self.export(BUSY, version=version))
            state = other.call("deserializeFMUState", serial)
            other.call("setFMUState", state)
            self.assertEqual(other.steps(20, 0.05), rest)
            for damaged in (serial[:-1], bytes([serial[0] ^ 1]) + serial[1:]):
                with self.assertRaises(fmpy.fmi1.FMICallException):
                    other.call("deserializeFMUState", damaged)
                self.assertIn("damaged", self.messages.pop())

    def test_a_restored_state_in_model_exchange(self):
        instance = self.instance(self.export(BUSY), "ModelExchange").begin()
        fmu, x, rate = instance.fmu, (ctypes.c_double * 2)(), (ctypes.c_double * 2)()
        fmu.newDiscreteStates()

        def euler(count):
            for _ in range(count):
                fmu.enterContinuousTimeMode()
                fmu.getContinuousStates(x, 2)
                fmu.getDerivatives(rate, 2)
                fmu.setTime(instance.get("time")[0] + 0.01)
                x[:] = [a + 0.01 * b for a, b in zip(x, rate)]
                fmu.setContinuousStates(x, 2)
                fmu.completedIntegratorStep()
                fmu.enterEventMode()
                fmu.newDiscreteStates()
            return instance.get()

        before = euler(25)
        saved = fmu.getFMUstate()
        after = euler(50)
        fmu.setFMUstate(saved)
        self.assertEqual((instance.get(), euler(50)), (before, after))
        self.assertNotEqual(before, after)

    def test_instances_on_threads_share_nothing(self):
        # The array is too large for the stack.
        model = {
            "inputs": {"k": 1},
            "children": {"c": {"replicate": 20000, "inputs": ["x"], "outputs": {"y": "x*index"}}},
            "directed_wires": [["x", "c.x"]],
            "odes": {"x": "-k*sum(c.y + roll(c.y, 1))/(20000*19999)"},
            "initial": {"x": 1},
        }
        path = self.export(model, "--rtol=1e-6", flags="-O1")
        description = fmpy.read_model_description(path)
        folder = str(fmpy.extract(path, self.folder / "one"))
        self.assertIn("static PER_THREAD double", Path(folder, "sources/model.c").read_text())
        references = {each.name: [each.valueReference] for each in description.modelVariables}

        def run(k, fmu):
            fmu.setReal(references["k"], [k])
            fmu.exitInitializationMode()
            fmu.doStep(0, 1)
            return fmu.getReal(references["x"])[0]

        rates = [0.5, 1, 1.5, 2]
        fmus = [fmpy.instantiate_fmu(folder, description) for _ in rates]
        with concurrent.futures.ThreadPoolExecutor(len(rates)) as threads:
            found = list(threads.map(run, rates, fmus))
        np.testing.assert_allclose(found, np.exp(-np.array(rates)), rtol=1e-6)

    def test_what_the_export_has_assumed_cannot_be_changed(self):
        model = {
            "inputs": {"n": 2, "lag": 0, "mass": 1, "period": 1},
            "children": {"c": {"replicate": "n", "odes": {"x": 1}}},
            "odes": {"v": "require(mass > 0)*delay(t, lag)/mass", "a": 0, "b": 0, "count": 0},
            "initial": {"a": 1, "b": "start(a)"},
            "events": [{"every": "period", "set": {"count": "count + 1"}}],
        }
        path = self.export(model)
        self.assertEqual(variables(path)["a"].initial, "calculated")
        for values, cause in [({"n": 3}, "constant"), ({"lag": 1}, "lag"), ({"mass": -1}, "mass")]:
            with self.assertRaises(fmpy.fmi1.FMICallException):
                self.instance(path).begin(**values)
            self.assertIn(cause, self.messages.pop())
        instance = self.instance(path).begin(n=2, mass=4, period=0.25)
        instance.steps(1, 2)
        np.testing.assert_allclose(instance.get("v", "count"), [0.5, 8])

    def test_wrong_calls_are_refused(self):
        path = self.export("lorenz")
        instance = self.instance(path)
        calls = {
            "not been initialised": lambda: instance.fmu.doStep(0, 1),
            "before the end of the last": lambda: (
                instance.begin().steps(1, 1),
                instance.fmu.doStep(0, 2),
            ),
            "no such value reference": lambda: instance.fmu.getReal([2**32 - 1]),
            "can be set": lambda: instance.set(**{"der(x)": 1}),
            "doubles": lambda: instance.fmu.getInteger([1]),
            "wrong length": lambda: (
                self.instance(path, KINDS[1]).begin().fmu.getDerivatives(None, 9)
            ),
        }
        for cause, call in calls.items():
            self.assertRaises(fmpy.fmi1.FMICallException, call)
            self.assertIn(cause, self.messages.pop())
        description = fmpy.read_model_description(self.export("lorenz", "--set=rho=20"))
        with self.assertRaisesRegex(Exception, "instantiate"):
            fmpy.instantiate_fmu(
                str(fmpy.extract(path, self.folder / "u")), description, logger=self.log
            )
        self.assertIn("another modelDescription.xml", self.messages.pop())
