"""Outputs, trim, sampled loops, delays, `bode` and `kalman`, against closed forms and SciPy."""

import json
import math
import xml.etree.ElementTree

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.signal
import test_control
from harness import table
from manual import saved_file
from test_control import DOUBLE_INTEGRATOR, PENDULUM, linear_model

MOTOR = """{inputs: {v: 0, load: 0}, outputs: {rpm: 30*w/pi, power: v*i},
    odes: {i: (v - 2*i - 0.1*w)/0.02, w: (0.1*i - 1e-4*w - load)/1e-3, theta: w}}"""
TANK = "{inputs: {u: 0.1}, outputs: {flow: 0.5*sqrt(h)}, odes: {h: u - flow}, initial: {h: 1}}"
DRIVE = saved_file("docs/equations.md", "drive.yaml")


def held(a, b, time):
    """Return the matrices of x' = a x + b u over that time, with u constant."""
    n = len(a)
    joined = np.zeros((n + np.shape(b)[1],) * 2)
    joined[:n] = np.hstack([a, b])
    flow = scipy.linalg.expm(joined * time)
    return flow[:n, :n], flow[:n, n:]


def drive_loop(omega):
    """Return the loop gain of the manual's drive, whose delay is two and a half ticks."""
    a, b, z = [[-100, -5], [100, -0.1]], [[50], [0]], np.exp(0.01j * omega)
    half, late = held(a, b, 0.005)
    plant = np.linalg.solve(z * np.eye(2) - half @ half, late / z**2 + half @ late / z**3)[1, 0]
    return (0.1 + 0.005 / (z - 1)) * plant


class AnalysisTest(test_control.ControlTest):
    def result(self, name, model, *options):
        return json.loads(self.command(name, model, "--json", *options).stdout)

    def refusal(self, name, model, *options, status=1):
        return self.command(name, model, *options, status=status).stderr

    def assert_modes(self, result, expected, atol=1e-10):
        """Compare the eigenvalues that are not 0."""
        modes = [complex(*each) for each in result["eigenvalues"]]
        got, wanted = (np.poly([x for x in each if abs(x) > 1e-4]) for each in (modes, expected))
        self.assert_close(got, wanted, 0, atol)

    def assert_response(self, result, function, rtol=1e-10):
        got = np.array(result["magnitude"]) * np.exp(1j * np.radians(result["phase"]))
        self.assert_close(got, [function(each) for each in result["omega"]], rtol)


