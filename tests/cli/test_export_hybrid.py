"""Clocks, noise, unknowns and delays in exported C."""

import math

import numpy as np
import scipy.special
import test_export_c
from harness import table


def sampled(period, **keys):
    return {"clock": period, **keys}


class ClocksTest(test_export_c.ExportedTest):
    def test_the_first_tick_comes_before_the_first_row_and_an_offset_holds_zero(self):
        model = {
            "children": {
                "a": sampled(0.5, outputs={"y": "t + 1"}, updates={"n": "n + 1"}),
                "b": sampled({"period": 0.5, "offset": 0.25}, outputs={"y": "t"}),
            }
        }
        rows = self.rows(model, "--t-end=1", "--dt=0.25", "--record=a.y,a.n,b.y")
        self.assertEqual(list(rows["a.y"]), [1, 1, 1.5, 1.5, 2])
        self.assertEqual(list(rows["a.n"]), [0, 0, 1, 1, 2])
        self.assertEqual(list(rows["b.y"]), [0, 0.25, 0.25, 0.75, 0.75])

    def test_decimal_clocks_tick_together_and_pass_values_within_the_tick(self):
        model = {
            "children": {
                "slow": sampled(0.3, outputs={"y": "u - t"}, **{"with": {"u": "fast.y"}}),
                "fast": sampled(0.1, outputs={"y": "t"}),
            }
        }
        rows = self.rows(model, "--t-end=3000", "--dt=0.3", "--record=slow.y,fast.y")
        self.assertEqual(np.abs(rows["slow.y"]).max(), 0)
        np.testing.assert_array_equal(rows["fast.y"], rows["t"])

    def test_a_fixed_step_is_divided_at_ticks(self):
        model = sampled(0.01, updates={"n": "n + 1"}, odes={"x": "n"})
        n = "(double)(call*5/2)"
        integral = f"0.01*{n}*({n} - 1)/2 + {n}*(sim.elapsed - 0.01*{n})"
        check = f"__builtin_fabs({integral} - sim.state[MODEL_STATE_x])"
        status, count, _ = self.stepped(model, 4000, 0.025, f"{check} < 1e-6")
        self.assertEqual((status, count), ("no fault", 4000))
        status, count, _ = self.stepped(model, 100000, 0.01, "sim.state[MODEL_STATE_n] == call")
        self.assertEqual((status, count), ("no fault", 100000))

    def test_events_fire_before_a_tick_and_again_after_it(self):
        model = {
            "odes": {"x": 0, "seen": 0},
            "events": [
                {"every": 0.3, "set": {"x": "x + 1"}},
                {"when": "c.y > 1.5", "set": {"seen": "t"}},
            ],
            "children": {"c": sampled(0.1, outputs={"y": "u"}, **{"with": {"u": "x"}})},
        }
        rows = self.assert_as_on_server(model, "--t-end=0.9", "--dt=0.3", "--record=c.y,seen")
        self.assertEqual(list(rows["c.y"]), [0, 1, 2, 3])
        self.assertAlmostEqual(rows["seen"][-1], 0.6, delta=1e-12)

    def test_copies_have_clocks_of_their_own(self):
        child = sampled("0.1*(index + 1)", replicate=3, updates={"n": "n + 1"})
        rows = self.rows({"children": {"c": child}}, "--t-end=0.6", "--dt=0.6")
        self.assertEqual([rows[f"c.n[{i}]"][-1] for i in range(3)], [6, 3, 2])

    def test_a_loop_within_a_tick_is_solved(self):
        model = sampled(0.5, outputs={"y": "t + 1 - y**3"}, odes={"x": "y"})
        rows = self.assert_as_on_server(model, "--t-end=3", "--dt=0.5")
        np.testing.assert_allclose(rows["y"] + rows["y"] ** 3, rows["t"] + 1, rtol=1e-12)

    def test_draws_are_the_servers_bit_for_bit(self):
        noise = sampled(0.1, replicate=2, outputs={"u": "random_uniform()", "n": "random_normal()"})
        model = {
            "odes": {"x": 0, "y": "noise.n[0]"},
            "events": [{"every": 0.25, "set": {"x": "random_uniform()"}}],
            "children": {"noise": noise},
        }
        options = ["--t-end=5", "--dt=0.1", "--record=x,y,noise.u,noise.n"]
        firsts = set()
        for seed in (0, 7, 2**64 - 1):
            got = self.assert_as_on_server(model, *options, f"--seed={seed}", within=1e-9)
            run = self.malkus("simulate", "model.json", self.server, *options, f"--seed={seed}")
            for name in ("x", "noise.u[0]", "noise.u[1]"):
                np.testing.assert_array_equal(got[name], table(run.stdout)[name])
            firsts.add(got["noise.u[0]"][0])
        self.assertEqual(len(firsts), 3)

    def test_the_draws_of_one_run_of_a_sweep(self):
        model = sampled(1, inputs={"k": 1}, outputs={"u": "k*random_uniform()"})
        folder = self.export(model, "--t-end=2", "--seed=5")
        source = folder / "model.c"
        source.write_text(source.read_text().replace(".sweep_run = 0.0", ".sweep_run = 2"))
        options = ["--t-end=2", "--seed=5", "--vary=k=3,2,1", self.server]
        last_run = self.malkus("sweep", "model.json", *options).stdout.splitlines()[-1]
        self.assertIn(self.build_and_run(folder).stdout.split(",")[-1].strip(), last_run)


