"""Surrogates with parameters and inputs, and the controllers that are designed on them."""

import json
import re

import numpy as np
import yaml
from fitting import FittingTest
from harness import table

OSCILLATOR = """
inputs: {k: 2, c: 0.3, u: 0}
odes: {x: v, v: u - k*x - c*v}
initial: {x: 1}
simulation: {t_end: 20}"""


class DistillingTest(FittingTest):
    def distill(self, model, *options):
        if "\n" in model:
            model = self.write("model.yaml", model)
        return json.loads(self.malkus("distill", model, "--json", "-o", "s.yaml", *options).stdout)

    def surrogate(self):
        return yaml.safe_load(self.read("s.yaml"))


class VaryTest(DistillingTest):
    def test_the_wheel_leaks_by_k(self):
        result = self.distill("waterwheel", "--states=omega,x_cm,y_cm", "--vary=k=0.06:0.14:5")
        self.assertEqual(result["inputs"], ["k"])
        for state in ("x_cm", "y_cm"):
            self.assertAlmostEqual(result["equations"][state][f"{state}*k"], -1, delta=0.03)
        held_out = result["validation"]["held_out"]
        self.assertEqual([run["values"]["k"] for run in held_out], [0.07, 0.09, 0.11, 0.13])
        self.assertTrue(all(run["validation"]["stays_finite"] for run in held_out))
        self.assertEqual(self.surrogate()["inputs"], {"k": 0.1})
        verdicts = [run["validation"]["verdict"] for run in held_out]
        self.assertEqual(verdicts[:3], ["good"] * 3, result["validation"]["reasons"])
        # At k = 0.13 a chaotic transient decides when the wheel settles, and which way it turns.
        self.assertNotEqual(verdicts[3], "bad")

    def test_the_size_of_a_dying_ripple_does_not_decide_the_verdict(self):
        # From these starts the wheel settles early at k = 0.13, and so does the surrogate.
        run = ("--states=omega,x_cm,y_cm", "--vary=k=0.08,0.12,0.14", "--t-end=2500", "--dt=0.2")
        run += ("--degree=2",)
        for start in (0.11, 0.13, 0.16):
            validation = self.distill("waterwheel", *run, f"--init=omega={start}")["validation"]
            settled = validation["held_out"][-1]["validation"]
            self.assertEqual(settled["verdict"], "good", settled["reasons"])

    def test_a_surrogate_that_firmly_picks_the_wrong_attractor_is_bad(self):
        # Both have the wells -1 and 1, but at k = 1.5 the model's ridge lies beyond the start.
        model = """
inputs: {k: 1}
odes: {x: k*(1 - x*x)*(x - 0.6*sin(pi*k)**2)}
initial: {x: 0.3}
simulation: {t_end: 30}"""
        result = self.distill(model, "--vary=k=1,2", "--degree=1", "--terms=k*x;k*x**3")
        (held_out,) = result["validation"]["held_out"]
        figures = held_out["validation"]["statistics"]["x"]
        self.assertGreater(figures["surrogate_mean"], 0.8)
        self.assertLess(figures["data_mean"], -0.8)
        self.assertEqual(result["validation"]["verdict"], "bad")

    def test_two_parameters_and_a_start_value(self):
        vary = ("--vary=k=1,2,4", "--vary=c=0.1:0.5:3", "--vary-init=v=0,2", "--inputs=stiffness=k")
        result = self.distill(OSCILLATOR, "--states=x,v", *vary)
        self.assert_equations(result, {"x": {"v": 1}, "v": {"x*stiffness": -1, "v*c": -1}}, 1e-5)
        self.assertEqual(result["validation"]["verdict"], "good")
        held_out = [run["values"] for run in result["validation"]["held_out"]]
        self.assertEqual({values["stiffness"] for values in held_out}, {1.5, 3})
        self.assertEqual({values["c"] for values in held_out}, {0.2, 0.4})
        got = table(self.malkus("simulate", "s.yaml", "--set=stiffness=3.3").stdout)
        expected = table(self.malkus("simulate", "model.yaml", "--set=k=3.3").stdout)
        np.testing.assert_allclose(got["x"], expected["x"], atol=1e-4)

    def test_values_between_the_fitted_ones_expose_a_wrong_surrogate(self):
        # The stiffness is k at whole numbers only.
        model = OSCILLATOR.replace("k*x", "(k + 9*sin(pi*k)**2)*x")
        validation = self.distill(model, "--vary=k=1,2,3")["validation"]
        self.assertNotEqual(validation["verdict"], "good")
        self.assertRegex(validation["reasons"][0], r"^at k = \d.5, which it was not fitted to")

    def test_random_draws_repeat(self):
        options = ("--vary=k=uniform:1:3", "--draws=4", "--seed=3")
        result = self.distill(OSCILLATOR, *options)
        self.assert_equations(result, {"x": {"v": 1}, "v": {"x*k": -1, "v": -0.3}}, 1e-5)
        self.assertEqual(self.distill(OSCILLATOR, *options)["equations"], result["equations"])

    def test_faults_name_the_path_or_the_run(self):
        model = self.write(
            "m.yaml", "{inputs: {a: 0}, odes: {x: 1 + a*x*x}, simulation: {t_end: 2}}"
        )
        for vary, status, words in [
            ("b=1,2", 2, '"b"'),
            ("a=-1,1", 1, "with a = 1, the run failed at t = 1.57"),
            ("a=0:1:1000000", 2, "--max-fit-bytes"),
        ]:
            self.assertIn(
                words, self.malkus("distill", model, "--vary", vary, status=status).stderr
            )


