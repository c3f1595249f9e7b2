"""Predictive controllers give the moves that mathematics does, on the server and in C."""

import ctypes
import json
import re
import subprocess

import grpc
import jsonschema
import numpy as np
import scipy.integrate
import scipy.linalg
import scipy.optimize
import yaml
from harness import PATIENCE, ROOT, CommandLineTest, table
from numpy.testing import assert_allclose, assert_array_equal
from stepping import LiveRun
from test_export_component import STRICT, Device

SWING_UP = (ROOT / "examples/control/swing_up.yaml").read_text()
INTEGRATOR = {"odes": {"x": "u"}}
MASS = {"odes": {"x": "v", "v": "u"}}


def loop(model, start, clock=0.1, given=None, whole=None, plant=None, **mpc):
    """Return a plant under a controller that predicts with the same model."""
    mpc = {"model": "model", "horizon": 10, "move": ["u"], **mpc}
    feeds = {x: f"plant.{x}" for x in start} | (given or {})
    moves = {u: f"control.{u}" for u in mpc["move"]}
    return {
        "submodels": {"model": model},
        "children": {
            "plant": {**(plant or {"use": "model"}), "with": moves, "initial": start},
            "control": {"clock": clock, "mpc": mpc, "with": feeds},
        },
        **(whole or {}),
    }


def sampled(a, b, period):
    n, m = np.shape(b)
    whole = scipy.linalg.expm(
        period * np.block([[np.array(a), np.array(b)], [np.zeros((m, n + m))]])
    )
    return whole[:n, :n], whole[:n, n:]


def responses(a, b, start, horizon):
    """Return the stacked states of x' = a x + b u, as free + forced @ moves."""
    n, m = b.shape
    free, forced = [a @ start], [np.hstack([b, np.zeros((n, m * (horizon - 1)))])]
    for k in range(1, horizon):
        free.append(a @ free[-1])
        forced.append(a @ forced[-1])
        forced[-1][:, k * m : (k + 1) * m] = b
    return np.concatenate(free), np.vstack(forced)


class ControllerTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.address = self.serve()[1]

    def on(self, command, model, *options, status=0):
        text = model if isinstance(model, str) else json.dumps(model)
        arguments = [command, "-", "--server", self.address, *options]
        return self.malkus(*arguments, stdin=text, status=status)

    def rows(self, model, *options, record="plant.x,control.u", unconverged=0):
        done = self.on("simulate", model, "--stats", f"--record={record}", *options)
        *self.warnings, statistics = done.stderr.splitlines()
        self.ticks = json.loads(statistics)["controllers"]["control"]
        if unconverged is not None:
            self.assertEqual(self.ticks["unconverged"], unconverged, done.stderr)
        return table(done.stdout)

    def first_move(self, model, record="control.u"):
        rows = self.rows(model, "--t-end=0.01", "--dt=0.01", record=record)
        return [column[0] for name, column in rows.items() if name != "t"]