class UnknownsTest(test_export_c.ExportedTest):
    def test_a_model_of_equations_alone(self):
        model = {"unknowns": ["w"], "equations": ["w*exp(w) = t"]}
        rows = self.rows(model, "--t-end=50", "--dt=0.5")
        np.testing.assert_allclose(rows["w"], scipy.special.lambertw(rows["t"]).real, atol=1e-12)

    def test_the_guess_chooses_the_root_and_none_is_searched_from(self):
        for guess, sign in ((-1, -1), (3, 1)):
            model = {"unknowns": {"z": guess}, "equations": ["z**2 = 4 + t"], "odes": {"x": "z"}}
            rows = self.rows(model, "--t-end=5", "--dt=5")
            self.assertAlmostEqual(rows["x"][-1], sign * 38 / 3, delta=1e-7)
        self.assert_as_on_server({**model, "unknowns": ["z"]}, "--t-end=5")

    def test_a_fold_ends_the_run(self):
        model = {"unknowns": {"z": -1}, "equations": ["z**3 - z = t"]}
        for more in ({}, {"odes": {"x": "z"}}):
            t, message = self.failure({**model, **more}, "--t-end=10")
            self.assertAlmostEqual(t, 2 / math.sqrt(27), delta=1e-6)
            self.assertRegex(message, "no solution.*see z")
        t, message = self.failure({"unknowns": ["z"], "equations": ["z**2 = -1 - t"]}, "--t-end=1")
        self.assertEqual(t, 0)
        self.assertIn("no solution", message)

    def test_switches_within_a_loop(self):
        tables = {
            "f": {"x": [-1, 0, 2], "y": [-3, 0, 1]},
            "g": {"x": [-2, 2], "y": [-2, 0, 2], "z": [[0, 1, 3], [1, 4, 5]]},
        }
        for equation in (
            "z = clamp(50*(2*sin(t) - z), -1, 1)",
            "z = clamp(50*(if(mod(t, 2) < 1, 3, -3) - z), -1, 1)",
            "z + 0.5*abs(z) = sin(3*t) - x",
            "z + f(z) = 5*sin(t)",
            "z + g(z, sin(t)) = 3*cos(t)",
            "1e-9*(exp(z/0.03) - 1) + z = if(t < 2, -5, 20)",
        ):
            with self.subTest(equation):
                model = {"tables": tables, "unknowns": ["z"], "equations": [equation]}
                self.assert_as_on_server({**model, "odes": {"x": "z"}}, "--t-end=7", "--dt=0.07")

    def test_singular_points_are_passed(self):
        model = {
            "unknowns": ["flow"],
            "equations": ["flow*abs(flow) = sin(t)"],
            "odes": {"x": "flow"},
        }
        rows = self.rows(model, f"--t-end={3 * math.pi}", "--dt=0.1")
        self.assertAlmostEqual(rows["x"][-1], scipy.special.beta(0.75, 0.5), delta=1e-6)

    def test_a_brief_pulse_in_an_equation(self):
        model = {
            "unknowns": ["z"],
            "equations": ["sinh(z) = exp(-((t - 5)/1e-3)**2)"],
            "odes": {"x": "1e3*sinh(z)"},
        }
        rows = self.rows(model, "--t-end=100", "--dt=100")
        self.assertAlmostEqual(rows["x"][-1], math.sqrt(math.pi), delta=1e-6)

    def test_a_large_solve_and_the_headings_of_a_matrix(self):
        a = np.diag([2.0, 3, 4, 5, 6]) + np.roll(np.eye(5), 1, axis=0) * 7
        model = {
            "inputs": {"A": a.tolist()},
            "outputs": {"B": "[[t, 1], [2, 3]]"},
            "odes": {"x": "solve(A, [1, 2, 3, 4, 5]*t)"},
            "initial": {"x": [0] * 5},
        }
        folder = self.export(model, "--t-end=2", "--dt=2")
        header, _, last = self.build_and_run(folder).stdout.splitlines()
        self.assertTrue(header.endswith(',x[4],"B[0,0]","B[0,1]","B[1,0]","B[1,1]"'))
        got = [float(each) for each in last.split(",")]
        np.testing.assert_allclose(got[1:6], 2 * np.linalg.solve(a, np.arange(1, 6)), rtol=1e-8)

    def test_too_many_unknowns_or_delays_are_refused_by_name(self):
        for keys, count in (
            ("unknowns: [z], equations: [z = cos(z) + t]", 101),
            ("outputs: {z: 'delay(t*index, 1)'}", 1001),
        ):
            self.write("many.yaml", f"children: {{c: {{replicate: {count}, {keys}}}}}")
            run = self.malkus(
                "export", "many.yaml", "--to=c", "-o", "c", "--t-end=1", self.server, status=2
            )
            self.assertRegex(run.stderr, rf"at most {count - 1} .* c\.z makes more")


