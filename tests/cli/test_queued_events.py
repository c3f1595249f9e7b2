"""Events with delays, priorities and persistence, in runs, checkpoints, sweeps and exports."""

import json
import subprocess

import jsonschema
import numpy as np
import yaml
from harness import ROOT, CommandLineTest, table
from numpy.testing import assert_allclose, assert_array_equal

# Triggered at 0.1, 1.1, 2.1 and so on, so that several doses wait at once.
DOSES = """
inputs: {lag: 2.5, size: 1, offset: 0.1, k: 0.3}
odes: {x: -k*x}
events:
  - when: sin(2*pi*(t - offset)) > 0
    delay: lag
    values: at_firing
    set: {x: x + size}
simulation: {t_end: 6, dt: 0.25, rtol: 1e-10}
"""
RACE = """
odes: {last: 0, a: 0, b: 0}
events:
  - {when: t > last + 1, priority: 1, persistent: false, set: {last: t, a: a + 1}}
  - {when: t > last + 1, priority: 1, persistent: false, set: {last: t, b: b + 1}}
simulation: {t_end: 1000.5, dt: 100}
"""


def dosed(t, lag=2.5):
    age = t[:, None] - (0.1 + lag + np.arange(10))
    return np.where(age > 0, np.exp(-0.3 * age), 0).sum(axis=1)


