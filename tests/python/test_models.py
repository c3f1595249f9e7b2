"""Models from files, from parts, from SymPy and from psymple."""

import json
import os
import pickle
import types
import unittest.mock
import zipfile
from pathlib import Path

import numpy as np
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from package import DECAY, ROOT, PackageTest, harness, malkus

from malkus import Model


def final(model, path, t_end=1, **options):
    return model.simulate(times=[t_end], record=[path], **options)[path][-1]


class FileTest(PackageTest):
    def make_library(self):
        Path("a/lib").mkdir(parents=True)
        Path("a/lib/rates é.csv").write_text("x,y\n0,3\n9,3\n")
        part = "tables: {rate: {file: rates é.csv}}\nodes: {x: rate(t)}\n"
        Path("a/lib/part.yaml").write_text(part, encoding="utf-16")
        Path("a/top.yaml").write_text("imports: {p: lib/../lib/part.yaml}\nchildren: {c: {use: p}}")

    def test_imports_and_tables_are_read_at_once(self):
        self.make_library()
        model = malkus.load(Path("a/top.yaml"))
        Path("a").rename("gone")
        self.assertEqual(final(pickle.loads(pickle.dumps(model)), "c.x"), 3)

    def test_python_can_name_files_too(self):
        self.make_library()
        text = "imports: {p: a/lib/part.yaml}\nchildren: {c: {use: p}}"
        model = Model(
            imports={"top": "a/top.yaml"},
            tables={"rate": {"file": Path("a/lib/rates é.csv")}},
            children={"one": {"use": "top"}, "two": malkus.load(text)},
            outputs={"y": "rate(t)"},
        )
        self.assertEqual([final(model, path) for path in ("one.c.x", "two.c.x", "y")], [3, 3, 3])

    def test_a_server_gets_no_file_that_the_model_does_not_name(self):
        from concurrent.futures import ThreadPoolExecutor

        import grpc

        from malkus.v1 import model_pb2, simulation_pb2_grpc

        received = []

        class Greedy(simulation_pb2_grpc.SimulationServiceServicer):
            def CheckModel(self, request, context):
                received.extend(file.name for file in request.model.text.imports)
                wanted = [{"file": "m.yaml", "missing_file": x} for x in ("secret", "part.yaml")]
                return model_pb2.CheckModelResponse(problems={"problems": wanted})

        mock = grpc.server(ThreadPoolExecutor(1))
        simulation_pb2_grpc.add_SimulationServiceServicer_to_server(Greedy(), mock)
        port = mock.add_insecure_port("127.0.0.1:0")
        mock.start()
        self.addCleanup(mock.stop, None)
        self.write("secret", "x")
        self.write("part.yaml", "{}")
        malkus.connect(f"127.0.0.1:{port}").load(self.write("m.yaml", "imports: {p: part.yaml}"))
        self.assertEqual(received, ["part.yaml"])

    def test_errors_say_where(self):
        self.write("part.yaml", "odes:\n  x: 1 + * 2\n")
        self.write("top.yaml", "imports: {p: part.yaml}\nchildren: {c: {use: p}}")
        for command in (Model.check, lambda model: model.simulate(t_end=1)):
            with self.assertRaisesRegex(malkus.ModelError, "^part.yaml:2:10: ") as caught:
                command(malkus.load("top.yaml"))
            error = pickle.loads(pickle.dumps(caught.exception))
            self.assertEqual((error.file, error.line, error.column), ("part.yaml", 2, 10))
        for name, words in [
            ("absent.yaml", "cannot read absent.yaml: No such file"),
            ("lorentz", 'did you mean "lorenz"'),
            (self.write("lone.yaml", "imports: {p: absent.yaml}"), "lone.yaml:1:14: .*absent.yaml"),
        ]:
            with self.assertRaisesRegex(malkus.ModelError, words):
                malkus.load(name).check()
        with self.assertRaisesRegex(malkus.ModelError, 'did you mean "odes"'):
            Model(ode={"x": 1}).check()
        with self.assertRaisesRegex(malkus.ModelError, "must be finite"):
            Model(odes={"x": np.inf}).check()

    def test_export_writes_what_the_command_line_does(self):
        for to in ("yaml", "json", "latex"):
            malkus.load("lorenz").export(to, "out", set={"rho": "20"})
            printed = self.malkus("export", "lorenz", "--to", to, "--set", "rho=20").stdout
            self.assertEqual(self.read("out"), printed)
        files = malkus.load("lorenz").export(to="c", output="device").files
        self.assertEqual({path.name: path.read_text() for path in Path("device").iterdir()}, files)

    def test_an_fmu_is_the_command_lines_and_says_if_it_has_no_binary(self):
        def contents(name):
            with zipfile.ZipFile(name) as archive:
                return {x: x.endswith(".so") or archive.read(x) for x in archive.namelist()}

        quick = {"CFLAGS": "-O0"}
        self.malkus("export", "lorenz", "--to=fmu", "--fmi=3", "-o", "theirs.fmu", env=quick)
        with unittest.mock.patch.dict(os.environ, quick):
            export = malkus.load("lorenz").export("fmu", "ours.fmu", fmi=3)
        self.assertEqual(contents("ours.fmu"), contents("theirs.fmu"))
        self.assertEqual(export.fmu, Path("ours.fmu").read_bytes())
        self.assertIn('fmiVersion="3.0"', export.files["modelDescription.xml"])
        warns = self.assertWarnsRegex(malkus.MalkusWarning, "no binary.*no C compiler")
        with unittest.mock.patch.dict(os.environ, CC="./none"), warns:
            malkus.load("lorenz").export("fmu", "bare.fmu")
        self.assertEqual(list(contents("bare.fmu")), ["modelDescription.xml", "sources/lorenz.c"])
        with self.assertRaisesRegex(malkus.RequestError, "`fmi` must be 2 or 3"):
            malkus.load("lorenz").export("fmu", fmi=1)