class DelaysTest(test_export_c.ExportedTest):
    def test_the_method_of_steps(self):
        model = {"odes": {"x": "-delay(x, 1)"}, "initial": {"x": 1}}
        rows = self.rows(model, "--t-end=10", "--dt=1")
        exact = [
            sum((-1) ** k * (t - k + 1) ** k / math.factorial(k) for k in range(t + 1))
            for t in range(11)
        ]
        np.testing.assert_allclose(rows["x"], exact, atol=1e-8)

    def test_a_signal_that_no_variable_follows(self):
        signals = {
            "sin(40*t)": lambda u: np.sin(40 * u),
            "abs(t - 1)": lambda u: abs(u - 1),
            "t**7": lambda u: u**7,
            "floor(4*t)": lambda u: np.floor(4 * u),
        }
        model = {"outputs": {f"y{i}": f"delay({each}, 0.75)" for i, each in enumerate(signals)}}
        rows = self.rows(model, "--t-end=3", "--dt=0.03125")
        for i, exact in enumerate(signals.values()):
            expected = exact(np.maximum(rows["t"] - 0.75, 0))
            np.testing.assert_allclose(rows[f"y{i}"], expected, atol=1e-8, rtol=1e-8)

    def test_a_brief_smooth_pulse_arrives(self):
        model = {"odes": {"x": "delay(1e3*exp(-((t - 2)/1e-3)**2), 30)"}}
        rows = self.rows(model, "--t-end=100", "--dt=100")
        self.assertAlmostEqual(rows["x"][-1], math.sqrt(math.pi), delta=1e-6)

    def test_a_lag_shorter_than_a_step(self):
        for lag in (1e-2, 1e-7, 0):
            model = {"inputs": {"lag": lag}, "odes": {"x": "-delay(x, lag)"}, "initial": {"x": 1}}
            rows = self.rows(model, "--t-end=10", "--dt=1")
            decay = scipy.special.lambertw(-lag).real / lag if lag else -1
            self.assertAlmostEqual(math.log(rows["x"][-1] / rows["x"][-2]), decay, delta=1e-7)

    def test_a_lag_that_varies_brings_jumps_in_both_directions(self):
        # It looks back to 2 sin(t), which is above 1 for a third of each period.
        model = {"odes": {"x": "delay(t > 1, t - 2*sin(t)*(t > 6), 0)"}}
        rows = self.rows(model, f"--t-end={6 * math.pi}", "--dt=1")
        self.assertAlmostEqual(rows["x"][-1], 4 * math.pi / 3, delta=1e-9)

    def test_lags_of_the_state_and_delays_in_equations_and_events(self):
        for model in (
            {"odes": {"x": "-delay(x, 1 + 0.5*sin(x))"}, "initial": {"x": 1}},
            {"odes": {"x": "-delay(x, 1 + sin(t))"}, "initial": {"x": 1}},
            {"odes": {"x": "-delay(x, 2, cos(3*t)) + delay(delay(x, 0.3), 0.4)"}},
            {"odes": {"x": "-sign(delay(x, 0.7))"}, "initial": {"x": 1}},
            {"outputs": {"y": "0.5*delay(y, 0.3, 0) + sin(t)"}, "odes": {"x": "y"}},
            {"unknowns": ["z"], "equations": ["z + z**3 = 2 - delay(z, 0.55, 0)"]},
            {"odes": {"x": 1}, "events": [{"when": "delay(x, 0.5) > 1.1", "set": {"x": 0}}]},
            {"odes": {"x": "-delay(x, [1, 0.5])"}, "initial": {"x": [1, 2]}},
        ):
            with self.subTest(model):
                self.assert_as_on_server(model, "--t-end=9.7", "--dt=0.097", "--rtol=1e-10")

    def test_a_value_arrives_before_the_tick_that_reads_it(self):
        model = {
            "children": {
                "a": sampled(0.1, updates={"n": "n + 1"}),
                "b": sampled(0.1, outputs={"y": "u"}, **{"with": {"u": "delay(a.n, 0.3, -1)"}}),
            }
        }
        rows = self.rows(model, "--t-end=500", "--dt=0.1", "--record=b.y")
        np.testing.assert_array_equal(rows["b.y"], np.maximum(np.arange(5001) - 3, -1))

    def test_start_values_that_read_each_other(self):
        outputs = {"a": "start(cos(t) + x)", "b": "start(2*a)", "c": "3*start(c) + 4 + t"}
        rows = self.rows({"outputs": outputs, "odes": {"x": 1}, "initial": {"x": 2}}, "--t-end=1")
        np.testing.assert_allclose([rows[name][-1] for name in "abc"], [3, 6, -1], rtol=1e-12)

    def test_fixed_steps(self):
        model = {"odes": {"x": "-delay(x, 1)"}, "initial": {"x": 1}}
        at_three = "call == 100 && __builtin_fabs(sim.state[0] + 1.0/6) < 1e-9"
        self.assertEqual(self.stepped(model, 50000, 0.03, at_three)[:2], ("no fault", 1))

    def test_an_input_that_the_caller_moves_is_delayed(self):
        model = {"inputs": {"u": 0}, "odes": {"x": "delay(u, 0.25)"}}
        # u is k from t = k/10 on.
        integral = "(call < 3 ? 0 : 0.05*(call - 3)*(call - 3))"
        check = f"(sim.parameters.u = call, __builtin_fabs({integral} - sim.state[0]) < 1e-9)"
        self.assertEqual(self.stepped(model, 200, 0.1, check)[:2], ("no fault", 200))

    def test_the_history_needs_few_pieces_where_steps_are_short(self):
        odes = {f"x{i + 1}": f"delay(x{i}, 0.25, 0)" for i in range(7)}
        model = {"odes": {"x0": 1, **odes}}
        rows = self.rows(model, "--t-end=3.75", "--rtol=1e-12", flags=["-DMODEL_HISTORY=2000"])
        self.assertAlmostEqual(rows["x7"][-1], 2**8 / math.factorial(8), delta=1e-12)

    def test_a_history_that_is_too_short_and_a_negative_lag_end_the_run(self):
        folder = self.export({"outputs": {"y": "delay(sin(50*t), 5)"}}, "--t-end=10")
        run = self.build_and_run(folder, "-DMODEL_HISTORY=20")
        self.assertRegex(run.stderr, "at t = 5.*MODEL_HISTORY; see delay in y")
        self.assertEqual(self.build_and_run(folder).returncode, 0)
        t, message = self.failure({"outputs": {"y": "delay(sin(t), 2 - t)"}}, "--t-end=3")
        self.assertAlmostEqual(t, 2, delta=0.01)
        self.assertIn("a delay is negative", message)