class OptimumTest(ControllerTest):
    def test_an_unstable_linear_model_gets_the_gain_of_riccatis_recursion(self):
        model = {"odes": {"x": "v", "v": "20*x + u"}}
        costs = {"cost": "x**2 + 0.1*v**2 + 0.01*u**2", "final_cost": "3*v**2"}
        rows = self.rows(
            loop(model, {"x": 1, "v": -2}, horizon=50, **costs),
            "--t-end=3",
            "--dt=0.1",
            record="plant.x,plant.v,control.u",
        )
        a, b = sampled([[0, 1], [20, 0]], [[0], [1]], 0.1)
        value = np.diag([0.0, 3])
        for _ in range(50):
            value = value + np.diag([1, 0.1])
            gain = np.linalg.solve(0.01 + b.T @ value @ b, b.T @ value @ a)
            value = a.T @ value @ (a - b @ gain)
        expected = -gain[0] @ [rows["plant.x"], rows["plant.v"]]
        assert_allclose(rows["control.u"], expected, rtol=1e-4)
        self.assertEqual(self.ticks["ticks"], 31)

    def test_random_bounded_problems_in_arrays_agree_with_least_squares(self):
        random = np.random.default_rng(5)
        for _ in range(6):
            a, b, start = (random.normal(size=each) for each in ((3, 3), (3, 2), 3))
            model = {
                "odes": {"x": f"{a.tolist()} @ x + {b.tolist()} @ u"},
                "initial": {"x": [0] * 3},
            }
            bounds = [[-0.4, 0.9], [-1.5, 0.3]]
            keys = {"move": {"u": bounds}, "cost": "sum(x**2) + 0.04*sum(u**2)"}
            free, forced = responses(*sampled(a, b, 0.1), start, 10)
            best = scipy.optimize.lsq_linear(
                np.vstack([forced, 0.2 * np.eye(20)]),
                np.concatenate([-free, np.zeros(20)]),
                np.tile(np.transpose(bounds), 10),
                method="bvls",
                tol=1e-14,
            )
            moves = self.first_move(loop(model, {"x": start.tolist()}, **keys))
            assert_allclose(moves, best.x[:2], atol=2e-5)

    def test_random_conditions_are_held_or_broken_least(self):
        random, kinds = np.random.default_rng(1), set()
        for _ in range(10):
            a, b, start = (random.normal(size=each) for each in ((3, 3), (3, 2), 3))
            model = {"odes": {"x": f"{a.tolist()} @ x + {b.tolist()} @ u"}, "inputs": {"u": [0, 0]}}
            keys = {"move": {"u": [-2, 2]}, "cost": "sum((x - 2)**2) + 0.04*sum(u**2)"}
            whole = loop(
                model | {"initial": {"x": [0] * 3}},
                {"x": start.tolist()},
                keep="x[0] + x[1] < 0.3",
                **keys,
            )
            moves = self.first_move(whole)
            free, forced = responses(*sampled(a, b, 0.1), start, 10)
            rows, room = forced[::3] + forced[1::3], 0.3 - free[::3] - free[1::3]
            least = scipy.optimize.linprog(
                [0] * 20 + [1] * 10,
                np.hstack([rows, -np.eye(10)]),
                room,
                bounds=[(-2, 2)] * 20 + [(0, None)] * 10,
            )
            kinds.add(is_infeasible := bool(least.fun > 0))
            self.assertEqual(self.ticks["infeasible"], is_infeasible)
            if is_infeasible:
                assert_allclose(moves, least.x[:2], atol=1e-3)
                continue
            # Its dual is a problem of least squares with no negative multiplier.
            hessian, slope = forced.T @ forced + 0.04 * np.eye(20), forced.T @ (free - 2)
            normals = np.vstack([rows, np.eye(20), -np.eye(20)])
            root = np.linalg.inv(np.linalg.cholesky(hessian))
            unbound = -np.linalg.solve(hessian, slope)
            stacked = np.vstack([-root @ normals.T, normals @ unbound - np.append(room, [2] * 40)])
            miss = stacked @ scipy.optimize.nnls(stacked, np.eye(21)[20])[0] - np.eye(21)[20]
            assert_allclose(moves, (unbound - root.T @ miss[:20] / miss[20])[:2], atol=1e-4)
        self.assertEqual(kinds, {False, True})

    def test_a_nonlinear_model_with_a_condition_agrees_with_scipy(self):
        model = {"odes": {"x": "v", "v": "(1 - x**2)*v - x + u"}}
        keys = {"move": {"u": [-3, 3]}, "cost": "x**2 + v**2 + u**2", "keep": ["v > -0.25"]}

        def states(moves):
            ends = [np.array([1.0, 0])]
            for u in moves:
                rates = lambda y, _, u=u: [y[1], (1 - y[0] ** 2) * y[1] - y[0] + u]  # noqa: E731
                ends.append(scipy.integrate.odeint(rates, ends[-1], [0, 0.4], rtol=1e-12)[1])
            return np.array(ends[1:])

        best = scipy.optimize.minimize(
            lambda u: np.sum(states(u) ** 2) + u @ u,
            np.zeros(6),
            bounds=[(-3, 3)] * 6,
            constraints={"type": "ineq", "fun": lambda u: states(u)[:, 1] + 0.25},
            options={"ftol": 1e-12, "eps": 1e-6},
        )
        moves = self.first_move(loop(model, {"x": 1, "v": 0}, clock=0.4, horizon=6, **keys))
        assert_allclose(moves, best.x[:1], atol=1e-4)

    def test_a_condition_is_held_whatever_the_units(self):
        for length, price in ((1, 1), (1e-4, 1e6), (1e5, 1e-6)):
            keys = {
                "move": {"u": [-2 * length, 2 * length]},
                "cost": f"{price}*((x/{length} - 3)**2 + 0.01*(u/{length})**2)",
                "keep": [f"v <= {0.5 * length}", f"{2 * length} > x"],
            }
            model = loop(MASS, {"x": 0, "v": 0}, horizon=20, **keys)
            rows = self.rows(model, "--t-end=8", "--dt=0.1", record="plant.x,plant.v")
            self.assertAlmostEqual(rows["plant.v"].max() / length, 0.5, delta=1e-5)
            self.assertAlmostEqual(rows["plant.x"].max() / length, 2, delta=1e-5)
            self.assertAlmostEqual(rows["plant.x"][-1] / length, 2, delta=1e-3)
            self.assertEqual(self.warnings, [])

    def test_a_condition_that_cannot_be_held_is_broken_as_little_as_possible(self):
        keys = {"move": {"u": [-1, 1]}, "cost": "100*(x - 5)**2 + u**2", "keep": "x < 1"}
        rows = self.rows(loop(INTEGRATOR, {"x": 2.05}, **keys), "--t-end=2", "--dt=0.1")
        assert_allclose(rows["plant.x"], np.maximum(2.05 - rows["t"], 1), atol=1e-5)
        self.assertEqual(self.ticks["infeasible"], 10)
        self.assertIn("no plan that holds `keep` at 10 of 21 ticks", self.warnings[0])

    def test_a_cost_with_kinks_agrees_with_a_linear_programme(self):
        keys = {"move": {"u": [-1, 1]}, "cost": "abs(x) + abs(u)/r", "final_cost": "-3*min(v, 0)"}
        a, b = sampled([[0, 1], [0, 0]], [[0], [1]], 0.5)
        for start in ([0.3, -0.4], [0.05, 0], [-0.2, 0.5]):
            free, forced = responses(a, b, start, 10)
            rows = np.vstack([forced[::2], np.eye(10), -forced[-1]])
            offsets = np.concatenate([free[::2], np.zeros(10), -free[-1:]])
            best = scipy.optimize.linprog(
                [0] * 10 + [1] * 10 + [1 / 7] * 10 + [3],
                np.vstack([np.hstack([rows, -np.eye(21)]), np.hstack([-rows, -np.eye(21)])[:20]]),
                np.concatenate([-offsets, offsets[:20]]),
                bounds=[(-1, 1)] * 10 + [(0, None)] * 21,
            )
            model = loop(MASS, dict(zip("xv", start)), clock=0.5, given={"r": 7}, **keys)
            assert_allclose(self.first_move(model), best.x[:1], atol=1e-5)

    def test_a_model_that_runs_away_within_the_horizon_is_held(self):
        for rate, horizon in (("5*x + u", 100), ("x**3 + u", 20)):
            keys = {"horizon": horizon, "move": {"u": [-7, 7]}, "cost": "x**2 + u**2"}
            rows = self.rows(loop({"odes": {"x": rate}}, {"x": 1}, clock=0.2, **keys), "--t-end=8")
            self.assertLess(abs(rows["plant.x"][-1]), 1e-3)

    def test_a_move_with_no_slope_at_its_first_guess_is_still_made(self):
        for rate, low in (("u*abs(u)", -1), ("u**3", -1), ("max(u - 0.2, 0) - 0.1*x", 0)):
            keys = {"move": {"u": [low, 1]}, "cost": "(x - 2)**2 + 0.01*u**2"}
            model = loop({"odes": {"x": rate}}, {"x": 0}, **keys)
            rows = self.rows(model, "--t-end=5", unconverged=None)
            self.assertAlmostEqual(rows["plant.x"][-1], 2, delta=0.02)

    def test_and_joins_two_conditions(self):
        for goal in (-1, 1):
            keys = {"move": {"u": [-1, 1]}, "cost": f"(x - 5*{goal})**2 + u**2"}
            model = loop(INTEGRATOR, {"x": 0}, keep=["-1 < x and x < 1"], **keys)
            self.assertAlmostEqual(self.rows(model, "--t-end=3")["plant.x"][-1], goal, delta=1e-3)

    def test_a_cart_goes_round_an_obstacle_straight_ahead(self):
        cart = {"odes": {"x": "u*cos(heading)", "y": "u*sin(heading)", "heading": "w"}}
        keys = {
            "move": {"u": [0, 1], "w": [-1.5, 1.5]},
            "cost": "(x - 4)**2 + y**2 + 0.05*(u**2 + w**2)",
            "keep": ["(x - 2)**2 + y**2 > 0.25"],
        }
        model = loop(cart, dict.fromkeys(cart["odes"], 0), horizon=40, **keys)
        rows = self.rows(model, "--t-end=8", "--dt=0.1", record="plant.x,plant.y")
        self.assertAlmostEqual(
            np.hypot(rows["plant.x"] - 2, rows["plant.y"]).min(), 0.5, delta=1e-5
        )
        self.assertAlmostEqual(rows["plant.x"][-1], 4, delta=1e-3)

    def test_a_stiff_model_takes_the_steps_that_it_needs(self):
        model = {"odes": {"x": "y", "y": "1000*(u - y)"}}
        keys = {"cost": "x**2 + 0.04*u**2"}
        free, forced = responses(*sampled([[0, 1], [0, -1000]], [[0], [1000]], 0.1), [1, 0], 10)
        best = np.linalg.lstsq(
            np.vstack([forced[::2], 0.2 * np.eye(10)]), np.append(-free[::2], [0] * 10), rcond=None
        )[0]
        assert_allclose(self.first_move(loop(model, {"x": 1, "y": 0}, **keys)), best[0], rtol=1e-5)
        self.rows(loop(model, {"x": 1, "y": 0}, steps=30, **keys), "--t-end=0.1", unconverged=2)

    def test_a_model_in_discrete_time(self):
        model = {"clock": 0.1, "updates": {"x": "2*x + u"}}
        whole = loop(model, {"x": 1}, horizon=40, cost="x**2 + u**2")
        value = scipy.linalg.solve_discrete_are(2, 1, 1, 1)[0, 0]
        rows = self.rows(whole, "--t-end=1", "--dt=0.1")
        assert_allclose(rows["control.u"], -2 * value / (1 + value) * rows["plant.x"], rtol=1e-8)

    def test_time_and_parameters_are_foreseen_but_inputs_are_held(self):
        keys = {"horizon": 1, "cost": "(x - goal)**2"}
        by_parameter = loop(INTEGRATOR, {"x": 0}, whole={"parameters": {"goal": 0}}, **keys)
        rows = self.rows(by_parameter, "--set=goal=sin(t)", "--t-end=1", "--dt=0.1")
        assert_allclose(rows["plant.x"], np.sin(rows["t"]), atol=1e-9)
        by_input = loop(INTEGRATOR, {"x": 0}, given={"goal": "sin(t)"}, **keys)
        rows = self.rows(by_input, "--t-end=1", "--dt=0.1")
        assert_allclose(rows["plant.x"][1:], np.sin(rows["t"][:-1]), atol=1e-9)

    def test_a_model_with_children_tables_defaults_and_outputs(self):
        tank = {"inputs": {"inflow": None}, "odes": {"level": "inflow - drain(level)"}}
        model = {
            "parameters": {"half": 0.5},
            "tables": {"drain": {"x": [0, 1, 9], "y": [0, 2, 6]}},
            "inputs": {"u": 0, "gain": "4*half", "extra": 0},
            "children": {"tank": tank | {"with": {"inflow": "gain*u + extra"}}},
            "outputs": {"depth": "10*tank.level"},
        }
        whole = loop({}, {"tank.level": 3}, horizon=1, cost="(depth - 30)**2 + (tank.level - 3)**2")
        whole = {"imports": {"model": model}, "children": whole["children"]}
        whole["children"]["control"]["with"] = {"tank.level": "plant.depth/10"}
        for options, move in (([], 1.5), (["--set=control.extra=1", "--set=control.gain=4"], 0.5)):
            rows = self.rows(whole, "--t-end=0.01", *options, record="control.u")
            self.assertAlmostEqual(rows["control.u"][0], move, delta=1e-7)

    def test_the_pole_swings_up_from_hanging_exactly(self):
        for most in (5, 10, 25):
            rows = self.rows(
                SWING_UP, f"--set=most_force={most}", record="plant.x,plant.angle,control.force"
            )
            self.assertLessEqual(np.abs(rows["control.force"]).max(), most)
            self.assertGreater(np.cos(rows["plant.angle"][rows["t"] > 6]).min(), 0.9999)
            self.assertLess(abs(rows["plant.x"][-1]), 0.05)


