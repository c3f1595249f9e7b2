"""`simulate --sensitivity`, against closed forms and against differences of plain runs."""

import json
import math

import numpy as np
from harness import ROOT, CommandLineTest, matching, table

SOLVERS = ("auto", "cvode")
MOST_PATHS = 5
STEP = 2e-6

# Each has something that only a jump term or an implicit derivative gets right.
MECHANISMS = {
    "bounces": """
        inputs: {g: 9.81, e: 0.8}
        odes: {h: v, v: -g}
        initial: {h: 5, v: 0.5}
        events: [{when: h < 0, set: {v: -e*v}}]""",
    "a reset that reads the time": """
        inputs: {a: 1.3, level: 1.1, back: 0.2}
        odes: {x: a + 0.3*cos(t), total: x}
        events: [{when: x > level, set: {x: back*sin(t), total: total + x*t}}]""",
    "timed and periodic events": """
        inputs: {first: 1.3, period: 0.7, dose: 2, k: 0.6}
        odes: {x: -k*x, y: x - y}
        events:
          - {when: t >= first, set: {x: x + dose}}
          - {every: period, set: {y: y/2}}""",
    "an event sets off another": """
        inputs: {a: 0.9, b: 1.4}
        odes: {x: 1, flag: 0, y: -y + flag}
        events:
          - {when: x > a, set: {flag: b}}
          - {when: flag > 1, set: {y: y + x}}""",
    "instants that coincide and move apart": """
        inputs: {a: 2, b: 2, c: 2}
        odes:
          x: if(t > a, 1, 0) + if(t > b, 3, 0) + floor(t) + if(floor(t) > 1.5, 2, 0) - x
          y: -y
        events: [{when: t > c, set: {y: 1}}]""",
    "a relay with a dead band": """
        inputs: {low: 0.4, high: 0.7, power: 2}
        odes: {x: power*heat - x, heat: 0}
        initial: {heat: 1}
        events: [{when: x > high, set: {heat: 0}}, {when: x < low, set: {heat: 1}}]""",
    "sticking and slipping": """
        inputs: {mu: 0.5, force: 0.9, k: 0.3}
        odes: {x: v, v: force*sin(1.5*t) - k*x - mu*sign(v)}""",
    "held by friction from the start": """
        inputs: {mu: 0.5, bias: 0}
        odes: {x: v, v: "bias + if(t > 2, 1, 0) - mu*sign(v)"}""",
    "sliding on a curve": """
        inputs: {c: 1.2, gain: 3}
        odes: {x: v, v: -gain*sign(c*x + v + 0.2*x**3)}
        initial: {x: 1.5}""",
    "kinks and a table": """
        inputs: {a: 0.6, b: 1.2}
        tables: {curve: {x: [0, 0.5, 1, 2], y: [0, 1, 0.3, 2]}}
        odes: {x: "clamp(b*sin(t), -a, a) + abs(x - 0.5)/4", y: curve(b*x) - y}
        initial: {y: curve(a)}""",
    "an exponent that is whole": """
        inputs: {n: 2, K: 0.8}
        odes: {x: 1.5*x**n/(K**n + x**n) - 0.5*x}
        initial: {x: 0.6}""",
    "an implicit equation with an event": """
        inputs: {a: 0.7, level: 0.5}
        unknowns: [z]
        equations: [z + a*exp(z) = x + t]
        odes: {x: 1 - z/4}
        events: [{when: z > level, set: {x: x - z - 1}}]""",
    "sliding beside an unknown": """
        inputs: {mu: 0.6, a: 0.5}
        unknowns: [z]
        equations: [z + a*z**3 + tanh(z) = 3*sin(t) - x]
        odes: {x: v, v: z - mu*sign(v)}""",
    "a dead time after a step": """
        inputs: {at: 0.7, lag: 1.1, tau: 0.8}
        odes: {x: "(delay(if(t > at, 1, 0) + floor(t), lag) - x)/tau"}""",
    "a delay with a history": """
        inputs: {lag: 0.9, early: 0.3, k: 1.2}
        odes: {x: "-k*delay(x, lag, early)"}
        initial: {x: 1}""",
    "a delay that the state decides": """
        inputs: {a: 0.8, b: 0.2}
        odes: {x: "-delay(x, a + b*sin(x), 0) + start(x)/4"}
        initial: {x: 1}""",
    "a delayed event": """
        inputs: {level: 0.6, lag: 0.45}
        odes: {x: 1 - x/2, y: "delay(x, lag) - y"}
        events: [{when: x > level, set: {x: 0}}]""",
    "a sampled loop": """
        inputs: {gain: 1.5, period: 0.23, lag: 0.3}
        odes: {x: "delay(control.u, lag, 0) - x"}
        children:
          control:
            inputs: {h: 1, k: 1, y: 0}
            with: {h: period, k: gain, y: x}
            clock: h
            outputs: {u: k*(sin(t) - y) + total}
            updates: {total: total + h*(1 - y)}""",
    "two clocks": """
        inputs: {fast: 0.25, slow: 0.5}
        odes: {x: a.u + b.u - x}
        children:
          a: {inputs: {h: 1}, with: {h: fast}, clock: h, outputs: {u: sin(2*t)}}
          b: {inputs: {h: 1}, with: {h: slow}, clock: h, outputs: {u: cos(t)}}""",
    "a root that rests at zero": """
        inputs: {a: 1, at: 1, n: 0.6, H: 1}
        odes: {x: "if(t > at, a, 0) - x", y: x**n - y, h: "1 - 0.3*sqrt(max(h - H, 0))"}""",
    "two tanks that level": """
        inputs: {c: 1, area: 2}
        outputs: {flow: c*sign(a - b)*sqrt(abs(a - b))}
        odes: {a: -flow, b: flow/area}
        initial: {a: 1}
        simulation: {record: [a, b]}""",
    "a mass that cancels": """
        inputs: {m: 0.7, g: 9.81}
        odes: {x: v, v: -(m*g*sin(x) + 0.1*m*v)/(m*1.3)}
        initial: {x: 1}""",
    "the largest of an array": """
        inputs: {w: [1, 1.7, 2.3], k: 0.4}
        odes: {x: w*cos(w*t) - k*x, top: max(x)}
        initial: {x: [0.1, 0.2, 0.3]}""",
}


class SensitivityTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.address = self.serve()[1]

    def run_model(self, model, *options, **checks):
        return self.malkus("simulate", model, "--server", self.address, *options, **checks)

    def rows(self, model, *options):
        return table(self.run_model(model, *options).stdout)

    def numbers(self, model, *options):
        """Return each path that has a derivative, with its value. Of an array, one element."""
        listing = self.malkus("check", model, "--server", self.address, "--json", *options).stdout
        start = self.rows(model, *options, "--t-start=0", "--t-end=0")
        numbers = {}
        for component in json.loads(listing)["components"]:
            for port in component["ports"]:
                path = f"{component['path']}.{port['name']}".lstrip(".")
                if port["settable"] and "number" in port and not port["counts_copies"]:
                    numbers[path] = port["number"]
                elif port["kind"] == "PORT_KIND_VARIABLE" and not port["sampled"]:
                    for name in {path, path + "[1]"} & start.keys():
                        numbers[name + ".init"] = start[name][0]
        return numbers

    def check_against_differences(self, model, numbers, *options):
        """Where the two sides differ, the derivative is one-sided, and either will do."""
        tight = (*options, "--rtol", "1e-13")

        def moved(path, value):
            name = path.removesuffix(".init")
            return self.rows(
                model, *tight, "--set" if name == path else "--init", f"{name}={value!r}"
            )

        paths = ("--sensitivity", ",".join(numbers))
        exact = {
            s: self.rows(model, *options, *paths, "--rtol=1e-10", "--solver", s) for s in SOLVERS
        }
        centre = self.rows(model, *tight)
        for path, value in numbers.items():
            h = STEP * (abs(value) or 1)
            runs = {i: moved(path, value + i * h) for i in (-2, -1, 1, 2)}
            for column in list(centre)[1:]:
                y = {i: run[column] - centre[column] for i, run in runs.items()}
                sides = [s * (4 * y[s] - y[2 * s]) / (2 * h) for s in (-1, 1)]
                size = np.abs(centre[column]).max() / (abs(value) or 1)
                tolerance = 2e-5 * (min(np.abs(side).max() for side in sides) + size) + 1e-9
                for solver, rows in exact.items():
                    found = rows[f"d({column})/d({path})"]
                    error = min(np.abs(found - side).max() for side in sides)
                    self.assertLess(error, tolerance, f"{column} by {path} under {solver}")

    def test_each_mechanism(self):
        for name, text in MECHANISMS.items():
            with self.subTest(name):
                model = self.write("model.yaml", text.replace("\n        ", "\n"))
                times = "--times=" + ",".join(str(0.3141 * i) for i in range(1, 17))
                numbers = self.numbers(model)
                if "x**n - y" in text:
                    del numbers["x.init"]  # It cannot be less, and its root has no slope there.
                self.check_against_differences(model, numbers, times)

    def test_every_reference_model(self):
        for kind in ("solver", "composite", "language", "waterwheel"):
            for file in matching(ROOT / "tests/cases" / kind, "*/case.json"):
                case = json.loads(file.read_text())
                if "fails" in case:
                    continue
                with self.subTest(file.parent.name):
                    self.check_case(file.parent, case)

    def check_case(self, folder, case):
        model = ROOT / case["model"] if "model" in case else folder / "model.yaml"
        given = [f"--{key}={n}={v}" for key in ("set", "init") for n, v in case[key].items()]
        numbers = list(self.numbers(model, *given).items())
        if case["init"]:  # A joined variable may be given under only one of its names.
            numbers = [each for each in numbers if not each[0].endswith(".init")]
            numbers += [(name + ".init", value) for name, value in case["init"].items()]
        # No row lies on a jump. Differences cannot follow chaos or a close pass for long.
        start = case.get("t_start", 0)
        span = (case["t_end"] - start) * (0.9 if folder.name != "arenstorf" else 0.01)
        times = ",".join(repr(start + span * math.pi / 3.2 * i / 12) for i in range(1, 13))
        options = (f"--t-start={start}", "--times", times, "--record", ",".join(case["record"]))
        chosen = dict(numbers[:: math.ceil(len(numbers) / MOST_PATHS)])
        self.check_against_differences(model, chosen, *given, *options)

    def test_decay_has_its_closed_form_in_any_units(self):
        for k in (1e-10, 1.0, 1e10):
            model = self.write(
                "m.yaml", f"{{inputs: {{k: {k}}}, odes: {{x: -k*x}}, initial: {{x: 3}}}}"
            )
            for solver in SOLVERS:
                options = ("--t-end", 5 / k, "--dt", 1 / k, "--solver", solver, "--rtol=1e-10")
                rows = self.rows(model, "--sensitivity", "k,x.init", *options)
                self.assertEqual(list(rows), ["t", "x", "d(x)/d(k)", "d(x)/d(x.init)"])
                decay = np.exp(-k * rows["t"])
                np.testing.assert_allclose(rows["d(x)/d(k)"], -3 * rows["t"] * decay, rtol=1e-7)
                np.testing.assert_allclose(rows["d(x)/d(x.init)"], decay, rtol=1e-7)

    def test_a_lag_of_zero(self):
        model = self.write(
            "m.yaml", '{inputs: {k: 1, lag: 0}, odes: {x: "delay(sin(t), lag) - k*x"}}'
        )
        for solver in SOLVERS:
            rows = self.rows(model, "--sensitivity=k,lag", "--times=0.5,3", "--solver", solver)
            t = rows["t"]
            rate = (np.cos(t) + np.sin(t) - np.exp(-t)) / 2
            np.testing.assert_allclose(rows["d(x)/d(lag)"], -rate, atol=2e-7)

    def test_a_sensitivity_is_followed_while_the_state_rests(self):
        model = self.write("m.yaml", "{inputs: {b: 0}, odes: {x: v, v: b - 25*x}}")
        for solver in SOLVERS:
            rows = self.rows(model, "--sensitivity=b", "--t-end=10", "--dt=1", "--solver", solver)
            np.testing.assert_allclose(
                rows["d(x)/d(b)"], (1 - np.cos(5 * rows["t"])) / 25, atol=1e-6
            )

    def test_the_row_of_an_event_follows_its_time(self):
        text = "{inputs: {g: 8}, odes: {h: v, v: -g}, initial: {h: 4},"
        text += " events: [{when: h < 0, stop: true}]}"
        rows = self.rows(
            self.write("m.yaml", text), "--sensitivity=g,h.init", "--t-end=5", "--dt=5"
        )
        # It lands with v = -sqrt(2 g h).
        last = [rows[f"d({x})/d({p})"][-1] for x in "hv" for p in ("g", "h.init")]
        np.testing.assert_allclose(last, [0, 0, -0.5, -1], atol=1e-9)

    def test_one_of_two_copies_that_bounce_together(self):
        model = ROOT / "tests/cases/solver/simultaneous_bounces/model.yaml"
        numbers = {"launch[0]": 4, "balls.h[1].init": 0, "balls.g": 9.81}
        self.check_against_differences(model, numbers, "--times=0.5,1,2,2.5", "--record=balls.h")

    def test_bad_paths(self):
        text = "{inputs: {n: 3, w: [1, 2], u: sin(t)}, odes: {x: u + sum(w)},"
        text += " children: {c: {replicate: n, odes: {y: 1}}}}"
        model = self.write("m.yaml", text)
        for paths, words in [
            ("z", '"z"'),
            ("x", "x.init"),
            ("u.init", "only a variable has a start value"),
            ("u", "not one number"),
            ("w", "w[0]"),
            ("n", "no derivative"),
            ("x.init,x.init", "twice"),
        ]:
            with self.subTest(paths):
                done = self.run_model(model, "--t-end=1", "--sensitivity", paths, status=2)
                self.assertIn(words, done.stderr)