class QueuedEventsTest(CommandLineTest):
    def simulate(self, text, *options):
        return table(self.malkus("simulate", "-", *options, stdin=text).stdout)

    def last(self, events, variables="{x: 0}"):
        columns = self.simulate(f"{{odes: {variables}, events: [{events}]}}", "--t-end=5")
        return columns["x"][-1]

    def test_several_wait_at_once(self):
        for solver in ("taylor", "cvode"):
            run = self.simulate(DOSES, "--solver", solver)
            assert_allclose(run["x"], dosed(run["t"]), rtol=1e-7)

    def test_values_and_factors_have_their_own_times(self):
        for keys, expected in (
            ("values: at_trigger", 1),
            ("values: at_firing", 3),
            ("scale: {x: 10*t}", 30),
        ):
            self.assertEqual(
                self.last(f"{{when: t >= 1, delay: 2*t, set: {{x: t}}, {keys}}}"), expected
            )

    def test_only_a_persistent_event_outlasts_its_condition(self):
        for persistent, end, expected in (("true", 2, 1), ("false", 2, 0), ("false", 4, 1)):
            keys = f"when: t > 1 and t < {end}, delay: 2, persistent: {persistent}"
            self.assertEqual(self.last(f"{{{keys}, set: {{x: 1}}}}"), expected)

    def test_priorities_are_computed_anew_after_each_firing(self):
        def digit(n, priority):
            return f"{{when: t > 1, {priority} values: at_firing, set: {{x: 10*x + {n}}}}}"

        ranks = "", "priority: 2,", "priority: x,", "priority: 3,"
        self.assertEqual(self.last(", ".join(map(digit, range(1, 5), ranks))), 4321)

    def test_a_row_on_a_strict_border_comes_first_and_changes_no_order(self):
        def digits(*triggers):
            events = (
                f"{{when: {when}, values: at_firing, set: {{x: 10*x + {n}}}}}"
                for n, when in enumerate(triggers, 1)
            )
            return f"{{odes: {{x: 0}}, events: [{', '.join(events)}], simulation: {{t_end: 2}}}}"

        strict = digits("t > 1", "t > 1")
        assert_array_equal(self.simulate(strict, "--dt=1")["x"], [0, 0, 12])
        self.simulate(strict, "--t-end=1", "--save-checkpoint=half")
        self.assertEqual(self.simulate(strict, "--resume=half")["x"][-1], 12)
        mixed = digits("t > 1", "t >= 1", "x == 21", "t > 1")
        assert_array_equal(self.simulate(mixed, "--dt=1")["x"], [0, 2, 2143])
        assert_array_equal(self.simulate(mixed, "--dt=2")["x"], [0, 2143])

    def test_at_start(self):
        for keys, expected in (("", 0), ("at_start: true", 1), ("at_start: true, delay: 1", 1)):
            self.assertEqual(self.last(f"{{when: t < 3, set: {{x: x + 1}}, {keys}}}"), expected)

    def test_ties_are_drawn_fairly_and_repeat_with_the_seed(self):
        run = self.simulate(RACE)
        self.assertEqual(run["a"][-1] + run["b"][-1], 1000)
        self.assertLess(abs(run["a"][-1] - 500), 65)  # Four standard deviations.
        assert_array_equal(self.simulate(RACE)["a"], run["a"])
        self.assertTrue((self.simulate(RACE, "--seed=1")["a"] != run["a"]).any())

    def test_each_copy_has_its_own_delay(self):
        event = "{when: t > index/100, delay: index, set: {x: t}}"
        child = f"{{replicate: 200, odes: {{x: 0}}, events: [{event}]}}"
        run = self.simulate(f"children: {{c: {child}}}", "--t-end=50", "--dt=50")
        got = [run[f"c.x[{i}]"][-1] for i in range(200)]
        assert_allclose(got, [i / 100 * (1.01 * i <= 50) for i in range(200)], atol=1e-14)

    def test_a_checkpoint_holds_the_queue(self):
        for text, middle in ((DOSES, 3), (RACE, 500.5)):
            whole = self.simulate(text)
            self.simulate(text, f"--t-end={middle}", "--save-checkpoint=half")
            for name, rest in self.simulate(text, "--resume=half").items():
                assert_allclose(rest, whole[name][-len(rest) :], rtol=1e-8)

    def test_sensitivities_match_differences(self):
        early = "values: at_trigger\n    scale: {x: 1 + k*t + x/10}"
        for text in (
            DOSES,
            DOSES.replace("values: at_firing", early).replace("lag\n", "lag + x/50\n"),
        ):
            values = {"lag": 2.5, "size": 1, "offset": 0.1, "k": 0.3}
            run = self.simulate(text, "--sensitivity", ",".join(values))
            for name, value in values.items():
                up, down = (self.simulate(text, f"--set={name}={value + h}") for h in (1e-5, -1e-5))
                assert_allclose(run[f"d(x)/d({name})"], (up["x"] - down["x"]) / 2e-5, atol=1e-4)

    def test_a_sweep_varies_the_delay(self):
        lags = 0.31 * np.arange(1, 19)
        vary = "--vary=lag=" + ",".join(map(str, lags))
        runs = self.malkus("sweep", "-", vary, "--record=x", stdin=DOSES).stdout.splitlines()
        column = runs[0].split(",").index("x.final")
        finals = [float(row.split(",")[column]) for row in runs[1:]]
        assert_allclose(finals, [dosed(np.array([6]), lag)[0] for lag in lags], rtol=1e-7)

    def test_the_keys_survive_an_export(self):
        event = {
            "when": "t < 1",
            "at_start": True,
            "delay": 2,
            "priority": "x",
            "persistent": False,
        }
        event |= {"values": "at_firing", "set": {"x": 1}, "scale": {"x": "t"}}
        text = json.dumps({"odes": {"x": 0}, "events": [event]})
        exported = yaml.safe_load(self.malkus("export", "-", "--to=yaml", stdin=text).stdout)
        self.assertEqual(exported["events"], [event])
        jsonschema.validate(exported, json.loads((ROOT / "docs/model.schema.json").read_text()))

    def test_exported_c_runs_those_that_need_no_queue(self):
        text = """
odes: {x: -x, n: 0}
events:
  - {when: x < 0.5, at_start: true, values: at_firing, set: {x: 1, n: n + 1}, scale: {x: 2}}
simulation: {t_end: 4, dt: 0.5, rtol: 1e-10}
"""
        self.malkus("export", "-", "--to=c", "-o", "code", stdin=text)
        subprocess.run("cc code/*.c -lm -o run", shell=True, cwd=self.folder, check=True)
        run = table(subprocess.check_output(self.folder / "run", text=True))
        assert_allclose(run["x"], 2 * np.exp(-(run["t"] % np.log(4))), rtol=1e-7)
        assert_array_equal(run["n"], 1 + run["t"] // np.log(4))

    def test_refusals(self):
        every = "{odes: {x: 0}, events: [{every: 1, delay: 1, set: {x: 1}}]}"
        for command, text, status, reason in (
            (["export", "--to=c", "-o", "code"], DOSES, 2, "events[0] needs: it has a delay"),
            (["export", "--to=c", "-o", "code"], RACE, 2, "it has a priority"),
            (["lyapunov"], DOSES, 2, "since it has a delay"),
            (["simulate", "--set=lag=-1"], DOSES, 1, "the delay of events[0] is negative"),
            (["check"], every, 2, "its other keys need `when`"),
            (["check"], DOSES.replace("values: at_firing", "scale: {k: 2}"), 2, 'does not set "k"'),
        ):
            with self.subTest(reason):
                self.assertIn(reason, self.malkus(*command, "-", stdin=text, status=status).stderr)