class LoopTest(ControllerTest):
    def test_ticks_that_do_not_converge_are_counted_and_keep_their_bounds(self):
        model = yaml.safe_load(SWING_UP)
        model["children"]["control"]["mpc"]["iterations"] = 2
        rows = self.rows(model, record="plant.angle,control.force", unconverged=None)
        count = self.ticks["unconverged"]
        self.assertTrue(0 < count < 161)
        self.assertLessEqual(self.ticks["iterations"], 2 * 161)
        self.assertIn(f"control did not converge at {count} of 161 ticks", self.warnings[0])
        self.assertLessEqual(np.abs(rows["control.force"]).max(), 10)
        self.assertGreater(np.cos(rows["plant.angle"][-1]), 0.999)
        swept = self.on("sweep", model, "--vary=plant.g=9.81,9.81")
        self.assertIn(f"did not converge at {2 * count} of 322 ticks", swept.stderr)

    def test_a_cost_that_is_never_defined_is_reported(self):
        model = loop(INTEGRATOR, {"x": 0}, move={"u": [1, 2]}, cost="log(-u)")
        rows = self.rows(model, "--t-end=1", unconverged=11)
        assert_array_equal(rows["control.u"], 1)
        self.assertIn("not finite at 11 of 11 ticks", self.warnings[1])

    def test_bounds_may_follow_the_last_move(self):
        model = loop(
            INTEGRATOR, {"x": 0}, move={"u": ["last - 0.1", "last + 0.1"]}, cost="(x - 9)**2"
        )
        model["children"]["control"]["updates"] = {"last": "u"}
        rows = self.rows(model, "--t-end=1", "--dt=0.1")
        assert_allclose(rows["control.u"], 0.1 + rows["t"], atol=1e-12)
        model["children"]["control"]["mpc"]["move"] = {"u": ["t", 0.45]}
        failed = self.on("simulate", model, "--t-end=1", status=1)
        self.assertIn("t = 0.5: a lower bound of control is above the upper", failed.stderr)

    def test_values_pass_through_controllers_within_a_tick(self):
        def follower(goal, clock):
            mpc = {"model": "model", "horizon": 1, "move": ["u"], "cost": "(u - goal - 1)**2"}
            return {"clock": clock, "mpc": mpc, "with": {"x": 0, "goal": goal}}

        root = {"clock": 0.1, "unknowns": ["y"], "equations": ["y + y**3 = u + u**3"]}
        children = {
            "control": follower("root.y", 0.1),
            "root": root | {"with": {"u": "first.u"}},
            "first": follower("t", 0.2),
        }
        model = {"submodels": {"model": INTEGRATOR}, "children": children}
        rows = self.rows(model, "--t-end=0.5", "--dt=0.1", record="control.u")
        assert_allclose(rows["control.u"], [2, 2, 2.2, 2.2, 2.4, 2.4], atol=1e-8)
        exported = self.on(
            "export", model, "--to=c", "--t-end=0.5", "--dt=0.1", "--record=control.u", "-o", "c"
        )
        assert_allclose(run_exported(self.folder / "c")["control.u"], rows["control.u"], atol=1e-8)
        self.assertEqual(exported.returncode, 0)

    def test_a_sweep_gives_what_single_runs_do(self):
        model = loop(
            MASS, {"x": 1, "v": 0}, horizon="n", given={"n": 5, "r": 1}, cost="x**2 + r*u**2"
        )
        varied = ["--vary=control.r=0.01,1", "--vary=control.n=3,12"]
        done = self.on("sweep", model, *varied, "--t-end=1", "--record=plant.x", "--reduce=final")
        header, *lines = (line.split(",") for line in done.stdout.splitlines())
        self.assertEqual(len({line[-1] for line in lines}), 4)
        for run in (dict(zip(header, line)) for line in lines):
            options = [f"--set={x}={run[x]}" for x in ("control.r", "control.n")]
            single = self.rows(model, "--t-end=1", *options)["plant.x"][-1]
            self.assertAlmostEqual(float(run["plant.x.final"]), single, delta=1e-12)

    def test_a_checkpoint_keeps_the_plan(self):
        model = yaml.safe_load(SWING_UP)
        model["children"]["control"]["mpc"]["iterations"] = 3
        keys = {"record": "control.force", "unconverged": None}
        whole = self.rows(model, "--t-end=2", **keys)
        self.rows(model, "--t-end=0.5", "--save-checkpoint=saved", **keys)
        rest = self.rows(model, "--t-end=2", "--resume=saved", **keys)
        assert_allclose(rest["control.force"], whole["control.force"][11:], atol=1e-5)

    def test_a_long_tick_ends_at_the_calls_deadline(self):
        self.address = self.serve("--workers=1", log="one.log")[1]
        model = {"odes": {"x": "u - x**3 + sign(sin(1e6*t))"}, "initial": {"x": "zeros(60)"}}
        slow = loop(model, {"x": "zeros(60)"}, horizon=3000, steps=50000, cost="sum((x - 1)**2)")
        self.assertIn(
            "gave up", self.on("simulate", slow, "--t-end=1", "--timeout=1", status=3).stderr
        )
        self.first_move(loop(INTEGRATOR, {"x": 1}, cost="x**2"))

    def test_a_live_run_moves_the_goal(self):
        model = loop(
            INTEGRATOR, {"x": 0}, move={"u": [-1, 1]}, given={"goal": 0.5}, cost="(x - goal)**2"
        )
        with grpc.insecure_channel(self.address) as channel:
            live = LiveRun(channel, json.dumps(model), record=["plant.x"])
            self.assertAlmostEqual(live.step(1)["plant.x"], 0.5)
            self.assertAlmostEqual(live.step(0.5, {"control.goal": -2})["plant.x"], 0, delta=1e-9)
            live.close()