class SpeedTest(DistillingTest):
    def test_the_ratio_of_solve_times_has_two_significant_digits(self):
        text = self.malkus("distill", "lorenz", "--states=x,y,z").stdout
        ratio = float(re.search(r"takes (\S+) times as long", text)[1])
        self.assertGreater(ratio, 0)
        self.assertEqual(ratio, float(f"{ratio:.2g}"))


class InputsTest(DistillingTest):
    def test_a_signal_that_is_not_among_the_inputs_is_doubted(self):
        model = """
inputs: {u: 0, w: [0, 0], idle: 0}
odes: {y: idle - y}
children:
  p: {forward: [u, w], odes: {x: v, v: "u + w[0] - 2*x - 0.5*v"}, initial: {x: 1}}
simulation: {t_end: 30, dt: 0.02}"""
        self.write("u.csv", "t,u\n0,0\n10,1\n30,0\n")
        for options, doubted in [
            (["--set=u=sin(t)"], ["u"]),
            (["--input=u=u.csv"], ["u"]),
            (["--set=w[0]=sin(t)", "--inputs=u"], ["w"]),
            (["--set=u=sin(t)", "--inputs=u"], []),
            (["--set=u=sin(t)", "--inputs=force=p.u"], []),
            (["--set=u=-p.x"], []),
            (["--set=idle=sin(t)"], []),
            (["--set=u=1 + 2*sin(2*t) - p.x", "--terms=sin(2*t)"], []),
            (["--set=w[0]=p.x*cos(t + 1)", "--terms=X*cos(t); X*sin(t)"], []),
            (["--set=u=sin(t)", "--fix=V: sin(t) = 1"], []),
            (["--set=u=sin(t) + 0.1*sin(3*t)", "--terms=sin(t); t"], ["u"]),
        ]:
            with self.subTest(options):
                result = self.distill(model, "--states=X=p.x,V=p.v", *options)
                words = r"(\w+) varies with time and is not among --inputs"
                self.assertEqual(re.findall(words, "\n".join(result["warnings"])), doubted)
                self.assertEqual(result["validation"]["verdict"] == "good", not doubted)

    def test_a_signal_that_acts_only_through_events_is_doubted(self):
        for event in ("{every: 5, set: {x: x + u}}", "{when: u > 0.5, set: {x: x + 1}}"):
            model = f"odes: {{x: -x, y: -y}}\ninitial: {{x: 1, y: 1}}\nevents: [{event}]"
            for state in "xy":
                result = self.distill(model, "--states", state, "--set=u=sin(t)", "--t-end=20")
                doubted = "u varies with time" in " ".join(result["warnings"])
                self.assertEqual(doubted, state == "x")

    def test_constant_inputs_are_excited_independently(self):
        model = "inputs: {a: , w: [2, 0]}\nodes: {x: 'a - x + 3*w[0] - 2*w[1]'}"
        result = self.distill(
            model, "--states=x", "--inputs=a,w", "--t-start=5", "--t-end=60", "--dt=0.01"
        )
        self.assert_equations(result, {"x": {"a": 1, "x": -1, "w_0": 3, "w_1": -2}}, 1e-4)
        self.assertIn("nothing drives a", result["notes"][0])
        self.assertEqual(self.surrogate()["inputs"], {"a": 0, "w_0": 2, "w_1": 0})

    def test_an_input_is_excited_in_each_varied_run(self):
        result = self.distill(OSCILLATOR, "--states=x,v", "--inputs=u", "--vary=k=1:3:3")
        self.assert_equations(result, {"x": {"v": 1}, "v": {"u": 1, "x*k": -1, "v": -0.3}}, 1e-4)

    def test_a_law_designed_on_the_surrogate_holds_the_full_wheel(self):
        drive = "--set=u=1 + 0.3*sin(0.31*t) + 0.2*sin(0.113*t + 1)"
        for options in [
            ["--states=omega,moment_x,moment_y"],
            ["--states=omega,mx=moment_x,wheel.moment_y", drive],
            ["--states=w=omega,mx=moment_x,my=moment_y", drive, "--threshold=0.05", "--after=100"],
        ]:
            with self.subTest(options):
                speed = self.distill("waterwheel", "--inputs=u", "--no-validate", *options)[
                    "states"
                ][0]
                design = (
                    "lqr",
                    "s.yaml",
                    "--inputs=u",
                    f"--near={speed}=0.5",
                    "--clamp=0,2",
                    "--json",
                )
                result = json.loads(self.malkus(*design).stdout)
                closed = ("--set=u=" + result["law"]["u"], "--t-end=1000", "--record=omega")
                rows = table(self.malkus("simulate", "waterwheel", *closed).stdout)
                omega = rows["omega"][rows["t"] > 500]
                self.assertAlmostEqual(omega.mean(), 0.49, delta=0.01)
                self.assertLess(omega.std(), 0.005)
        # The last surrogate answers to both sets of names.
        for law in ("law", "surrogate_law"):
            closed = (
                "linearize",
                "s.yaml",
                "--near=w=0.5",
                "--set=u=" + result[law]["u"],
                "--json",
            )
            eigenvalues = json.loads(self.malkus(*closed).stdout)["eigenvalues"]
            np.testing.assert_allclose(eigenvalues, result["closed_loop_eigenvalues"], atol=1e-9)