class TrimTest(AnalysisTest):
    def test_a_design_beside_the_guess_gets_a_note(self):
        for rest, guess, count in [(300, 440, 1), (0, 1e-3, 1), (300, 301, 0), (0, 0, 0)]:
            model = f"{{inputs: {{u: {rest}}}, odes: {{T: u - T}}}}"
            notes = self.result("lqr", model, "--inputs=u", f"--near=T={guess}")["notes"]
            self.assertEqual([f"T = {rest}, not {guess};" in x for x in notes], [True] * count)

    def test_a_turning_shaft_is_trimmed_and_has_outputs(self):
        result = self.linearize(MOTOR, "--hold=w=100", "--free=v", "--outputs=rpm,power,theta")
        self.assert_close(list(result["equilibrium"].values()), [0.1, 100, 0])
        self.assert_close([result["input_values"]["v"], result["drifts"]["theta"]], [10.2, 100])
        self.assertEqual(result["outputs"], ["rpm", "power", "theta"])
        self.assert_close(result["c"], [[0, 30 / math.pi, 0], [10.2, 0, 0], [0, 0, 1]])
        self.assert_close(result["d"], [[0], [0.1], [0]])
        self.assert_close(self.equilibrium(MOTOR, "--set=v=10.2"), [0.1, 100, 0])
        both = self.linearize(MOTOR, "--inputs=v", "--hold=rpm=600,i=2", "--free=v,load")
        self.assert_close(
            list(both["input_values"].values()), [4 + 2 * math.pi, 0.2 - 2e-3 * math.pi]
        )
        self.assertEqual(np.shape(both["b"]), (3, 1))

    def test_arrays_outputs_and_cycles_are_trimmed(self):
        result = self.linearize(TANK, "--hold=flow=1.5", "--free=u")
        self.assert_close([result["equilibrium"]["h"], result["a"][0][0]], [9, -1 / 12])
        model = "{inputs: {f: [0, 0]}, odes: {q: '[q[1], f[1] - q[1]**3]'}, initial: {q: [0, 0]}}"
        result = self.linearize(model, "--hold=q[1]=2", "--free=f[1]")
        self.assert_close([result["input_values"]["f[1]"], result["drifts"]["q[0]"]], [8, 2])
        doses = "{inputs: {d: 1}, odes: {c: -c}, events: [{every: 2, set: {c: c + d}}]}"
        result = self.linearize(doses, "--hold=c=5", "--free=d", "--outputs=c")
        self.assert_close(result["input_values"]["d"], 5 * (1 - math.exp(-2)), 1e-9)

    def test_what_cannot_be_held_is_said(self):
        self.assertIn("with --free", self.refusal("linearize", TANK, "--hold=h=4"))
        limited = "{inputs: {u: 0}, odes: {x: 'clamp(u, -1, 1) - x'}}"
        self.assertIn("any value of u", self.refusal("lqr", limited, "--hold=x=2", "--free=u"))
        for options, words in [
            (["--hold=hh=1"], "--hold: "),
            (["--hold=h=t"], "needs a finite number"),
            (["--free=h"], "--free: h is a variable"),
            (["--outputs=flw"], 'did you mean "flow"'),
            (["--outputs=t"], "depends on time"),
            (["--sample-time=0"], "must be a positive"),
        ]:
            self.assertIn(words, self.refusal("linearize", TANK, *options, status=2))

    def test_a_design_far_from_the_guess_is_refused(self):
        for name, *more in (["lqr"], ["kalman", "--outputs=h"], ["bode", "--outputs=h"]):
            message = self.refusal(name, TANK, "--inputs=u", "--near=h=4", *more)
            self.assertIn("--hold h=4 and --free u", message)
        self.assertIn("far from the 4", self.linearize(TANK, "--near=h=4")["notes"][0])

    def test_the_law_keeps_a_shaft_turning(self):
        for q in ("theta=0", "theta=10"):
            law = self.lqr(MOTOR, "--hold=w=100", "--free=v", "--q", q)["law"]["v"]
            rows = table(self.command("simulate", MOTOR, "--t-end=60", f"--set=v={law}").stdout)
            self.assert_close(rows["w"][-1], 100, 1e-6)
        self.assert_close(rows["theta"][-1], 6000, 1e-6)

    def test_weights_by_name(self):
        def gain(*options):
            return self.lqr(PENDULUM, "--inputs=u", "--near=a=3", *options)["gain"]

        self.assertEqual(gain("--q=a=10", "--r=u=0.5"), gain("--q=10,1", "--r=0.5"))
        self.assertEqual(gain("--q=0,w=2"), gain("--q=a=0", "--q=w=2"))
        message = self.refusal("lqr", MOTOR, "--inputs=v", "--q=thet=1", status=2)
        self.assertIn('no state "thet"; did you mean "theta"', message)


