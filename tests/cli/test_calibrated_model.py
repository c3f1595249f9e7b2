"""The file of `calibrate -o` holds the values, wherever it is saved and whoever imports it.

With --evaluate the estimates are the guesses. So the file must run as its source does under
--set and --init, which the calibration has no part in.
"""

import json

import numpy as np
import yaml
from harness import CommandLineTest

DECAY = {"inputs": {"k": 1}, "odes": {"x": "-k*x"}, "initial": {"x": 1}}
MOTOR = {"parameters": {"k": 1}, "odes": {"x": "-k*x"}, "initial": {"x": 1}}
PAIR = {"children": {"a": {"use": "decay"}, "b": {"use": "decay", "with": {"k": 2}}}}
THIRD = 1 / 3


def cells(**more):
    return {"inputs": {"N": 6}, "children": {"c": {"replicate": "N"} | more}}


class CalibratedModelTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.env = {"MALKUS_SERVER": self.serve()[1]}
        self.write("data.csv", "t,y\n" + "".join(f"{1 + i / 8},{i % 3}\n" for i in range(17)))
        (self.folder / "elsewhere").mkdir()

    def rows(self, model, *options):
        done = self.malkus("simulate", model, "--json", "--dt=0.5", *options, env=self.env)
        return np.array(json.loads(done.stdout)["rows"])

    def check(self, model, values, record, *options, importable=True):
        """Return the file, which must run as the model does with those values and options."""
        source = self.write("model.yaml", json.dumps(model))
        saved = "elsewhere/calibrated.yaml"
        estimates = [f"--estimate={path}={value!r}" for path, value in values.items()]
        arguments = [source, "data.csv", "--evaluate", "--observe=y=t", "-o", saved]
        self.malkus("calibrate", *arguments, *estimates, *options, env=self.env)

        given = [
            f"--init={path[:-5]}={value!r}" if path.endswith(".init") else f"--set={path}={value!r}"
            for path, value in values.items()
        ]
        span = ["--t-start=1", "--t-end=3"]
        expected = self.rows(source, *span, f"--record={record}", *options, *given)
        # A formula may round otherwise than the number that it replaces.
        np.testing.assert_allclose(self.rows(saved, f"--record={record}"), expected, rtol=1e-12)
        file = yaml.safe_load(self.read(saved))
        self.assertEqual({"set", "init"}.isdisjoint(file["simulation"]), importable)
        if importable:
            self.write("user.yaml", f"{{imports: {{m: {saved}}}, children: {{m: {{use: m}}}}}}")
            paths = ",".join(f"m.{path}" for path in record.split(","))
            imported = self.rows("user.yaml", *span, f"--record={paths}")
            np.testing.assert_allclose(imported, expected, rtol=1e-12)
        # It can be calibrated again.
        again = [f"--estimate={path}" for path in values]
        arguments = [saved, "data.csv", "--evaluate", "--observe=y=t", "--json"]
        found = json.loads(self.malkus("calibrate", *arguments, *again, env=self.env).stdout)
        self.assertEqual({path: each["value"] for path, each in found["estimates"].items()}, values)
        return file

    def test_values_replace_the_definitions_with_every_digit(self):
        model = {"parameters": {"p": 1}, "odes": {"x": "free - k*x*p"}, "inputs": {"k": "2*p"}}
        values = {"k": THIRD, "p": 1e-7 / 3, "free": -0.1, "x.init": 2 / 7}
        file = self.check(model, values, "x")
        self.assertEqual(file["inputs"], {"k": THIRD, "free": -0.1})
        self.assertEqual(file["parameters"], {"p": 1e-7 / 3})
        self.assertEqual(file["initial"], {"x": 2 / 7})
        self.assertEqual(file["simulation"], {"t_start": 1, "t_end": 3})

    def test_the_models_own_simulation_and_the_options(self):
        model = {
            "inputs": {"a": 1, "b": 1, "k": 1, "u": 0},
            "functions": {"f(x)": "x"},
            "odes": {"x": "u + a - k*f(x)", "z": "b*x"},
            "simulation": {"t_end": 99, "set": {"k": 5, "a": 2, "b": 3}, "init": {"x": 7, "z": 1}},
        }
        options = ["--set=b=4*k", "--set=u=sin(t)", "--set=f(x)=x/2", "--init=z=a/3"]
        self.check(model, {"k": THIRD, "x.init": 0.5}, "x,z", *options)

    def test_a_feedback_law_stays_under_simulation(self):
        model = {"inputs": {"k": 1, "u": 0}, "odes": {"x": "u - k*x"}, "initial": {"x": 1}}
        file = self.check(model, {"k": THIRD}, "x", "--set=u=-2*x", importable=False)
        self.assertEqual((file["inputs"]["k"], file["simulation"]["set"]), (THIRD, {"u": "-2*x"}))

    def test_a_child_keeps_its_values(self):
        model = {"children": {"a": DECAY, "b": DECAY | {"with": {"k": 3}}}}
        file = self.check(model, {"a.k": 0.5, "b.k": 0.25, "a.x.init": 2}, "a.x,b.x")
        a, b = file["children"].values()
        self.assertEqual(
            (a["inputs"], a["initial"], b["with"]), ({"k": 0.5}, {"x": 2}, {"k": 0.25})
        )

    def test_instances_of_one_submodel_stay_apart(self):
        model = {
            "submodels": {"decay": DECAY, "pair": PAIR},
            "children": {name: {"use": "pair"} for name in "pqr"},
            "initial": {"q.a.x": 5},
        }
        values = {"p.a.k": 0.1, "p.b.k": 0.2, "r.b.k": 0.3, "q.a.x.init": 4, "r.a.x.init": 3}
        self.check(model, values, ",".join(f"{p}.{c}.x" for p in "pqr" for c in "ab"))

    def test_imports_are_written_in_and_shared_ones_stay_apart(self):
        self.write("motor.yaml", json.dumps(MOTOR))
        library = {
            "parameters": {"k": 1},
            "imports": {"motor": "motor.yaml"},
            "submodels": {"tank": {"odes": {"x": "k - x"}}},
            "children": {"m": {"use": "motor"}},
        }
        self.write("lib.yaml", json.dumps(library))
        uses = {"a": "motor", "b": "motor", "c": "motor", "d": "lib.motor", "e": "lib"}
        uses |= {"f": "lib.tank", "g": "lib.tank"}
        model = {
            "imports": {"motor": "motor.yaml", "lib": "lib.yaml"},
            "children": {name: {"use": use} for name, use in uses.items()},
        }
        record = "a.x,b.x,c.x,d.x,e.m.x,f.x,g.x"
        self.check(model, {"a.k": 0.1, "c.k": 0.2, "e.m.k": 0.3, "g.k": 0.4}, record)
        everything = ["a.k", "b.k", "c.k", "d.k", "e.m.k", "f.k", "g.k", "b.x.init"]
        self.check(model, {path: 0.1 + i for i, path in enumerate(everything)}, record)

    def test_a_joined_variable_under_any_of_its_paths(self):
        model = {"children": {"a": DECAY, "b": DECAY}, "variable_wires": [[["a.x", "b.x"], "x"]]}
        self.check(model, {"b.x.init": 3}, "x")
        self.check(model | {"initial": {"a.x": 2, "b.x": 2}}, {"x.init": 3}, "x")
        self.check(model | {"simulation": {"init": {"a.x": 2}}}, {"b.x.init": 3}, "x")

    def test_elements_of_arrays_and_matrices(self):
        model = {
            "inputs": {"k": [1, 2], "s": 1, "w": "s*[1, 2]", "A": "[[1, 0], [0, 1]]", "B": "s*A"},
            "odes": {"x": "w - k*x - A@x - B@x", "z": "-z", "v": "-v"},
            "initial": {"x": [1, 2], "z": "zeros(3)", "v": [1, 2]},
        }
        values = {"k[1]": 0.5, "w[0]": 3, "s": 2, "A[0,1]": 0.25, "B[1,0]": -0.5}
        values |= {"x[1].init": 5, "z[2].init": 6}
        file = self.check(model, values, "x,z,v", "--init=v=4")
        self.assertEqual((file["inputs"]["k"], file["initial"]["x"]), ([1, 0.5], [1, 5]))

    def test_single_copies(self):
        one = {"c.k[2]": 0.5, "c.x[1].init": 3}
        many = {f"c.k[{i}]": 0.1 * i + 0.1 for i in range(5)}
        for name, model in {
            "in place": cells(**DECAY),
            "fed one number": cells(**DECAY, **{"with": {"k": 2}}),
            "fed an array": cells(**DECAY, **{"with": {"k": [1, 2, 3, 4, 5, 6]}}),
            "by index": cells(**DECAY | {"inputs": {"k": "1 + index"}}),
            "a submodel": cells(use="decay") | {"submodels": {"decay": DECAY}},
        }.items():
            for values in (one, many):
                with self.subTest(name):
                    self.check(model, values, "c.x")

    def test_inside_copies(self):
        model = cells(
            children={"d": DECAY, "f": {"use": "std.low_pass", "with": {"u": "d.x", "tau": 1}}}
        )
        self.check(model, {"c.d.k[4]": 0.5, "c.f.tau[1]": 3, "c.d.x[0].init": 2}, "c.d.x,c.f.y")
        self.check(model, {"c.f.tau": 3}, "c.d.x,c.f.y", "--set=c.d.k=[1, 2, 3, 4, 5, 6]")

    def test_no_definition_gives_one_copy_its_own_parameter(self):
        model = cells(use="motor") | {"imports": {"motor": MOTOR}}
        self.check(model, {"c.k": 0.5}, "c.x")
        self.check(model, {"c.k[1]": 0.5}, "c.x", importable=False)

    def test_a_built_in_model_with_fewer_copies(self):
        arguments = ["epidemic", "data.csv", "--evaluate", "--observe=y=ill", "--set=N=3"]
        done = self.malkus("calibrate", *arguments, "--estimate=beta=0.5", "-o-", env=self.env)
        saved = self.write("epidemic.yaml", done.stdout)
        options = ["--set=N=3", "--set=beta=0.5", "--t-start=1", "--t-end=3"]
        np.testing.assert_array_equal(self.rows(saved), self.rows("epidemic", *options))
