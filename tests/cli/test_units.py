"""Warnings about values that pass between ports of different units."""

import json

from harness import CommandLineTest, table

WIRED = """\
inputs: {k: 1}
children:
  sensor: {odes: {n: 1 - n}, ports: {n: {unit: rpm}}}
  pass: {outputs: {y: u}}
  load: {with: {k: k}, odes: {w: k*goal - w}, ports: {goal: {unit: rad/s}}}
directed_wires:
  - [sensor.n, pass.u]
  - [pass.y, load.goal]
simulation: {t_end: 5}
"""
WARNING = (
    'the units differ: sensor.n is in "rpm", but feeds load.goal in "rad/s"; '
    "nothing is converted, so multiply by 0.104719755"
)


class UnitTest(CommandLineTest):
    def warnings(self, model, *options):
        report = self.malkus("check", "-", "--json", *options, stdin=json.dumps(model)).stdout
        return [problem["message"] for problem in json.loads(report)["problems"]["problems"]]

    def wire(self, source, target, feed="a"):
        child = {"with": {"u": feed}, "odes": {"x": "u"}, "ports": {"u": {"unit": target}}}
        model = {"inputs": {"a": 1}, "ports": {"a": {"unit": source}}, "children": {"b": child}}
        return self.warnings(model)

    def test_every_command_says_so(self):
        model = self.write("m.yaml", WIRED)
        line = f"m.yaml:8:6: warning: load.goal: {WARNING}"
        self.assertIn(line, self.malkus("check", model).stdout)
        for command in (
            ["simulate"],
            ["sweep", "--vary=k=1,2"],
            ["export", "--to=yaml"],
            ["export", "--to=c", "-o", "c"],
        ):
            self.assertEqual(self.malkus(*command, model).stderr.count(line), 1, command)
        for command in ("linearize", "distill"):
            self.assertEqual(self.malkus(command, model).stderr.count(WARNING), 1, command)

    def test_a_cached_model_says_so_again_and_converts_nothing(self):
        _, address = self.serve()
        for _ in range(2):
            options = ("simulate", "-", "--server", address, "--record=sensor.n,load.goal")
            done = self.malkus(*options, stdin=WIRED)
            self.assertIn(WARNING, done.stderr)
            _, source, target = table(done.stdout).values()
            self.assertEqual(list(source), list(target))

    def test_the_remedy(self):
        for source, target, remedy in [
            ("km/h", "m/s", "multiply by 0.277777778"),
            ("nm", "km", "multiply by 1e-12"),
            ("deg", "rad", "multiply by 0.0174532925"),
            ("°C", "K", "so add 273.15"),
            ("degC", "degF", "multiply by 1.8 and add 32"),
            ("K", "degC", "so subtract 273.15"),
            ("Hz", "rad/s", "multiply by 6.28318531"),
            ("Hz/s", "rad/s^2", "multiply by 6.28318531"),
            ("rpm", "Hz", "multiply by 0.0166666667"),
            ("mph", "m/s", "multiply by 0.44704"),
            ("kWh", "J", "multiply by 3600000"),
            ("%", "1", "multiply by 0.01"),
            ("m", "s", "no factor converts the one to the other"),
            ("s", "Hz", "no factor converts the one to the other"),
            ("dBm", "W", "no factor converts the one to the other"),
        ]:
            (warning,) = self.wire(source, target)
            self.assertTrue(warning.endswith(remedy), warning)

    def test_equal_units_and_labels_pass(self):
        for source, target in [
            ("N m", "Nm"),
            ("V/A", "Ω"),
            ("1/s", "Hz"),
            ("1/min", "rpm"),
            ("widgets", "m"),
            ("widgets", "gadgets"),
            ("", "m"),
            ("(" * 10_000, "m"),
            ("m\ns", "m^999"),
        ]:
            self.assertEqual(self.wire(source, target), [])
        self.assertEqual(self.wire("rpm", "rad/s", feed="a*pi/30"), [])

    def test_a_variable_wire(self):
        def part(unit):
            return {"odes": {"x": 1}, "ports": {"x": {"unit": unit}}}

        reader = {"with": {"u": "x"}, "odes": {"y": "u"}, "ports": {"u": {"unit": "mm"}}}
        model = {
            "children": {"a": part("steps"), "b": part("m"), "c": part("cm"), "d": reader},
            "variable_wires": [[["a.x", "b.x", "c.x"], "x"]],
        }
        fed, joined = self.warnings(model)
        self.assertRegex(joined, 'c.x is in "cm", but is joined to b.x in "m".* 0.01$')
        self.assertRegex(fed, 'b.x is in "m", but feeds d.u in "mm".* 1000$')

    def test_a_column_that_drives_an_input(self):
        model = self.write("m.yaml", WIRED.replace("goal: {", "k: {"))
        self.write("k.csv", "t,k [rpm]\n0,1\n5,2\n")
        message = self.malkus("simulate", model, "--input=k=k.csv").stderr
        self.assertRegex(message, 'the column of "k.csv" is in "rpm", but feeds load.k .* 0.1047')
        self.write("k.csv", "t,k [rad/s]\n0,1\n5,2\n")
        self.assertEqual(self.malkus("simulate", model, "--input=k=k.csv").stderr, "")

    def test_a_run_repeats_only_so_many(self):
        child = {"with": {"u": "a"}, "odes": {"x": "u"}, "ports": {"u": {"unit": "s"}}}
        children = {f"c{i}": child for i in range(2000)}
        model = {"inputs": {"a": 1}, "ports": {"a": {"unit": "m"}}, "children": children}
        options = ("simulate", "-", "--t-end=1", "--record=a")
        message = self.malkus(*options, stdin=json.dumps(model)).stderr
        shown = message.count("the units differ")
        self.assertTrue(message.endswith(f"warning: and {2000 - shown} more\n"), message[-200:])
