"""psymple's files give psymple's numbers. Each rate here is worked out by hand from its rules."""

import json

from harness import CommandLineTest, table


def part(name, kind, inputs, **data):
    ports = [{"name": key, "default_value": value} for key, value in inputs.items()]
    return {"metadata": {"name": name, "type": kind}, "object_data": {"input_ports": ports, **data}}


def leaf(name, rate, variable="x", **inputs):
    return part(name, "vpo", inputs, assignments=[{"variable": variable, "expression": rate}])


def box(name, *children, wires=(), joins=(), **inputs):
    return part(
        name,
        "cpo",
        inputs,
        children=children,
        directed_wires=[{"source": start, "destinations": [end]} for start, end in wires],
        variable_wires=[{"child_ports": [port], "parent_port": to} for port, to in joins],
    )


class PsympleTest(CommandLineTest):
    def assert_ends(self, model, expected, *options):
        """At t = 1, also after an export to YAML."""
        self.write("m.json", json.dumps(model))
        options = ("--t-end=1", "--record=" + ",".join(expected), *options)
        self.malkus("export", "m.json", "--to=yaml", "-o", "m.yaml", *options)
        for run in (("m.json", *options), ("m.yaml",)):
            columns = table(self.malkus("simulate", *run).stdout)
            for path, value in expected.items():
                self.assertAlmostEqual(columns[path][-1], value, places=6, msg=path)

    def refusal(self, model, *options):
        text = json.dumps(model)
        return self.malkus("simulate", "-", "--t-end=1", *options, stdin=text, status=2).stderr

    def test_a_default_reads_the_nearest_port_around_it(self):
        child = leaf("c", "k + r", r=1, k="2*r")
        self.assert_ends(box("m", child, r=5), {"c.x": 11})
        self.assert_ends(box("m", child, r=5), {"c.x": 15}, "--set=r=7")
        self.assert_ends(box("m", child, r=5), {"c.x": 4}, "--set=c.k=3")
        nested = box("m", box("a", child), box("b", child, r="r + 1"), r=5)
        self.assert_ends(nested, {"a.c.x": 11, "b.c.x": 13})
        # A variable of the parent: x' = 1 + x.
        self.assert_ends(
            box("m", leaf("c", "k", k="1 + y"), joins=[("c.x", "y")]), {"y": 1.718281828}
        )

    def test_a_default_that_a_wire_replaces_is_not_read(self):
        model = box("m", leaf("c", "k", k="10^3*missing"), wires=[("r", "c.k")], r=5)
        self.assert_ends(model, {"c.x": 5})

    def test_time_in_a_default_is_not_the_childs_own_t(self):
        self.assert_ends(box("m", leaf("c", "k*T", T=300, k="T")), {"c.x": 150})

    def test_t_within_a_component_that_has_such_a_port_is_that_port(self):
        self.assert_ends(box("m", box("room", leaf("c", "T"), T=20)), {"room.c.x": 20})

    def test_functions_and_constants_of_sympy(self):
        model = leaf("m", "k + sech(T)**2", k="ln(E**2) + cbrt(8) + Rational(1, 2) + GoldenRatio")
        self.assert_ends(model, {"x": 4.5 + 1.618033989 + 0.761594156})

    def test_a_system_parameter_stands_for_every_input_of_its_name(self):
        # Unwired and without a default; with a default; within one; and as psymple prints it.
        children = leaf("a", "g", g=None), leaf("b", "g", g=1), leaf("c", "k", k="2*g")
        model = box("m", box("in", *children), leaf("d", "g()*heat(T, g())"))
        expected = {"in.a.x": 3, "in.b.x": 3, "in.c.x": 6, "d.x": 4.5}
        self.assert_ends(model, expected, "--set=g=3", "--set=heat=g*T")
        listed = [["g", 3], {"name": "heat", "function": "g*T", "signature": ["T", "g"]}]
        self.assert_ends({**model, "system_parameters": listed}, expected)
        self.assert_ends({"ported_object": model, "system_parameters": listed}, expected)
        self.assertIn("--set g=VALUE", self.malkus("check", "-", stdin=json.dumps(model)).stdout)
        self.assertIn('"heat" has no value', self.refusal(model, "--set=g=3"))

    def test_a_run_chooses_between_one_input_and_all(self):
        model = box("m", leaf("a", "g", g=None), leaf("b", "g", g=1))
        self.assert_ends(model, {"a.x": 3, "b.x": 1}, "--set=a.g=3")
        self.assert_ends(box("m", leaf("b", "g", g=1)), {"b.x": 3}, "--set=g=3")
        swept = self.malkus("sweep", "-", "--t-end=1", "--vary=g=2,4", stdin=json.dumps(model))
        self.assertEqual(swept.stdout.splitlines()[2], "1,4,ok,4,4")

    def test_utility_functions(self):
        model = box("m", leaf("c", "ramp(T) + power(k, 2)", k="ramp(3)"))
        self.assertIn("--set 'power(ARGUMENTS)=EXPRESSION'", self.refusal(model))
        self.assert_ends(model, {"c.x": 37}, "--set=ramp(s)=2*s", "--set=power(a, b)=a**b")
        model["utility_functions"] = [["ramp", "2*s*ln(E)"], ["power", "a**b", ["a", "b"]]]
        self.assert_ends(model, {"c.x": 37})
        self.assert_ends(model, {"c.x": 65}, "--set=power(a, b)=b**a")
        self.assertIn('no function "powr"', self.refusal(model, "--set=powr(a)=a"))
        model["utility_functions"][1].pop()
        self.assertIn("without a signature", self.refusal(model))

    def test_traps_are_refused_with_the_reason(self):
        for model, reason in (
            (leaf("m", "k", k="10^3"), "10^3 equal to 9"),
            (box("m", leaf("c", "k", k="2*10^-3")), "exclusive or"),
            (leaf("m", "a^b", a=2, b=3), "exclusive or"),
            (leaf("m", "k", k="Piecewise((1, T == 0), (2, True))"), "Eq(a, b)"),
            (leaf("m", "-E", variable="E"), "Euler's number"),
            (leaf("m", "-I", variable="I"), "imaginary unit"),
            (box("m", leaf("c", "T"), T=20), "cannot tell time"),
        ):
            message = self.refusal(model)
            self.assertIn(reason, message)
            self.assertEqual(message.count("error:"), 1, message)
