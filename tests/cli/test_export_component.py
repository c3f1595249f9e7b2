"""`export --component`: a controller in C does to a plant what it does on the server."""

import ctypes
import json
import re
import subprocess

import grpc
import numpy as np
from harness import PATIENCE, table
from manual import blocks, saved_file
from numpy.testing import assert_allclose, assert_array_equal
from stepping import LiveTest

STRICT = ["gcc", "-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow"]
STRICT += ["-Wdouble-promotion", "-Wfloat-conversion"]

PLANT = {"odes": {"x": "v", "v": "force - 0.5*v - sin(x)"}}
GAINS = {"period": 0.05, "kp": "gain", "ki": 2, "kd": 1.5, "pole": 20, "low": -1, "high": 1.5}
LOOP = {
    "inputs": {"gain": 6},
    "children": {
        "pid": {"use": "std.sampled_pid", "with": {"u": "1 - plant.x", **GAINS}},
        "plant": {**PLANT, "with": {"force": "pid.y"}},
    },
}


class Device:
    """The compiled C of a sampled component."""

    def __init__(self, folder, name):
        self.header = (folder / f"{name}.h").read_text()
        self.library, self.name = ctypes.CDLL(str(folder / "device.so")), name
        kinds = {x: self.struct(x) for x in ("parameters", "state", "inputs", "outputs")}
        self.parameters = kinds["parameters"].from_buffer_copy(
            kinds["parameters"].in_dll(self.library, f"{name}_defaults")
        )
        self.state, self.inputs, self.outputs = (kinds[x]() for x in list(kinds)[1:])
        self.call("start", self.parameters, self.state)

    def struct(self, kind):
        body = re.search(rf"\{{([^}}]*)\}} {self.name}_{kind};", self.header)[1]
        types = {"double": ctypes.c_double, "float": ctypes.c_float, "long": ctypes.c_ulonglong}
        types["int"] = ctypes.c_int
        members = re.findall(r"(?m)^  [a-z ]*?(\w+) (\w+)(?:\[(\d+)\])?;", body)
        fields = [(name, types[x] * int(n) if n else types[x]) for x, name, n in members]
        return type(kind, (ctypes.Structure,), {"_fields_": fields})

    def call(self, function, *structs):
        return getattr(self.library, f"{self.name}_{function}")(*map(ctypes.byref, structs))

    def tick(self, **inputs):
        for name, value in inputs.items():
            setattr(self.inputs, name, value)
        return self.call("tick", self.parameters, self.state, self.inputs, self.outputs)


def names(struct):
    return [name for name, _ in struct._fields_]