class SampledTest(AnalysisTest):
    def test_the_discrete_system_and_regulator_are_scipys(self):
        random = np.random.RandomState(1)
        a, b = random.randn(5, 5), random.randn(5, 2)
        model, inputs = linear_model(a, b)
        result = self.lqr(model, inputs, "--sample-time=0.3")
        a, b = held(a, b, 0.3)
        self.assertEqual(result["sample_time"], 0.3)
        self.assert_close(np.hstack([result["a"], result["b"]]), np.hstack([a, b]), 1e-12, 1e-14)
        p = scipy.linalg.solve_discrete_are(a, b, np.eye(5), np.eye(2))
        self.assert_close(
            result["gain"], np.linalg.solve(np.eye(2) + b.T @ p @ b, b.T @ p @ a), 1e-9
        )
        stiff = self.linearize("{odes: {x: -1e9*x, y: x - y}}", "--sample-time=2")
        self.assert_close(stiff["a"][1][1], math.exp(-2))

    def test_a_difference_equation_is_its_own_map(self):
        model = "{inputs: {u: 1}, clock: 0.5, outputs: {y: 3*x + u}, updates: {x: 0.25*x + 2*u}}"
        result = self.linearize(model, "--inputs=u", "--outputs=y")
        self.assertEqual([result[key] for key in "abcd"], [[[0.25]], [[2]], [[3]], [[1]]])
        self.assertEqual((result["states"], result["sample_time"]), (["x"], 0.5))
        self.assert_close(result["equilibrium"]["x"], 8 / 3)
        twice = self.linearize(model, "--inputs=u", "--sample-time=1")
        self.assertEqual([twice["a"], twice["b"]], [[[0.0625]], [[2.5]]])
        self.assertIn(
            "multiple of 0.5", self.refusal("linearize", model, "--sample-time=0.7", status=2)
        )

    def test_sampling_can_upset_a_loop(self):
        model = """
            inputs: {h: 1}
            children: {c: {clock: p, with: {p: h, y: x}, outputs: {u: -3*y}}}
            odes: {x: c.u - x}"""
        for period, stable in [(0.5, True), (1, False)]:
            result = self.linearize(model, f"--set=h={period}")
            self.assert_modes(result, [4 * math.exp(-period) - 3])
            self.assertEqual(result["stable"], stable)

    def test_the_map_foretells_runs_of_any_mix_of_clocks_and_delays(self):
        random = np.random.RandomState(3)
        for _ in range(6):
            fast, slow, offset = (random.choice(x) for x in ([0.1, 0.2], [0.3, 0.4], [0, 0.05]))
            lags = random.choice([0.03, 0.1, 0.25, 0.72], 3)
            model = f"""
                inputs: {{r: 0}}
                children:
                  outer:
                    clock: {{period: {slow}, offset: {offset}}}
                    with: {{e: 'r - delay(x, {lags[0]}, 0)'}}
                    outputs: {{u: 0.3*e + sum}}
                    updates: {{sum: sum + 0.05*e}}
                  inner: {{clock: {fast}, with: {{e: outer.u - v}}, outputs: {{u: 1.5*e}}}}
                odes:
                  v: delay(inner.u, {lags[1]}, 0) - v
                  x: delay(v, {lags[2]}, 0) - x
                  n: 0
                events: [{{every: 0.2, set: {{n: 0.5*n + x, v: v - 0.01*n}}}}]"""
            result = self.linearize(model, "--inputs=r", "--outputs=x,inner.u")
            a, b, c, d, period = (result[key] for key in [*"abcd", "sample_time"])
            _, expected, _ = scipy.signal.dlsim((a, b, c, d, 1), np.ones(16))
            times = ",".join(f"{k * period:.12g}" for k in range(16))
            options = ["--set=r=1", f"--times={times}", "--record=x,inner.u", "--rtol=1e-12"]
            rows = table(self.command("simulate", model, *options).stdout)
            self.assert_close(np.transpose([rows["x"], rows["inner.u"]]), expected, 0, 1e-9)

    def test_the_manuals_drive_with_its_noise_and_quantiser(self):
        result = self.linearize(DRIVE)
        self.assert_close(result["equilibrium"]["motor.w"], 50)
        self.assertTrue(result["stable"])
        self.assertEqual(result["states"][:3], ["motor.i", "motor.w", "control.total"])
        for mode in result["eigenvalues"]:
            self.assertLess(abs(1 + drive_loop(np.log(complex(*mode)) / 0.01j)), 1e-8)

    def test_a_regulator_for_a_delayed_input_holds_the_model(self):
        plant = "{inputs: {u: 0}, odes: {x: 'x + delay(u, 0.25, 0)'}}"
        self.assertIn("`bode`", self.refusal("lqr", plant, "--inputs=u", status=2))
        result = self.lqr(plant, "--inputs=u", "--sample-time=0.1")
        self.assertEqual(len(result["states"]), 4)
        loop = f"""
            children: {{c: {{clock: 0.1, with: {{x: x}}, outputs: {{u: '{result["law"]["u"]}'}}}}}}
            odes: {{x: 'x + delay(c.u, 0.25, 0)'}}"""
        modes = [complex(*each) for each in result["closed_loop_eigenvalues"]]
        self.assert_modes(self.linearize(loop), modes, 1e-9)
        self.assertLess(max(np.abs(modes)), 1)

    def test_a_sampled_controller_that_sets_periodic_doses(self):
        model = """
            inputs: {goal: 3}
            children:
              law:
                clock: 2
                with: {e: goal - c}
                outputs: {dose: 0.1*e + sum}
                updates: {sum: sum + 0.2*e}
            odes: {c: -c}
            events: [{every: 2, set: {c: c + law.dose}}]"""
        kept = math.exp(-2)
        result = self.linearize(model, "--inputs=goal", "--outputs=law.dose")
        self.assertEqual(result["states"], ["c", "law.sum"])
        self.assert_close(list(result["equilibrium"].values()), [3, 3 * (1 - kept)], 1e-9)
        self.assert_close(
            np.block([[np.array(result[key]) for key in row] for row in ("ab", "cd")]),
            [[kept - 0.1, 1, 0.1], [-0.2, 1, 0.2], [-0.1, 1, 0.1]],
            1e-7,
        )
        trimmed = self.linearize(model, "--hold=law.dose=1", "--free=goal")
        self.assert_close(trimmed["input_values"]["goal"], 1 / (1 - kept), 1e-9)
        loop = self.result("bode", model, "--break-at=law.dose", "--omega=0.1,1")
        self.assert_response(
            loop, lambda w: (0.1 + 0.2 / (np.exp(2j * w) - 1)) / (np.exp(2j * w) - kept), 1e-6
        )

    def test_a_sampled_angle_need_not_rest(self):
        model = "{inputs: {u: 0}, clock: 0.1, updates: {w: 0.5*w + u, theta: theta + 0.1*w}}"
        result = self.linearize(model, "--hold=w=4", "--free=u")
        self.assert_close([result["input_values"]["u"], result["drifts"]["theta"]], [2, 4])

    def test_a_continuous_loop_with_a_delay_has_no_matrices_but_a_verdict(self):
        for k, verdict in [(1.5, "is stable"), (1.6, "is not stable")]:
            model = f"{{odes: {{x: '-{k}*delay(x, 1)'}}}}"
            self.assertIn(verdict, self.refusal("linearize", model, status=2))
        message = self.refusal("linearize", model, "--sample-time=0.1", status=2)
        self.assertIn("lies in a continuous loop", message)

    def test_nonlinear_unknowns(self):
        model = "{inputs: {u: 2}, unknowns: [y], equations: [y + y**3 = x], odes: {x: u - 2*y}}"
        result = self.linearize(model, "--inputs=u", "--outputs=y")
        self.assertEqual(result["states"], ["x"])
        self.assert_close(
            [result["equilibrium"]["x"], result["a"][0][0], result["c"][0][0]], [2, -0.5, 0.25]
        )
        trimmed = self.linearize(model, "--hold=y=2", "--free=u")
        self.assert_close([trimmed["equilibrium"]["x"], trimmed["input_values"]["u"]], [10, 4])