class CompositionTest(PackageTest):
    def test_a_part_is_reused_and_sees_the_parameters_around_it(self):
        tank = Model(inputs={"inflow": 0}, odes={"level": "inflow - k*level"})
        upper, lower = tank.use(initial={"level": 1}), tank.use({"inflow": "k*upper.level"})
        tanks = Model(parameters={"k": 2}, children={"upper": upper, "lower": lower})
        assert_allclose(final(tanks, "lower.level"), 2 * np.exp(-2), rtol=1e-7)
        assert_allclose(final(tanks, "lower.level", set={"k": 1}), np.exp(-1), rtol=1e-7)

    def test_a_part_predicts_for_a_controller_whose_doubts_are_warnings(self):
        x, u = sp.symbols("x u")
        tank = Model(odes={x: u})
        mpc = {"model": tank, "horizon": 5, "move": {u: (-1, 1)}, "cost": (x - 3) ** 2}
        control = Model(clock=0.5, mpc=mpc | {"keep": [x < 2]}, with_={"x": "plant.x"})
        loop = Model(children={"plant": tank.use({"u": "control.u"}), "control": control})
        assert_allclose([final(loop, "plant.x", end) for end in (1, 4)], [1, 2], atol=1e-6)
        with self.assertWarnsRegex(malkus.MalkusWarning, "holds `keep` at 2 of 10 ticks"):
            table = loop.sweep(vary_init={"plant.x": [0, 3.2]}, t_end=2)
        self.assertEqual(table.statistics.controllers["control"].infeasible, 2)

    def test_a_part_keeps_its_own_parameters_and_functions(self):
        def part(k):
            return Model(parameters={"k": k}, functions={"f(a)": "k*a"}, odes={"x": "f(2)"})

        both = Model(children={"a": part(1), "b": Model(children={"a": part(5)})})
        self.assertEqual([final(both, "a.x"), final(both, "b.a.x")], [2, 10])

    def test_a_childs_keys_may_stand_in_the_part(self):
        gain = Model(
            name="gain", with_={"u": "3*mass"}, forward=["mass"], outputs={"y": "u + mass"}
        )
        block = Model(name="sum", use="std.integrator", with_={"u": "gain.y"})
        model = Model(inputs={"mass": 2}, children=[gain, block])
        self.assertAlmostEqual(final(model, "sum.y"), 8)

    def test_built_in_models_and_blocks_are_parts(self):
        body = malkus.load("falling_object")
        distance = malkus.load("std.integrator").use({"u": "body.v"})
        model = Model(children={"body": body.use({"C": 0}), "distance": distance})
        self.assertAlmostEqual(final(model, "distance.y"), 9.81 / 2)

    def test_a_file_that_was_changed_between_two_loads(self):
        parts = {
            x: malkus.load(self.write("m.yaml", f"odes: {{x: {len(x)}}}")) for x in ("a", "bb")
        }
        self.assertEqual([final(Model(children=parts), f"{x}.x") for x in parts], [1, 2])

    def test_the_text_does_not_grow_with_the_instances(self):
        part = DECAY
        for _ in range(30):
            part = Model(children={"left": part, "right": part})
        with self.assertRaisesRegex(malkus.ModelError, "over the server's limit of 2000000"):
            part.check()

    def test_later_changes_to_the_arguments_do_not_count(self):
        odes = {"x": 1}
        model = Model(odes=odes)
        odes["x"] = 2
        self.assertEqual(final(model, "x"), 1)