class ComponentTest(LiveTest):
    def setUp(self):
        super().setUp()
        self.address = self.serve()[1]
        self.channel = self.enterContext(grpc.insecure_channel(self.address))
        self.exports = 0

    def on(self, command, model, *options, status=0):
        text = model if isinstance(model, str) else json.dumps(model)
        arguments = [command, "-", "--server", self.address, *options]
        return self.malkus(*arguments, stdin=text, status=status)

    def export(self, model, path, *options):
        self.exports += 1
        folder = self.folder / f"c{self.exports}"
        self.stderr = self.on(
            "export", model, "--to=c", "--component", path, "-o", folder, *options
        ).stderr
        return folder

    def gcc(self, folder, *flags):
        command = [*STRICT, *sorted(folder.glob("*.c")), "-lm", *flags]
        built = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE
        )
        self.assertEqual((built.returncode, built.stderr), (0, ""))

    def device(self, model, path, *options):
        folder = self.export(model, path, *options)
        (header,) = folder.glob("*.h")
        self.assertEqual({x.name for x in folder.iterdir()}, {header.name, header.stem + ".c"})
        self.gcc(folder, "-shared", "-fPIC", "-o", "device.so")
        return Device(folder, header.stem)

    def rows(self, model, *options):
        return table(self.on("simulate", model, *options).stdout)

    def test_a_pid_closes_the_loop_around_the_servers_plant(self):
        options = ["--t-end=10", "--dt=0.05", "--record=plant.x,pid.y", "--rtol=1e-11"]
        whole = self.rows(LOOP, *options)
        self.assertEqual((whole["pid.y"].min() < 1, whole["pid.y"].max()), (True, 1.5))
        for precision, within in (([], 1e-8), (["--float"], 2e-5)):
            pid = self.device(LOOP, "pid", *precision)
            found = []
            plant = self.live(json.dumps(PLANT | {"inputs": {"force": 0}}), rtol=1e-11)
            for _ in whole["t"]:
                self.assertEqual(pid.tick(u=1 - plant.row["x"]), 0)
                found.append((plant.row["x"], pid.outputs.y))
                plant.step(0.05, {"force": pid.outputs.y})
            assert_allclose(found, np.c_[whole["plant.x"], whole["pid.y"]], rtol=0, atol=within)

    def test_a_pid_is_a_page_with_nothing_of_the_plant_and_no_solver(self):
        pid = self.device(LOOP, "pid", "--float")
        source = self.read("c1/pid.c")
        self.assertLess(len(source.splitlines()), 60)
        self.assertNotRegex(source + pid.header, r"plant|double|alloc\(|switch|span|while|for \(")
        self.assertEqual(names(pid.inputs), ["u"])
        self.assertEqual(sorted(names(pid.state)), ["filtered", "integral"])
        self.assertEqual(sorted(names(pid.parameters)), sorted(GAINS))
        self.assertEqual(pid.parameters.kp, 6)
        self.assertIn("#define PID_PERIOD 0.05f", pid.header)

    def test_parameters_change_between_ticks_and_a_bad_reading_changes_nothing(self):
        pid = self.device(LOOP, "pid", "--set=pid.kd=0", "--set=pid.ki=0")
        pid.parameters.kp, pid.parameters.ki = 0.5, 1
        self.assertEqual((pid.tick(u=1), pid.outputs.y, pid.state.integral), (0, 0.5, 0.05))
        before = bytes(pid.state), bytes(pid.outputs)
        for reading in (np.nan, np.inf, 1e308):
            self.assertEqual(
                (pid.tick(u=reading), bytes(pid.state), bytes(pid.outputs)), (1, *before)
            )

    def test_every_kind_of_formula_is_as_on_the_server(self):
        formulas = {
            "a": "abs(u) + sign(u) + floor(3*u) + mod(u, 0.7) + atan2(u, -1) + round(u)",
            "b": "(u > 0)/(1 + (u < 1)) - (u >= 0.5 and not u == 2 or u != u) + if(u, 1, 2)",
            "c": "curve(u) + stairs(u) + max(w) - min(w) + sum(w*range(3)) + roll(w, 1)[0]",
            "d": "sqrt(1 + u**2)*exp(-u) + tanh(u)**3 + erf(u) - -u + (t >= 0.75) + inner.y",
            "out": "[[1, 2, 0], [0, 1, -1]] @ next",
            "sinf": "sin(u)*clamp(u, -0.5, 0.5)",
        }
        points = {"x": [-1, 0, 0.5, 1], "y": [2, 0, 1, -3]}
        control = {
            "clock": 0.25,
            "with": {"u": "1.3*sin(3*t + 1)", "w": "[cos(t), 2*t, 1]"},
            "inputs": {"u": None, "w": None},
            "outputs": formulas,
            "updates": {"next": "0.5*next + w*sinf"},
            "initial": {"next": "[1, 2, scale]"},
            "children": {"inner": {"with": {"z": "u"}, "outputs": {"y": "scale*z"}}},
        }
        model = {
            "parameters": {"scale": 3},
            "tables": {"curve": points, "stairs": points | {"interpolate": "hold"}},
            "children": {"control": control, "other": {"clock": 0.1, "updates": {"n": "n + 1"}}},
        }
        recorded = ",".join(f"control.{name}" for name in formulas)
        rows = self.rows(model, "--t-end=5", "--dt=0.25", "--record", recorded)
        for precision, within in (([], 1e-13), (["--float"], 1e-5)):
            device = self.device(model, "control", *precision)
            for t, *expected in zip(*rows.values()):
                inputs = {"u": 1.3 * np.sin(3 * t + 1), "w": (np.cos(t), 2 * t, 1), "time": t}
                self.assertEqual(device.tick(**inputs), 0)
                found = np.hstack([getattr(device.outputs, x) for x in names(device.outputs)])
                assert_allclose(found, expected, rtol=0, atol=within)

    def test_draws_have_the_servers_bits(self):
        model = {"children": {"dither": {"clock": 1, "outputs": {"y": "random_uniform()"}}}}
        rows = self.rows(model, "--t-end=5", "--dt=1", "--seed=7", "--record=dither.y")
        device = self.device(model, "dither", "--seed=7")
        assert_array_equal([device.tick() or device.outputs.y for _ in range(6)], rows["dither.y"])

    def test_the_root_and_copies(self):
        root = "{name: lag, clock: 1, inputs: {u: null, k: 2}, updates: {x: x + k*u}}"
        lag = self.device(root, ".")
        self.assertEqual([lag.tick(u=1) or lag.outputs.x for _ in range(3)], [0, 2, 4])
        bank = {
            "replicate": 3,
            "clock": 1,
            "with": {"u": "t*[1, 2, 3]"},
            "outputs": {"y": "u*index"},
        }
        device = self.device({"children": {"bank": bank}}, "bank")
        self.assertEqual((device.tick(u=(4, 5, 6)), list(device.outputs.y)), (0, [0, 5, 12]))

    def test_blocks_with_one_period_share_a_tick(self):
        late = {"use": "std.unit_delay", "with": {"period": 0.05, "u": "error"}}
        pid = {"use": "std.sampled_pid", "with": {"period": 0.05, "u": "late.y", "ki": 2}}
        chain = {
            "inputs": {"error": None},
            "with": {"error": "1 - plant.x"},
            "children": {"late": late, "pid": pid},
            "outputs": {"y": "pid.y"},
        }
        model = {"children": {"chain": chain, "plant": {**PLANT, "with": {"force": "chain.y"}}}}
        whole = self.rows(model, "--t-end=2", "--dt=0.05", "--record=plant.x,chain.y")
        device = self.device(model, "chain", "--float")
        for x, y in zip(whole["plant.x"], whole["chain.y"], strict=True):
            self.assertEqual(device.tick(error=1 - x), 0)
            self.assertAlmostEqual(device.outputs.y, y, delta=2e-5)
        late["with"]["period"] = 0.1
        options = ["--to=c", "--json", "--component=chain", "--float"]
        done = self.on("export", model, *options, status=2)
        self.assertIn("several clocks", done.stderr)

    def test_a_component_that_needs_a_solver_gets_one_and_nothing_of_the_rest(self):
        filtered = {
            "clock": 0.5,
            "with": {"u": "other.x"},
            "unknowns": ["z"],
            "equations": ["z**3 + z = 2 + u"],
            "outputs": {"y": "x + z"},
            "odes": {"x": "1 + u - x"},
            "events": [{"when": "x > 0.7", "set": {"x": 0}}],
        }
        other = {"with": {"y": "delay(part.y, 1)"}, "odes": {"x": "0*y"}}
        other["events"] = [{"every": 1, "set": {"x": 0}}]
        model = {"children": {"other": other, "part": filtered}}
        options = ["--t-end=4", "--dt=0.5"]
        folder = self.export(model, "part", *options)
        self.assertIn("has no tick function, since it has odes or events", self.stderr)
        self.assertNotRegex(self.read("c1/part.h") + self.read("c1/part.c"), r"other[._]\w|HISTORY")
        subprocess.run(["gcc", *folder.glob("*.c"), "-lm", "-o", folder / "run"], check=True)
        rows = table(subprocess.run([folder / "run"], capture_output=True, text=True).stdout)
        whole = self.rows(model, *options, "--record=part.y")
        assert_allclose(rows["y"], whole["part.y"], atol=1e-6)

    def test_mistakes(self):
        noisy = {"children": {"pid": {"clock": 1, "outputs": {"y": "random_normal()"}}}}
        halves = {name: {"odes": {"v": 1}} for name in ("pid", "drag")}
        joined = {"children": halves, "variable_wires": [[["pid.v", "drag.v"], "v"]]}
        for model, options, words in [
            (LOOP, "--component=pidd", 'did you mean "pid"'),
            (LOOP, "--float --t-end=1", "name one with --component"),
            (LOOP, "--component=plant --float", "plant needs one, since it has no clock"),
            (LOOP, "--component=pid --t-end=1", "--t-end has no effect"),
            (LOOP, "--component=pid --record=pid.y", "--record has no effect"),
            (LOOP, "--component=pid --to=yaml", "only to C"),
            (noisy, "--component=pid --float", "leave out --float"),
            (joined, "--component=pid", "joined with drag.v"),
        ]:
            with self.subTest(options):
                done = self.on("export", model, "--to=c", "--json", *options.split(), status=2)
                self.assertIn(words, done.stderr)

    def test_the_manuals_example(self):
        page, section = "docs/c-export.md", "Only the controller"
        self.write("heater.yaml", saved_file(page, "heater.yaml"))
        self.malkus(*blocks(page, "sh", section)[0].split()[1:])
        shown, main = blocks(page, "c", section)
        self.assertIn(shown, self.read("pid/pid.c"))
        self.write("pid/main.c", main)
        self.gcc(self.folder / "pid", "-o", "run")
        printed = subprocess.run([self.folder / "pid/run"], capture_output=True, text=True).stdout
        self.assertIn(f"// {printed}", main)