class BlocksTest(test_export_c.ExportedTest):
    def test_a_plain_model_has_none_of_this_code(self):
        text = "".join(each.read_text() for each in self.export("bouncing_ball").iterdir())
        self.assertNotRegex(text, "//@|extras|newton|piece|clock|random")

    def test_the_standard_blocks(self):
        u = "2*sin(t)"
        tick = {"period": 0.1}
        lag = {"u": u, "num": [1, 2], "den": [1, 0.5, 0.25]}
        space = {"u": f"[{u}]", "A": [[0, 1], [-0.5, -0.5]], "B": [[0], [1]], "C": [[1, 0]]}
        space["D"] = [[0]]
        blocks = {
            "step": {"at": 1.05},
            "transfer_function": lag,
            "state_space": space,
            "pid": {"u": u, "ki": 1, "kd": 0.1},
            "relay": {"u": u, "on_at": 1, "off_at": -1},
            "low_pass": {"u": u, "tau": 0.5},
            "dead_zone": {"u": u, "width": 1},
            "quantizer": {"u": u, "step": 0.3},
            "pulse": {"period": 1.3},
            "chirp": {"f1": 2, "duration": 5},
            "prbs": tick,
            "white_noise": tick,
            "sample_hold": {"u": u, **tick},
            "unit_delay": {"u": u, **tick},
            "sampled_transfer_function": lag | tick,
            "sampled_state_space": space | tick,
            "sampled_pid": {"u": u, "ki": 1, "kd": 0.1, "low": -1, "high": 1, **tick},
            "integrator": {"u": u, "low": 0.5, "high": 3},
        }
        for name, inputs in blocks.items():
            with self.subTest(name):
                model = {"children": {"b": {"use": f"std.{name}", "with": inputs}}}
                self.assert_as_on_server(model, "--t-end=9.7", "--dt=0.097", "--record=b.y")