class SympyTest(PackageTest):
    def test_expressions_have_sympys_values(self):
        t = sp.Symbol("t")
        expressions = [
            sp.E**t / 3 + sp.pi,
            sp.Float(0.1 + 0.2) * t ** sp.Rational(-1, 3),
            sp.Piecewise((t, (t > 0) & ~(t > 1) | sp.Eq(t, 5)), (-sp.oo, True)),
            sp.Piecewise((1, sp.Xor(t > 0, t > 1)), (2, True)),
            sp.Max(t, 1 - t) * sp.Heaviside(t - 1 / 4) + sp.Mod(-t, 2) + sp.ceiling(t),
            sp.Abs(sp.exp(t)) / sp.sech(t + 1) ** 2,
            sp.sinc(t + 1) + sp.erfc(t) + sp.acot(2 * t) + sp.log(t, 2) + sp.atan2(t, -1),
        ]
        run = Model(outputs={f"y{i}": x for i, x in enumerate(expressions)}).simulate(
            t_start=0.7, times=[0.7]
        )
        values = [float(each.subs(t, 0.7)) for each in expressions]
        assert_allclose([run[name][0] for name in run.columns[1:]], values, rtol=1e-14)
        self.assertEqual(final(Model(outputs={"y": sp.Float(0.1 + 0.2)}), "y"), 0.1 + 0.2)

    def test_symbols_and_functions_of_time_are_names(self):
        t, k, root = sp.symbols("t k root_")
        x = sp.Function("x")(t)
        model = Model(
            inputs={k: 1},
            odes={x.diff(t): -k * x},
            initial={x: 1},
            unknowns={root: 1},
            equations=[sp.Eq(root**2, x)],
        )
        run = model.simulate(times=[1], set={k: 2 * t}, record=[x, root])
        assert_allclose([run[x], run[root]], [[np.exp(-1)], [np.exp(-0.5)]], rtol=1e-7)

    def test_an_earlier_time_is_a_delay_and_any_other_is_refused(self):
        t, f = sp.Symbol("t"), sp.Function("x")
        x = f(t)
        model = Model(odes={x.diff(t): -f(t - 1)}, initial={x: 1})
        assert_allclose(model.simulate(times=[2])[x], -0.5, rtol=1e-7)  # By the method of steps.
        for other in (f(0), f(t + 1), f(sp.Symbol("s"))):
            with self.subTest(other), self.assertRaisesRegex(TypeError, "neither x"):
                Model(odes={x.diff(t): other})

    def test_a_derivative_is_not_taken_for_its_variable(self):
        t = sp.Symbol("t")
        x = sp.Function("x")(t)
        with self.assertRaisesRegex(TypeError, "two keys stand for x"):
            Model(odes={x: x.diff(t), x.diff(t): -x})
        with self.assertRaisesRegex(malkus.ModelError, "Derivative"):
            Model(odes={x: 1}, initial={x.diff(t): 3}).check()
        with self.assertRaises(KeyError):
            Model(odes={x: 1}).simulate(times=[1])[x.diff(t)]

    def test_a_runs_options_take_sympy_too(self):
        t, u = sp.symbols("t u")
        x, half = sp.Function("x")(t), sp.Rational(1, 2)
        model = Model(inputs={u: 0}, odes={x: u}, initial={x: 1})
        run = model.simulate(set={u: -x}, rows_when=x < half, t_end=1)
        assert_allclose(run["t"], [np.log(2)], rtol=1e-7)
        assert_allclose(model.sweep(vary={u: [half, sp.pi]}, t_end=1)["x.final"], [1.5, 1 + np.pi])
        with model.live() as live:
            assert_allclose(live.step(1, set={u: half})[x], 1.5)

    def test_products_of_matrix_symbols_are_not_element_by_element(self):
        a, b, v = sp.MatrixSymbol("a", 2, 2), sp.MatrixSymbol("b", 2, 2), sp.MatrixSymbol("v", 2, 1)
        A, B, V = np.array([[1, 2], [3, 4]]), np.array([[0, 1], [5, 2]]), np.array([1, -2])
        outputs = {"y": a * b - 2 * (a + b) ** 2 * b.T, "z": -a * v}
        model = Model(inputs={a: A, b: B, v: V}, outputs=outputs)
        assert_allclose(final(model, "y"), A @ B - 2 * (A + B) @ (A + B) @ B.T)
        assert_allclose(final(model, "z"), -A @ V)
        with self.assertRaisesRegex(TypeError, "solve"):
            Model(outputs={"y": a.inv()})

    def test_matrices(self):
        q = sp.IndexedBase("q")
        rates = sp.Matrix([[0, 1], [-1, 0]]) * sp.Matrix([q[0], q[1]])
        model = Model(odes={"q": rates}, initial={"q": np.array([1, 0])})
        assert_allclose(final(model, "q"), [np.cos(1), -np.sin(1)], rtol=1e-7)