class LanguageTest(ControllerTest):
    def test_the_keys_survive_every_export(self):
        keys = {"move": {"u": ["-1", "1 + t"]}, "cost": "x**2", "final_cost": "v**2"}
        model = loop(MASS, {"x": 1, "v": 0}, keep=["v > -0.3"], iterations=150, steps=4, **keys)
        expected = self.rows(model, "--t-end=1")
        for kind in ("yaml", "json"):
            text = self.on("export", model, f"--to={kind}").stdout
            assert_array_equal(self.rows(text, "--t-end=1")["control.u"], expected["control.u"])
        written = self.on("export", model, "--to=yaml").stdout
        self.assertIn("steps: 4", written)
        schema = json.loads((ROOT / "docs/model.schema.json").read_text())
        for each in (model, yaml.safe_load(written), yaml.safe_load(SWING_UP)):
            jsonschema.validate(each, schema)
        self.assertRegex(self.on("export", model, "--to=latex").stdout, r"keep.*v\}? > -0\.3")
        listing = self.on("check", model).stdout
        for line in ("predicts +10 ticks with model", r"move +u within \[-1, 1 \+ t\]", "input +v"):
            self.assertRegex(listing, line)

    def test_arrays_may_get_their_sizes_from_their_rates(self):
        model = {"odes": {"x": "[1, 2]*u - x"}}
        whole = loop(
            model, {}, given={"x": "plant.x", "seen": "plant.x"}, cost="(x[1] - 1 - seen[0])**2"
        )
        self.assertAlmostEqual(self.first_move(whole)[0], 0.5 / (1 - np.exp(-0.1)), delta=1e-4)

    def test_what_needs_derivatives_is_refused(self):
        model = loop(INTEGRATOR, {"x": 1}, given={"r": 1}, cost="x**2 + r*u**2")
        self.write("data.csv", "t,plant.x\n0,1\n1,0.5\n2,0.2\n")
        for command, *options in (
            ("simulate", "--t-end=1", "--sensitivity=control.r"),
            ("calibrate", "data.csv", "--estimate=control.r"),
            ("lyapunov", "--t-end=9"),
            ("linearize",),
        ):
            refused = self.on(command, model, *options, status=2)
            self.assertIn("predictive controller", refused.stderr)

    def test_faults_are_named(self):
        def faulty(model=INTEGRATOR, control=None, **keys):
            whole = loop(INTEGRATOR, {"x": 0}, plant=INTEGRATOR, **{"cost": "x**2", **keys})
            whole["submodels"]["model"] = model
            whole["children"]["control"] |= control or {}
            return whole

        cases = {
            'no submodel or import "modle"; did you mean "model"': faulty(
                control={"mpc": {"model": "modle", "horizon": 1, "move": ["u"], "cost": "u"}}
            ),
            "needs a `cost` or a `final_cost`": faulty(cost=None),
            "needs a `horizon`": faulty(horizon=None),
            "needs a clock": faulty(control={"clock": None}),
            "cannot be replicated": faulty(control={"replicate": 2}),
            "whole number from 1 to 10000, not 2.5": faulty(horizon=2.5),
            "constant during the run": faulty(horizon="1 + t"),
            "only an input can move": faulty(move=["x"]),
            "written [low, high]": faulty(move={"u": 3}),
            "lower bound is above": faulty(move={"u": [1, 0]}),
            "a bound cannot read a move": faulty(move={"u": [0, "u"]}),
            'the input "gaol" has no value': faulty(cost="(x - gaol)**2"),
            'the input "v" has no value': faulty(MASS),
            'no port or parameter "a.b"': faulty(cost="a.b"),
            "add it up with sum()": faulty(cost="[x, u]"),
            "draws nothing at random": faulty(cost="u*random_normal()"),
            "one inequality": faulty(keep=["x == 1"]),
            "has events": faulty(INTEGRATOR | {"events": [{"when": "x > 1", "set": {"x": 0}}]}),
            "cannot use delay()": faulty({"odes": {"x": "u - delay(x, 1)"}}),
            "only a solver of equations": faulty(
                {"unknowns": ["z"], "equations": ["z + exp(z) = u"], "odes": {"x": "z"}}
            ),
            "the same period": faulty({"clock": 0.2, "updates": {"x": "x + u"}}),
            "is given as a single number": faulty(
                INTEGRATOR | {"initial": {"x": [0, 0]}}, cost="sum(x)"
            ),
            "at most 100 variables": faulty(
                INTEGRATOR | {"initial": {"x": "zeros(100)"}},
                {"with": {"x": "zeros(100)"}},
                cost="sum(x)",
            ),
            "its own move within the same tick": faulty(control={"with": {"x": "control.u"}}),
        }
        for message, model in cases.items():
            with self.subTest(message):
                self.assertIn(message, self.on("simulate", model, "--t-end=1", status=2).stderr)