class BodeTest(AnalysisTest):
    def margins(self, model, *options):
        result = self.result("bode", model, *options)
        keys = ["gain_margin_db", "gain_margin_omega", "phase_margin_degrees", "phase_margin_omega"]
        return [result[key] for key in keys], result

    def test_the_phase_is_unwrapped_however_few_the_frequencies(self):
        model = "{inputs: {u: 0}, outputs: {y: 'delay(x, 2)'}, odes: {x: v, v: u - 0.01*v - 4*x}}"
        text = self.command("bode", model, "--inputs=u", "--outputs=y", "--omega=0,1,3,5000").stdout
        self.assertTrue(text.startswith("omega,magnitude,phase\n"))
        omega, magnitude, phase = (np.array(each) for each in table(text).values())
        self.assert_close(magnitude, 1 / np.hypot(4 - omega**2, 0.01 * omega))
        self.assert_close(phase, np.degrees(-2 * omega - np.arctan2(0.01 * omega, 4 - omega**2)))
        for odes, expected in [
            ("x: v, v: u", -180),
            ("x: v, v: w, w: u", -270),
            ("x: v, v: u - x", -180),
            ("x: u + x", -180 + math.degrees(math.atan(3))),
        ]:
            model = f"{{inputs: {{u: 0}}, odes: {{{odes}}}}}"
            result = self.result("bode", model, "--inputs=u", "--outputs=x", "--omega=3")
            self.assert_close(result["phase"], [expected])

    def test_a_long_chain_keeps_its_digits(self):
        model, inputs = linear_model(np.eye(30, k=-1) - np.eye(30), np.eye(30, 1))
        result = self.result("bode", model, inputs, "--outputs=x29", "--omega=log:0.1:1000:5")
        self.assert_close(result["omega"], [0.1, 1, 10, 100, 1000])
        self.assert_close(result["magnitude"], np.hypot(1, result["omega"]) ** -30)
        self.assert_close(result["phase"], -30 * np.degrees(np.arctan(result["omega"])))

    def test_any_system_has_the_response_of_its_matrices(self):
        random = np.random.RandomState(4)
        a, b = random.randn(6, 6), random.randn(6, 1)
        model, inputs = linear_model(a, b)
        result = self.result("bode", model, inputs, "--outputs=x2")
        self.assert_response(result, lambda w: np.linalg.solve(1j * w * np.eye(6) - a, b)[2, 0])
        result = self.result("bode", model, inputs, "--outputs=x2", "--sample-time=0.2")
        a, b = held(a, b, 0.2)
        self.assert_response(
            result, lambda w: np.linalg.solve(np.exp(0.2j * w) * np.eye(6) - a, b)[2, 0]
        )
        self.assert_close(result["omega"][-1], 5 * math.pi)

    def test_margins_are_the_same_wherever_the_loop_is_opened(self):
        model = """
            inputs: {k: 4}
            children:
              plant: {with: {u: law.u}, outputs: {y: c}, odes: {a: u - a, b: a - b, c: b - c}}
              law: {with: {y: plant.y, k: k}, outputs: {u: k*(1 - y)}}"""
        crossover = math.sqrt(4 ** (2 / 3) - 1)
        phase = 180 - 3 * math.degrees(math.atan(crossover))
        for path in ("law.u", "plant.y", "plant.u", "law.y"):
            margins, result = self.margins(model, f"--break-at={path}")
            self.assert_close(margins, [20 * math.log10(2), math.sqrt(3), phase, crossover])
            self.assert_response(result, lambda w: 4 / (1 + 1j * w) ** 3)
            self.assertTrue(result["stable"])
        margins, result = self.margins(model, "--break-at=law.u", "--set=k=16")
        self.assert_close(margins[0], -20 * math.log10(2))
        self.assertFalse(result["stable"])
        self.assertIn("no loop passes", self.refusal("bode", model, "--break-at=plant.b"))

    def test_standard_blocks_can_be_opened(self):
        model = """
            children:
              pid: {use: std.pid, with: {u: 1 - plant.y, kp: 2, ki: 1}}
              plant: {use: std.transfer_function, with: {u: pid.y, num: [1], den: [1, 3, 2]}}"""
        for path in ("pid.y", "plant.y"):
            result = self.result("bode", model, f"--break-at={path}")
            self.assert_response(result, lambda w: (2 - 1j / w) / (1j * w + 1) / (1j * w + 2))
            self.assertTrue(result["stable"])

    def test_a_term_that_a_pid_lacks_does_not_make_its_loop_unstable(self):
        def loop(block, gains):
            return f"""
                children:
                  pid: {{use: std.{block}, with: {{u: 1 - plant.x, {gains}}}}}
                  plant: {{with: {{v: pid.y}}, odes: {{x: v - x}}}}"""

        for block, gains, stable in [
            ("pid", "kp: 2, kd: 0.1", True),
            ("pid", "kp: -2", False),
            ("sampled_pid", "period: 0.1, kp: 2", True),
            ("sampled_pid", "period: 0.1, kp: 30", False),
        ]:
            result = self.result("bode", loop(block, gains), "--break-at=pid.y")
            self.assertEqual(result["stable"], stable, gains)
        self.assertTrue(self.linearize(loop("pid", "kp: 2, ki: 1"))["stable"])
        # This loop runs away to the block's open limit, which is no equilibrium.
        wrong_sign = self.linearize(loop("pid", "kp: -2, ki: -1, kd: 0.001"))
        self.assert_close(wrong_sign["equilibrium"]["plant.x"], 1)
        self.assertGreater(wrong_sign["eigenvalues"][0][0], 1)

    def test_a_delay_is_exact_and_decides_stability(self):
        model = "{inputs: {k: 1}, outputs: {u: -k*x}, odes: {x: 'delay(u, 0.5)'}}"
        for k in (1, 3.1, 3.2, 40):
            margins, result = self.margins(model, "--break-at=u", f"--set=k={k}")
            self.assertEqual(result["stable"], k < math.pi)
            if k < 4:
                expected = [20 * math.log10(math.pi / k), math.pi, 90 - math.degrees(k / 2), k]
                self.assert_close(margins, expected, 1e-10)

    def test_a_margin_that_does_not_exist_is_not_invented(self):
        model = "{inputs: {k: 0.5, a: -1}, outputs: {u: -k*x}, odes: {x: u + a*x}}"
        margins, result = self.margins(model, "--break-at=u")
        self.assertEqual(margins, [None] * 4)
        self.assertRegex(" ".join(result["notes"]), "no gain margin.*no phase margin")
        # An unstable plant needs a least gain.
        margins, _ = self.margins(model, "--break-at=u", "--set=a=1", "--set=k=2")
        self.assert_close(margins, [-20 * math.log10(2), 0, 60, math.sqrt(3)])
        for odes in ("x: v, v: u", "x: v, v: u - x"):
            model = f"{{outputs: {{u: -2*x - v}}, odes: {{{odes}}}}}"
            self.assertIsNone(self.margins(model, "--break-at=u")[0][0])

    def test_a_gain_margin_at_an_infinite_frequency(self):
        # L = (0.1 - 0.8 s)/(s + 1)
        model = """
            children:
              plant: {with: {u: law.u}, outputs: {y: 0.9*x - 0.8*u}, odes: {x: u - x}}
              law: {with: {y: plant.y}, outputs: {u: -y}}"""
        margins, _ = self.margins(model, "--break-at=law.u")
        self.assert_close(margins[0], -20 * math.log10(0.8))
        self.assertIsNone(margins[1])
        text = self.command("bode", model, "--break-at=law.u", "--plot=loop.svg").stderr
        self.assertIn("gain margin: 1.938 dB at omega = inf", text)

    def test_the_phase_keeps_its_turns_where_paths_differ_in_their_delays(self):
        model = "{inputs: {u: 0}, odes: {x: u - x}, outputs: {y: '0.5*x + delay(x, 1, 0)'}}"
        result = self.result("bode", model, "--inputs=u", "--outputs=y", "--omega=1e4")
        phase = -1e4 - math.atan(1e4) + np.angle(1 + 0.5 * np.exp(1e4j))
        self.assert_close(result["phase"], [math.degrees(phase)])
        self.assertEqual(result["notes"], [])
        result = self.result("bode", model, "--inputs=u", "--outputs=y", "--omega=1e9")
        self.assertIn("out by whole turns", result["notes"][0])

    def test_a_slow_mode_counts_beside_a_fast_one(self):
        for fast, slow, *more in [(1e9, 1e-5), (1e6, 1e-4, "--sample-time=1e-6")]:
            for sign in (1, 0, -1):
                odes = f"x: u - {fast}*x, y: x - {sign * slow}*y"
                model = f"{{inputs: {{u: 0}}, odes: {{{odes}}}}}"
                self.assertEqual(self.linearize(model, *more)["stable"], sign > 0)
                result = self.result("bode", model, "--inputs=u", "--outputs=y", *more)
                self.assertEqual(result["stable"], sign > 0)

    def test_a_sampled_loop_with_a_delay(self):
        flip = scipy.optimize.brentq(lambda w: drive_loop(w).imag, 20, 60, xtol=1e-13)
        unity = scipy.optimize.brentq(lambda w: abs(drive_loop(w)) - 1, 1, 20, xtol=1e-13)
        expected = [-20 * np.log10(abs(drive_loop(flip))), flip]
        expected += [np.angle(-drive_loop(unity), deg=True), unity]
        for path in ("control.u", "motor.v", "motor.w", "control.measured"):
            margins, result = self.margins(DRIVE, f"--break-at={path}")
            self.assert_close(margins, expected, 1e-9)
            self.assert_response(result, drive_loop, 1e-8)

    def test_a_margin_at_the_nyquist_frequency(self):
        expected = [20 * math.log10(4), 10 * math.pi]
        for model, path, *more in [
            (
                "{children: {c: {clock: 0.1, with: {y: x}, outputs: {u: -5*y}}}, odes: {x: c.u}}",
                "c.u",
            ),
            (
                "{odes: {x: u, u: 0}, outputs: {law: -5*x}, events: [{every: 0.1, set: {u: law}}]}",
                "law",
            ),
            ("{outputs: {u: -5*x}, odes: {x: u}}", "u", "--sample-time=0.1"),
        ]:
            margins, _ = self.margins(model, f"--break-at={path}", *more)
            self.assert_close(margins[:2], expected, 1e-9)

    def test_a_cascade_is_marginal_at_its_gain_margin(self):
        model = """
            inputs: {k: 1}
            children:
              outer: {clock: 0.3, with: {x: x, k: k}, outputs: {u: -k*x}}
              inner: {clock: 0.1, with: {e: outer.u - v}, outputs: {u: 5*e}}
            odes: {v: inner.u, x: v}"""
        margins, _ = self.margins(model, "--break-at=outer.u")
        at_limit = self.linearize(model, f"--set=k={10 ** (margins[0] / 20)}")
        self.assert_close(math.hypot(*at_limit["eigenvalues"][0]), 1, 1e-10)
        margins, result = self.margins(model, "--break-at=inner.u")
        self.assert_close(margins[:2], [20 * math.log10(4), 10 * math.pi])
        self.assertIn("outer.clock stopped", " ".join(result["notes"]))

    def test_the_plot_shows_the_margins(self):
        done = self.command("bode", DRIVE, "--break-at=control.u", "--plot=loop.svg")
        words = "".join(xml.etree.ElementTree.fromstring(self.read("loop.svg")).itertext())
        for line in done.stderr.splitlines()[-2:]:
            self.assertRegex(line, "^(gain|phase) margin: ")
            self.assertIn(line, words)

    def test_bad_requests(self):
        for options, words in [
            ([], "needs one of --inputs"),
            (["--inputs=v,load", "--outputs=w"], "needs one of --inputs"),
            (["--break-at=w", "--outputs=w"], "needs one of --inputs"),
            (["--break-at=rmp"], "--break-at: "),
            (["--break-at=e=2*w"], "the path of a port"),
            (["--break-at=w", "--omega=log:0:1:5"], "--omega needs"),
            (["--break-at=w", "--omega=-1"], "--omega takes"),
        ]:
            self.assertIn(words, self.refusal("bode", MOTOR, *options, status=2))
        self.assertIn("no effect on v", self.refusal("bode", MOTOR, "--inputs=load", "--outputs=v"))

    def test_a_slope_that_is_only_rounding_is_no_effect(self):
        # The water is right above the axle, where its lever is sin(0 + pi).
        wheel = """{inputs: {u: 1}, odes: {m: u - m, angle: w, w: -w - m*sin(angle + pi)},
            initial: {m: 1}}"""
        self.assertIn("no effect on w", self.refusal("bode", wheel, "--inputs=u", "--outputs=w"))
        weak = "{inputs: {u: 0}, odes: {x: 1e-30*sin(u + pi) - x}}"
        response = self.result("bode", weak, "--inputs=u", "--outputs=x", "--omega=0")
        self.assertAlmostEqual(response["magnitude"][0] / 1e-30, 1)