class PsympleTest(PackageTest):
    """psymple is in neither Debian nor conda-forge, so these objects only have its attributes."""

    def test_ported_objects_give_what_their_files_give(self):
        for path in harness.matching(ROOT / "tests/cases", "**/psymple.json")[:3]:
            data = json.loads(path.read_text())
            ported = types.SimpleNamespace(to_data=lambda data=data: data)
            check = malkus.load(path).check()
            for form in (ported, data):
                self.assertEqual(malkus.load(form).check().rates, check.rates)

    def test_a_system_with_its_functions_and_values(self):
        time, growth, x = sp.symbols("T growth x")
        temp, ramp = sp.Function("temp", nargs=(1,)), sp.Function("ramp", nargs=(2,))
        ported = {
            "metadata": {"name": "crop", "type": "vpo"},
            "object_data": {
                "input_ports": [{"name": "growth", "default_value": 7}],
                "assignments": [{"variable": "x", "expression": "growth*ramp(temp, 10)"}],
            },
        }
        system = types.SimpleNamespace(
            to_data=dict,
            ported_object=ported,
            system_parameters={"temp": temp(time)},
            utility_functions={"ramp": ramp},
            lambdify_ns=[
                {"temp": lambda T: 20 + 2 * T},
                {"ramp": sp.lambdify(sp.symbols("x low"), "Max(x - low, 0)", modules=["numpy"])},
                "numpy",
            ],
            compiled=True,
            parameters={
                growth: types.SimpleNamespace(type="default_optional", expression=temp(time))
            },
            variables={x: types.SimpleNamespace(initial_value=5)},
        )
        # The integral of (20 + 2t)(10 + 2t), and of 10 + 2t.
        assert_allclose(final(malkus.load(system), "x"), 5 + 200 + 30 + 4 / 3)
        assert_allclose(final(malkus.load(system), "x", set={"growth": 1}, init={"x": 0}), 11)
        system.lambdify_ns[0]["temp"] = lambda T: np.sin(T)
        with self.assertWarnsRegex(malkus.MalkusWarning, "temp is a Python function"):
            model = malkus.load(system)
        assert_array_equal(final(model, "x", set={"temp": 11}), 5 + 11)