def run_exported(folder):
    command = ["gcc", "-std=c99", "-O1", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow"]
    subprocess.run([*command, *folder.glob("*.c"), "-lm", "-o", folder / "run"], check=True)
    done = subprocess.run([folder / "run"], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return table(done.stdout)


class DeviceTest(ControllerTest):
    STATES = ("x", "v", "angle", "spin")

    def export(self, model, *options):
        """Return the controller's C, compiled with a count of its `calls` of the model."""
        folder = self.folder / "".join(["device", *options])
        self.on("export", model, "--to=c", "--component=control", "-o", folder, *options)
        first = "  if (function == 0)"
        source = (
            (folder / "control.c").read_text().replace(first, "  calls += function < 3;\n" + first)
        )
        (folder / "control.c").write_text("long calls;\n" + source)
        command = [*STRICT, "-shared", "-fPIC", "control.c", "-lm", "-o", "device.so"]
        subprocess.run(command, cwd=folder, check=True)
        return Device(folder, "control")

    def closed_loop(self, device, model):
        """Step the server's cart-pole under the device, and return the forces and the last row."""
        plant = json.dumps(model["submodels"]["cart_pole"] | {"initial": {"angle": 3}})
        with grpc.insecure_channel(self.address) as channel:
            live, forces = LiveRun(channel, plant, record=self.STATES), []
            for _ in range(120):
                self.assertEqual(device.tick(**{x: live.row[x] for x in self.STATES}), 0)
                forces.append(device.outputs.force)
                live.step(0.05, {"force": forces[-1]})
            live.close()
        return np.array(forces), live.row

    def test_it_swings_the_servers_pole_up_as_the_server_does(self):
        model = yaml.safe_load(SWING_UP)
        model["children"]["control"]["mpc"]["keep"] = ["abs(x) < 0.6"]
        rows = table(self.on("simulate", model, "--init=plant.angle=3").stdout)
        for options, margin in (([], 1e-6), (["--float"], 0.05)):
            device = self.export(model, *options)
            forces, last = self.closed_loop(device, model)
            assert_allclose(forces, rows["control.force"][:120], atol=margin)
            self.assertLessEqual(np.abs(forces).max(), 10)
            self.assertGreater(np.cos(last["angle"]), 0.9999)

    def test_it_foresees_a_parameter_as_the_server_does(self):
        whole = {"parameters": {"goal": "sin(t)"}}
        device = self.export(loop(INTEGRATOR, {"x": 0}, whole=whole, cost="(x - goal)**2"))
        self.assertEqual(device.tick(time=2, x=0.9), 0)
        self.assertAlmostEqual(device.outputs.u, (np.sin(2.1) - 0.9) / 0.1, delta=1e-8)

    def test_its_work_is_bounded_and_bad_inputs_change_nothing(self):
        model = yaml.safe_load(SWING_UP)
        model["children"]["control"]["mpc"] |= {"iterations": 3, "steps": 2}
        model["children"]["control"]["updates"] = {"ticks": "ticks + 1"}
        device = self.export(model)
        calls = ctypes.c_long.in_dll(device.library, "calls")
        bound = int(re.search(r"CONTROL_MOST_EVALUATIONS (\d+)", device.header)[1])
        random = np.random.default_rng(2)
        for scale in np.repeat([1, 10, 1e3, 1e200], 25):
            calls.value = 0
            self.assertEqual(
                device.tick(**dict(zip(self.STATES, scale * random.normal(size=4)))), 0
            )
            self.assertTrue(0 < calls.value <= bound)
            self.assertLessEqual(abs(device.outputs.force), 10)
        self.assertGreater(device.state.unconverged, 25)
        self.assertEqual([name for name, _ in device.inputs._fields_], list(self.STATES))
        before = bytes(device.state)
        self.assertEqual(device.tick(x=np.nan), 1)
        device.parameters.most_force = -1
        self.assertEqual(device.tick(x=0), 1)
        self.assertEqual(bytes(device.state), before)
