"""FMPy runs exported FMUs to the server's values, and to closed forms."""

import ctypes
import json
import math
import runpy

import fmpy.fmi1
import numpy as np
from harness import ROOT, matching
from importing import KINDS, FmuTest, signal

CASES = runpy.run_path(str(ROOT / "tests/cases/run.py"))
# An importer's BDF method errs by about a thousand times its tolerance over a run.
TIGHT = ["--rtol=1e-10"]


def exact(t_end, dt, **columns):
    t = np.linspace(0, t_end, round(t_end / dt) + 1)
    return {"t": t} | {name: formula(t) for name, formula in columns.items()}


class WholeModelsTest(FmuTest):
    def test_the_wheel_the_ball_and_the_motor_in_both_versions(self):
        runs = {"waterwheel": ["--t-end=20"], "bouncing_ball": ["--t-end=3"], "motor": []}
        for name, options in runs.items():
            expected = self.on_server(name, *options, *TIGHT)
            for version in (2, 3):
                with self.subTest(name, version=version):
                    path = self.export(name, *options, *TIGHT, version=version)
                    self.assert_follows(path, expected, 1e-6)

    def test_the_other_built_ins(self):
        chaotic = {"food_web": 100, "lorenz": 5, "published_surrogate": 20}
        for path in matching(ROOT, "examples/*.yaml"):
            if path.stem in ("waterwheel", "bouncing_ball", "motor"):
                continue
            with self.subTest(path.stem):
                span = [f"--t-end={chaotic[path.stem]}"] if path.stem in chaotic else []
                expected = self.on_server(path.stem, *span, *TIGHT)
                kinds = ["ModelExchange"] if path.stem == "stiff_reaction" else KINDS
                self.assert_follows(self.export(path.stem, *span, *TIGHT), expected, 1e-5, kinds)

    def test_reference_cases_of_each_kind(self):
        names = ["solver/coulomb_friction", "solver/emptying_tank", "solver/simultaneous_bounces"]
        names += ["language/cart_pole", "language/delayed_pulse", "language/diode_charger"]
        names += ["language/play_and_slew"]
        for number, name in enumerate(names):
            with self.subTest(name):
                folder = ROOT / "tests/cases" / name
                options = CASES["run_options"](json.loads((folder / "case.json").read_text()))
                path = self.export(folder / "model.yaml", *options, version=2 + number % 2)
                expected = CASES["columns"]((folder / "expected.csv").read_text())
                self.assert_follows(path, {k: np.array(v) for k, v in expected.items()}, 1e-5)