class KalmanTest(AnalysisTest):
    def test_the_gains_are_scipys(self):
        random = np.random.RandomState(5)
        a, b, c = random.randn(4, 4), random.randn(4, 1), np.eye(4)[[0, 2]]
        model, inputs = linear_model(a, b)
        q, r = np.diag([0, 2, 0, 3]), np.diag([0.1, 0.5])
        options = [inputs, "--outputs=x0,x2", "--process-noise=x1=2,x3=3", "--sensor-noise=0.1,0.5"]
        p = scipy.linalg.solve_continuous_are(a.T, c.T, q, r)
        result = self.result("kalman", model, *options)
        self.assert_close(result["gain"], p @ c.T @ np.linalg.inv(r), 1e-9)
        self.assert_close(result["covariance"], p, 1e-9)
        a, _ = held(a, b, 0.1)
        p = scipy.linalg.solve_discrete_are(a.T, c.T, q, r)
        result = self.result("kalman", model, *options, "--sample-time=0.1")
        self.assert_close(result["gain"], a @ p @ c.T @ np.linalg.inv(c @ p @ c.T + r), 1e-9)

    def test_the_observer_follows_a_turning_motor(self):
        self.write("motor.yaml", MOTOR)
        self.write(
            "both.yaml",
            """
            imports: {motor: motor.yaml, observer: observer.yaml}
            children:
              motor: {use: motor, with: {v: 11}}
              observer: {use: observer, with: {v: motor.v, theta: motor.theta}}""",
        )
        for more in ([], ["--sample-time=0.01"]):
            options = ["--hold=w=100", "--free=v", "--outputs=theta", "-o", "observer.yaml"]
            self.command("kalman", MOTOR, *options, *more)
            rows = table(
                self.malkus(
                    "simulate", "both.yaml", "--times=30", "--record=motor.w,observer.w_hat"
                ).stdout
            )
            self.assert_close([rows["motor.w"], rows["observer.w_hat"]], [[11 / 0.102]] * 2, 1e-6)

    def test_the_sine_of_a_turning_angle_has_no_steady_observer(self):
        model = "{inputs: {v: 100}, odes: {w: v - w, theta: w}, outputs: {y: sin(theta)}}"
        self.assertIn("slopes keep changing", self.refusal("kalman", model, "--outputs=y"))
        notes = self.linearize(model, "--outputs=y")["notes"]
        self.assertIn("slopes keep changing", " ".join(notes))

    def test_a_mode_that_no_output_shows_is_named(self):
        message = self.refusal("kalman", DOUBLE_INTEGRATOR, "--outputs=v")
        self.assertRegex(message, "cannot be estimated.*in x, does not decay, and no output shows")
        message = self.refusal("kalman", DOUBLE_INTEGRATOR, "--outputs=x", "--process-noise=x=1")
        self.assertIn("no noise drives it; give it a weight in --process-noise", message)