class EventsTest(FmuTest):
    def test_an_event_stops_the_run_at_its_time(self):
        model = {
            "odes": {"x": "x"},
            "initial": {"x": 1},
            "events": [{"when": "x > 2", "stop": True}],
        }
        for version in (2, 3):
            path = self.export(model, "--t-end=5", version=version)
            for kind in KINDS:
                early = version == 3 and kind == "CoSimulation"
                last = self.simulate(path, kind, early_return_allowed=early)[-1]
                np.testing.assert_allclose([last["time"], last["x"]], [math.log(2), 2], rtol=1e-6)

    def test_known_instants_are_time_events(self):
        model = {
            "odes": {"n": 0, "x": "delay(c.y, 0.25, 0)"},
            "events": [{"every": 0.7, "set": {"n": "n + 1"}}],
            "children": {"c": {"clock": 1, "outputs": {"y": "t + 1"}}},
        }
        result = self.simulate(self.export(model, "--t-end=1.5"), "ModelExchange")
        twice = result["time"][1:][np.diff(result["time"]) == 0]
        np.testing.assert_allclose(twice, [0.25, 0.7, 1, 1.25, 1.4], rtol=1e-15)
        self.assertAlmostEqual(result["x"][-1], 1.5, delta=1e-6)
        self.assertEqual(result["n"][-1], 2)

    def test_events_are_located_within_an_importers_fixed_steps(self):
        # Euler's method is exact for these rates, so only the events can be wrong.
        model = {
            "odes": {"x": "v", "v": 0, "held": "-2*sign(held) + 1", "stairs": "floor(40*t)"},
            "initial": {"v": 1, "held": 0.33},
            "events": [{"when": "abs(x) > 0.37", "set": {"v": "-v"}}],
        }
        path = self.export(model, "--t-end=1")
        last = self.simulate(path, "ModelExchange", solver="Euler", step_size=0.125)[-1]
        found = [last[name] for name in ("time", "x", "held", "stairs")]
        np.testing.assert_allclose(found, [1, -0.26, 0, 19.5], atol=1e-9)

    def test_the_importer_steps_over_nothing_that_the_time_does(self):
        integrals = {
            "exp(-((t - 5)/0.01)**2)": 0.01 * math.sqrt(math.pi),
            "sin(6*pi*t) > 0.9": 10 * math.acos(0.9) / math.pi,
        }
        for rate, integral in integrals.items():
            path = self.export({"odes": {"x": rate}}, "--t-end=10", *TIGHT)
            last = self.simulate(path, "ModelExchange", output_interval=1)[-1]
            self.assertAlmostEqual(last["x"] / integral, 1, delta=1e-6, msg=rate)

    def test_a_state_that_leaves_a_domain_is_not_held_at_its_edge(self):
        path = self.export({"odes": {"x": -1, "y": "sqrt(x)"}, "initial": {"x": 1}}, "--t-end=2")
        with self.assertRaises(fmpy.fmi1.FMICallException):
            self.simulate(path, "ModelExchange", solver="Euler", step_size=0.125)
        self.assertRegex(self.messages[-1], "undefined.*see y")

    def test_a_delay_of_a_state(self):
        model = {"odes": {"x": "-delay(x, 1)"}, "initial": {"x": 1}}
        expected = exact(3, 0.5, x=lambda t: sum(
            (-1) ** k * np.maximum(t - k + 1, 0) ** k / math.factorial(k) for k in range(5)
        ))  # fmt: skip
        self.assert_follows(self.export(model, "--t-end=3"), expected, 1e-5)

    def test_a_tiny_variable_is_not_lost_in_the_importers_absolute_tolerance(self):
        model = {"odes": {"q": "i", "i": "-100*q"}, "initial": {"q": 1e-12}}
        expected = exact(2, 0.1, q=lambda t: 1e-12 * np.cos(10 * t))
        self.assert_follows(self.export(model, "--t-end=2"), expected, 1e-5)

    def test_nor_is_one_that_grows_from_a_low_point(self):
        model = {"odes": {"x": "if(t < 20, -2*x, 2*x)"}, "initial": {"x": 1}}
        expected = exact(40, 1, x=lambda t: np.exp(2 * np.abs(t - 20) - 40))
        self.assert_follows(self.export(model, "--t-end=40"), expected, 1e-4)
        model = {"odes": {"x": "x*(1 - x)"}, "initial": {"x": 1e-9}}
        expected = exact(40, 1, x=lambda t: 1 / (1 + (1e9 - 1) * np.exp(-t)))
        self.assert_follows(self.export(model, "--t-end=40"), expected, 1e-5)

    def test_a_guard_that_only_the_importers_error_moves_is_crossed_without_chatter(self):
        # At this tolerance, the ball's energy drifts down to its limit between two bounces.
        rows = self.simulate(self.export("bouncing_ball"), "ModelExchange", relative_tolerance=1e-5)
        self.assertAlmostEqual(rows["time"][-1], 4.05, delta=0.05)
        self.assertLess(np.sum(np.diff(rows["time"]) == 0), 40)

    def test_a_failure_is_an_error_that_names_its_cause(self):
        model = {
            "odes": {"h": "v", "v": -10},
            "initial": {"h": 1},
            "events": [{"when": "h < 0", "set": {"v": "-0.5*v"}}],
        }
        path = self.export(model, "--t-end=5", version=3)
        for kind in KINDS:
            with self.subTest(kind), self.assertRaises(fmpy.fmi1.FMICallException):
                self.simulate(path, kind)
            self.assertRegex(self.messages.pop(), r"at t = 1\.34.*pile up.*events\[0\]")

    def test_stiffness_is_refused_in_co_simulation_and_solved_in_model_exchange(self):
        path = self.export(
            {"odes": {"x": "1e10*(abs(cos(t)) - x)"}, "initial": {"x": 1}}, "--t-end=3"
        )
        with self.assertRaises(fmpy.fmi1.FMICallException):
            self.simulate(path, "CoSimulation")
        self.assertIn("model exchange", self.messages[-1])
        expected = exact(3, 0.1, x=lambda t: np.abs(np.cos(t)))
        self.assert_follows(path, expected, 1e-6, ["ModelExchange"])

    def test_an_importers_error_in_a_stiff_model_makes_no_extra_crossings(self):
        model = {
            "odes": {"x": "1e9*(cos(y) - x)", "y": 1, "n": 0, "z": "abs(x)"},
            "initial": {"x": 1},
            "events": [{"when": "x < 0.2", "set": {"n": "n + 1"}}],
        }
        expected = exact(30, 1, n=lambda t: np.ceil((t - math.acos(0.2)) / (2 * math.pi)))
        self.assert_follows(self.export(model, "--t-end=30"), expected, 1e-12, ["ModelExchange"])


class InputsTest(FmuTest):
    def test_start_values_parameters_and_a_step_in_an_input(self):
        model = {
            "inputs": ["u"],
            "parameters": {"k": 1},
            "odes": {"x": "u - k*x", "y": 0},
            "initial": {"x": 1, "y": "3*k"},
            "outputs": {"change": "u - start(u)"},
        }
        expected = exact(
            2,
            0.125,
            x=lambda t: np.where(
                t < 1, 1 + 4 * np.exp(-2 * t), 3 + (4 - 2 * math.e**2) * np.exp(-2 * t)
            ),
            y=lambda t: 6 + 0 * t,
        )
        for version in (2, 3):
            path = self.export(model, version=version)
            options = {"start_values": {"x": 5, "k": 2}, "stop_time": 2}
            options["input"] = signal([0, 1 - 1e-9, 1 - 1e-9, 2], u=[2, 2, 6, 6])
            self.assert_follows(path, expected, 1e-6, ["ModelExchange"], **options)
            instance = self.instance(path).begin(x=5, k=2, u=2)
            instance.steps(8, 0.125)
            instance.set(u=6)
            instance.steps(8, 0.125)
            np.testing.assert_allclose(instance.get("x", "y", "change"), [expected["x"][-1], 6, 4])

    def test_a_signal_is_followed_though_fmpy_does_not_set_it_before_the_rates(self):
        model = {"inputs": ["u", "w"], "odes": {"x": "u - x", "y": "sqrt(w)"}}
        path = self.export(model, "--t-end=10", "--dt=0.25")
        times = np.linspace(0, 10, 101)
        for u in [
            signal([0, 1, 2.1, 10], u=[0, 0, 3, 1], w=[0, 1, 0, 0]),
            signal([0, 1.03, 1.03 + 1e-9, 10], u=[0, 0, 3, 3], w=[1, 1, 1, 4]),
            signal(times, u=np.sin(times), w=times),
        ]:
            self.write("u.csv", "t,u,w\n" + "".join(f"{t},{a},{b}\n" for t, a, b in u))
            options = ["--t-end=10", "--dt=0.25", "--input=u=u.csv:u", "--input=w=u.csv:w"]
            expected = self.on_server(model, *options, *TIGHT)
            self.assert_follows(path, expected, 1e-5, ["ModelExchange"], input=u, timeout=20)

    def test_an_input_that_is_set_between_steps_is_held(self):
        path = self.export({"inputs": ["u"], "odes": {"x": "u"}})
        instance = self.instance(path, "ModelExchange").begin()
        fmu, rate = instance.fmu, (ctypes.c_double * 1)()
        for step in range(1, 5):
            instance.set(u=step)
            fmu.getEventIndicators(rate, 1)
            fmu.completedIntegratorStep()
            fmu.enterEventMode()
            fmu.newDiscreteStates()
            fmu.enterContinuousTimeMode()
            fmu.setTime(step)
            fmu.getDerivatives(rate, 1)
            self.assertEqual(rate[0], step)

    def test_a_tiny_variable_that_only_an_input_moves(self):
        path = self.export(
            {"inputs": ["u"], "odes": {"q": "i", "i": "1e-9*u - 100*q"}}, "--t-end=3"
        )
        u = signal([0, 1, 1, 3], u=[0, 0, 1, 1])
        expected = exact(3, 0.125, q=lambda t: 1e-11 * (1 - np.cos(10 * np.maximum(t - 1, 0))))
        self.assert_follows(path, expected, 1e-5, ["ModelExchange"], input=u)

    def test_the_input_decides_which_way_a_tie_goes(self):
        model = {
            "inputs": ["u"],
            "odes": {"x": 1, "n": 0},
            "events": [{"when": "x > u", "set": {"n": "n + 1"}}],
        }
        path = self.export(model, "--t-end=1")
        for slope, count in {1.1: 0, 0.9: 1, 0: 1, -1: 1}.items():
            u = signal([0, 2], u=[0, 2 * slope])
            last = self.simulate(path, "ModelExchange", input=u, timeout=20)[-1]
            self.assertEqual((round(last["time"], 2), last["n"]), (1, count), slope)

    def test_a_condition_on_an_input_has_an_event_indicator(self):
        model = {
            "inputs": {"u": 0},
            "odes": {"at": 0, "above": "u > 0.5"},
            "events": [{"when": "u > 0.3", "set": {"at": "t"}}],
        }
        path = self.export(model, "--t-end=2", version=3)
        ramp = signal([0, 2], u=[0, 2])
        last = self.simulate(path, "ModelExchange", input=ramp, output_interval=1)[-1]
        np.testing.assert_allclose([last["at"], last["above"]], [0.3, 1.5], rtol=1e-7)

    def test_a_ramp_is_delayed_and_its_rate_is_limited(self):
        u = signal([0, 1, 2], u=[0, 0.5, 3.5])
        limiter = {"use": "std.rate_limiter", "with": {"u": "u", "up": 1, "down": 1}}
        late = {"outputs": {"y": "delay(u, 0.5)"}}
        slow = {"children": {"limit": limiter}, "outputs": {"y": "limit.y"}}
        for model, y in [
            (late, lambda t: np.interp(t - 0.5, u["time"], u["u"])),
            (slow, lambda t: np.interp(t, [0, 1, 2], [0, 0.5, 1.5])),
        ]:
            path = self.export({"inputs": ["u"], **model}, "--t-end=2")
            self.assert_follows(path, exact(2, 0.125, y=y), 1e-6, ["ModelExchange"], input=u)

    def test_a_moving_input_crosses_each_border_once_and_drags_a_backlash(self):
        u = signal([0, 1, 2, 3], u=[0, 1.1, -0.9, 1.2])
        self.write("u.csv", "t,u\n" + "".join(f"{t},{value}\n" for t, value in u))
        model = {
            "inputs": ["u"],
            "children": {"play": {"use": "std.backlash", "with": {"u": "u", "width": 0.4}}},
            "odes": {"x": "cos(3*t)", "alone": 0, "mixed": 0},
            "initial": {"x": -0.1},
            "events": [
                {"when": "u > 0.6", "set": {"alone": "alone + 1"}},
                {"when": "x > u", "set": {"mixed": "mixed + 1"}},
            ],
        }
        options = ["--t-end=3", "--dt=0.125", "--record=play.y,alone,mixed"]
        expected = self.on_server(model, *options, "--input=u=u.csv")
        path = self.export(model, *options)
        self.assert_follows(path, expected, 1e-6, ["ModelExchange"], input=u, timeout=20)

    def test_a_body_that_sticks_at_first_breaks_away(self):
        path = self.export({"inputs": ["u"], "odes": {"x": "v", "v": "u - sign(v)"}}, "--t-end=2")
        u = signal([0, 1, 1, 2], u=[0.5, 0.5, 3, 3])
        expected = exact(2, 0.125, x=lambda t: np.maximum(t - 1, 0) ** 2)
        self.assert_follows(path, expected, 1e-6, ["ModelExchange"], input=u)
