"""`linearize` and `lqr`, against closed forms and SciPy."""

import json
import math
import shlex

import numpy as np
import scipy.linalg
import scipy.special
from harness import CommandLineTest, table
from manual import blocks

PENDULUM = "{inputs: {u: 0, g: 9.81}, odes: {a: w, w: -g*sin(a) - 0.1*w + u}}"
DOUBLE_INTEGRATOR = "{inputs: {u: 0}, odes: {x: v, v: u}}"


def linear_model(a, b):
    """Return the text of the model x' = a x + b u, and the option that names its inputs."""
    states = [f"x{i}" for i in range(len(a))]
    inputs = [f"u{j}" for j in range(len(b[0]))]
    odes = {
        state: " + ".join(f"({float(c)!r})*{name}" for c, name in zip(row, states + inputs))
        for state, row in zip(states, np.hstack([a, b]))
    }
    model = json.dumps({"inputs": dict.fromkeys(inputs, 0), "odes": odes})
    return model, "--inputs=" + ",".join(inputs)


class ControlTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        _, self.address = self.serve()

    def command(self, name, model, *options, status=0):
        server = f"--server={self.address}"
        return self.malkus(name, "-", server, *options, stdin=model, status=status)

    def linearize(self, model, *options):
        return json.loads(self.command("linearize", model, "--json", *options).stdout)

    def lqr(self, model, *options):
        return json.loads(self.command("lqr", model, "--json", *options).stdout)

    def equilibrium(self, model, *options):
        return list(self.linearize(model, *options)["equilibrium"].values())

    def assert_close(self, got, expected, rtol=1e-12, atol=0.0):
        np.testing.assert_allclose(np.array(got), np.array(expected), rtol=rtol, atol=atol)


class LinearizeTest(ControlTest):
    def test_lorenz_has_its_closed_form(self):
        model = self.malkus("models", "lorenz").stdout
        result = self.linearize(model, "--inputs=rho", "--near=x=8,y=8", "--near=z=27")
        c = math.sqrt(8 / 3 * 27)
        self.assertEqual((result["states"], result["inputs"]), (["x", "y", "z"], ["rho"]))
        self.assert_close(list(result["equilibrium"].values()), [c, c, 27])
        self.assertEqual(result["input_values"], {"rho": 28})
        self.assert_close(result["a"], [[-10, 10, 0], [1, -1, -c], [c, c, -8 / 3]])
        self.assert_close(result["b"], [[0], [c], [0]])
        roots = np.roots([1, 10 + 8 / 3 + 1, 8 / 3 * 38, 2 * 10 * 8 / 3 * 27])
        expected = sorted(([z.real, z.imag] for z in roots), reverse=True)
        self.assert_close(result["eigenvalues"], expected, 1e-11)
        text = self.command("linearize", model, "--near=x=8").stdout
        self.assertIn("eigenvalues: unstable\n  0.0939556 ± 10.1945i\n  -13.8546\n", text)

    def test_the_nearest_equilibrium_is_taken(self):
        for guess, angle in [(1.5, 0), (1.6, math.pi), (-4.6, -math.pi), (100, 32 * math.pi)]:
            self.assert_close(self.equilibrium(PENDULUM, f"--near=a={guess}"), [angle, 0])
        cubic = "{odes: {x: x*(x - 0.7)*(x - 5)}}"
        self.assert_close(self.equilibrium(cubic, "--near=x=2.9"), [5])
        (root,) = self.equilibrium("{odes: {x: 2 - x**2}}", "--near=x=1e-30")
        self.assert_close(root**2, 2)

    def test_what_the_guess_names_counts_first(self):
        model = "{odes: {x: x - x**3, y: 10*x - y}, initial: {y: -10}}"
        self.assert_close(self.equilibrium(model, "--near=x=0.8"), [1, 10])
        self.assert_close(self.equilibrium(model, "--near=x=0.8,y=-10"), [-1, -10])

    def test_units_do_not_matter(self):
        model = """{odes: {a: 1e-9*(4e-20 - a*a*b/1e12), b: 1e11*(a*5e21 - b)},
                    initial: {a: 1e-10, b: 3e12}}"""
        self.assert_close(self.equilibrium(model), [2e-10, 1e12])
        slow = "{odes: {x: exp(-40*y)*(3*tanh(50*y) - x), y: 2 - y}}"
        self.assert_close(self.equilibrium(slow), [3, 2])

    def test_singular_and_awkward_starts(self):
        for odes, expected in [
            ("x: x**2", 0),
            ("x: -x**3", 0),
            ("x: (x - 3)**2", 3),
            ("x: x*x - 6*x + 9", 3),
            ("x: log(x - 5) - 1", 5 + math.e),
            ("x: 0.5 - sqrt(x - 1)", 1.25),
            ("x: 2 - abs(x - 1) - 0.5*(x - 1)", 1 + 4 / 3),
            ("x: 'clamp(7 - x, -1, 1)'", 7),
            ("x: 1e-10 - exp(-x)", 10 * math.log(10)),
            ("x: atan(30 - x)", 30),
        ]:
            with self.subTest(odes):
                self.assert_close(
                    self.equilibrium(f"{{odes: {{{odes}}}, initial: {{x: 1}}}}"), [expected]
                )

    def test_conserved_totals_keep_their_values(self):
        result = self.linearize("{odes: {a: 2*b - a*a, b: (a*a - 2*b)/2}, initial: {a: 6}}")
        self.assert_close(list(result["equilibrium"].values()), [2, 2])
        self.assertIn("conserve 1 sum", result["notes"][0])
        # The speed is conserved too, but no equilibrium has it.
        self.assert_close(self.equilibrium(DOUBLE_INTEGRATOR, "--near=x=3,v=1"), [3, 0])
        circle = "{odes: {x: x*(1 - x*x - y*y), y: y*(1 - x*x - y*y)*2}, initial: {x: 3, y: 4}}"
        self.assert_close(self.equilibrium(circle, "--near=x=3,y=4"), [0.6, 0.8], 1e-3)
        # A run keeps y/x², to its own accuracy.
        x, y = self.equilibrium(circle)
        self.assert_close([x * x + y * y, y / x**2], [1, 4 / 9], 1e-8)

    def test_arrays_and_their_inputs(self):
        model = """
            inputs: {heat: [1, 2, 3, 4], loss: 2*half, half: 0.25}
            children:
              cells:
                replicate: 4
                forward: [heat, loss]
                with: {left: "roll(cells.u, 1)", all: mean(cells.u)}
                odes: {u: heat + left - u - loss*u - 0.1*all}"""
        a = np.roll(np.eye(4), 1, axis=0) - 1.5 * np.eye(4) - 0.025
        u = np.linalg.solve(a, [-1, -2, -3, -4])
        result = self.linearize(model, "--inputs=heat,loss")
        self.assertEqual(result["states"], [f"cells.u[{i}]" for i in range(4)])
        self.assertEqual(result["inputs"], [*(f"heat[{i}]" for i in range(4)), "loss"])
        self.assert_close(result["a"], a)
        self.assert_close(result["b"], np.column_stack([np.eye(4), -u]))
        self.assertEqual(self.linearize(model, "--inputs=heat[2]")["b"], [[0], [0], [1], [0]])

    def test_tables_and_the_value_of_an_input(self):
        model = "{tables: {f: {x: [0, 1, 3], y: [0, 2, 3]}}, inputs: [u], odes: {x: u - f(x)}}"
        result = self.linearize(model, "--inputs=u", "--near=u=2.5")
        self.assertEqual(
            (result["equilibrium"], result["a"], result["b"]), ({"x": 2}, [[-0.5]], [[1]])
        )
        message = self.command("linearize", model, "--set=u=2", status=1).stderr
        self.assertIn("a point of the table f", message)

    def test_the_full_wheel_balances_with_its_top_bucket_full(self):
        wheel = self.malkus("models", "waterwheel").stdout
        result = self.linearize(wheel, "--near=omega=0,angle=0")
        self.assert_close(result["equilibrium"]["buckets.m[10]"], 5)
        # An inverted pendulum: 6 a'' + 2 a' - 5 a = 0.
        self.assert_close(result["eigenvalues"][0], [(math.sqrt(124) - 2) / 12, 0])

    def test_no_equilibrium_is_an_error(self):
        for rate in [
            "1",
            "1 + x*x",
            "exp(-x)",
            "1/(1 + x*x)",
            "1 - tanh(x)",
            "2 + sin(x)",
            "1/x",
            "if(x > 0, -1, 1)",
            "log(-1 - x*x)",
            "1 - x/sqrt(1 + x*x)",
        ]:
            with self.subTest(rate):
                model = json.dumps({"odes": {"x": rate}})
                self.assertIn("no equilibrium", self.command("linearize", model, status=1).stderr)

    def test_a_switch_at_the_equilibrium_is_an_error_unless_it_is_smooth(self):
        def model(force):
            return json.dumps({"odes": {"x": "v", "v": f"-x - {force}"}})

        for force, words in [
            ("sign(v)", "sign(v), where the rate of v jumps"),
            ("abs(x)/2", "abs(x)"),
            ("max(v, 0)", "no single slope"),
            ("sqrt(x)", "sqrt(x)"),
        ]:
            self.assertIn(words, self.command("linearize", model(force), status=1).stderr)
        for force in ["v*abs(v)", "max(x, 0)**2", "x**1.5", "if(x > 1, sign(v), 0)"]:
            self.assertEqual(self.linearize(model(force))["a"], [[0, 1], [-1, 0]], force)

    def test_commands_that_simulate_nothing_end_with_their_statistics(self):
        for name, option, status in [
            ("linearize", "--inputs=u", 0),
            ("lqr", "--inputs=u", 0),
            ("lqr", "--inputs=a", 2),
            ("export", "--to=yaml", 0),
        ]:
            done = self.command(name, PENDULUM, option, "--stats", status=status)
            figures = json.loads(done.stderr.splitlines()[-1])
            self.assertEqual((figures["steps"], figures["rows"]), (0, 0))
            self.assertIsNone(figures["solve_seconds"])
            self.assertGreater(figures["call_seconds"], 0)
            self.assertNotIn("steps", self.command(name, PENDULUM, option, status=status).stderr)

    def test_a_url_is_no_address_of_a_server(self):
        for scheme, before in [("http", ""), ("https", ""), ("grpc", self.address + ",")]:
            server = f"--server={before}{scheme}://{self.address}"
            done = self.malkus("linearize", "lorenz", server, status=2)
            self.assertIn(f"cannot begin with {scheme}://; give its gRPC address", done.stderr)
        self.malkus("linearize", "lorenz", f"--server=dns:///{self.address}")

    def test_bad_requests_say_what_is_wrong(self):
        for model, options, words in [
            (PENDULUM, ["--set=u=sin(t)"], "depends on time through u"),
            (PENDULUM, ["--set=u=-w", "--inputs=u"], "u is driven"),
            (PENDULUM, ["--inputs=a"], "--inputs: a is a variable; name the inputs"),
            (PENDULUM, ["--inputs=a", "--near=a=1"], "--inputs: a is a variable; name the inputs"),
            (PENDULUM, ["--inputs=uu"], 'did you mean "u"'),
            (PENDULUM, ["--inputs=u,u"], "twice"),
            (PENDULUM, ["--near=b=1"], '--near: there is no variable "b"'),
            (PENDULUM, ["--near=a"], "PATH=VALUE"),
            ("{outputs: {y: 1}}", [], "no variables"),
            ("{children: {c: {replicate: 1e5, odes: {x: -x}}}}", [], "--max-control-states"),
        ]:
            self.assertIn(words, self.command("linearize", model, *options, status=2).stderr)


class ReachTest(ControlTest):
    """With no guess, the equilibrium is the one that a run from the start settles at."""

    def test_no_root_beyond_a_pole_in_any_units(self):
        for size, pace in [(1, 1), (1e-15, 1e12), (1e18, 1e-9)]:
            s = f"(s/{size})"
            rate = f"{size * pace}*(1 - 0.1*{s} - 0.8*{s}/(0.2 + {s}))"
            model = json.dumps({"odes": {"s": rate}})
            self.assert_close(self.equilibrium(model), [size * (0.9 + math.sqrt(2.81))])
        # The feed outruns the enzyme, so only the root at s = -1 is left.
        flooded = "{odes: {s: 1 - 0.8*s/(0.2 + s)}}"
        self.assertIn("--near s=-1", self.command("linearize", flooded, status=1).stderr)
        self.assert_close(self.equilibrium(flooded, "--near=s=-1"), [-1])

    def test_the_run_keeps_to_its_basin(self):
        for odes, initial, expected in [
            ("x: x - x**3", "x: 0.3", [1]),
            ("x: x - x**3", "x: -1e-200", [-1]),
            ("x: x - x**3", "x: 0", [0]),
            ("x: x - x**3, y: 1e9*(10*x - y)", "x: 0.8, y: -10", [1, 10]),
            ("x: x*(x - 0.3)*(5 - x)", "x: 0.31", [5]),
            ("x: -(x - 3)**3*(x + 0.1)", "x: 0", [3]),
            ("a: w, w: -9.81*sin(a) - 0.1*w", "a: 3", [0, 0]),
        ]:
            with self.subTest(odes=odes, initial=initial):
                model = f"{{odes: {{{odes}}}, initial: {{{initial}}}}}"
                self.assert_close(self.equilibrium(model), expected)
        model = "{inputs: {u: 0}, odes: {x: x - x**3 + u}, initial: {x: 0.3}}"
        self.assertEqual(self.lqr(model, "--inputs=u", "--near=u=0")["equilibrium"], {"x": 1})

    def test_a_species_that_is_absent_stays_so(self):
        model = "{odes: {x: x*(1 - x - y), y: y*(4*x - 1)}, initial: {x: 0.2}}"
        result = self.linearize(model)
        self.assertEqual((result["equilibrium"], result["stable"]), ({"x": 1, "y": 0}, False))
        self.assert_close(self.equilibrium(model, "--init=y=1e-30"), [0.25, 0.75])

    def test_an_epidemic_ends_at_its_final_size(self):
        model = "{odes: {S: -2*S*I, I: 2*S*I - I, R: I}, initial: {S: 0.999, I: 0.001}}"
        left = -scipy.special.lambertw(-2 * 0.999 * math.exp(-2)).real / 2
        # No equation picks this point of the line I = 0, so it has the run's accuracy.
        self.assert_close(self.equilibrium(model), [left, 0, 1 - left], 1e-8)

    def test_a_run_that_settles_nowhere_leaves_the_nearest(self):
        self.assert_close(self.equilibrium(self.malkus("models", "lorenz").stdout), [0, 0, 0])
        for odes, expected in [
            ("x: y, y: (1 - x**2)*y - x", [0, 0]),
            ("x: x**2 - 0.01, y: -y", [0.1, 0]),
            ("x: y, y: sin(x + 0.05)", [-0.05, 0]),
        ]:
            with self.subTest(odes):
                model = f"{{odes: {{{odes}}}, initial: {{x: 0.2, y: 0.1}}}}"
                self.assert_close(self.equilibrium(model), expected)
        # The orbit circles (2, 1). The root (-0.1, 1) is nearer, but x cannot pass 0.
        cycle = "{odes: {x: x*(1 - y), y: (x - 2)*(x + 0.1)}, initial: {x: 0.2, y: 1}}"
        self.assert_close(self.equilibrium(cycle), [2, 1])


class EventsTest(ControlTest):
    """A map comes from runs at an rtol of 1e-13, and the margins allow for their errors."""

    def test_periodic_events_give_the_map_over_a_period(self):
        for factor, stable in [(2, False), (1.1, True), (-1.2, False)]:
            model = f"{{odes: {{x: -x}}, events: [{{every: 0.1, set: {{x: {factor}*x}}}}]}}"
            for start in (0, 1):
                result = self.linearize(model, f"--init=x={start}")
                self.assertEqual((result["sample_time"], result["stable"]), (0.1, stable))
                self.assertEqual(result["equilibrium"], {"x": 0})
                self.assert_close(result["eigenvalues"], [[factor * math.exp(-0.1), 0]], 1e-11)
            verdict = "0.1: stable" if stable else "0.1: unstable"
            self.assertIn(verdict, self.command("linearize", model).stdout)

    def test_doses_of_two_periods_have_a_fixed_point(self):
        model = """{inputs: {feed: 0}, odes: {x: feed - x}, events:
                    [{every: 0.2, set: {x: x + 1}}, {every: 0.3, set: {x: x + 1}}]}"""
        result = self.linearize(model, "--inputs=feed")
        # Both events of t = 0.6 read the state before it, and so add 1 between them.
        doses = sum(math.exp(-age) for age in (0.4, 0.3, 0.2, 0))
        self.assertEqual(result["sample_time"], 0.6)
        self.assert_close(result["equilibrium"]["x"], doses / -math.expm1(-0.6), 1e-10)
        self.assert_close(
            [result["a"], result["b"]], [[[math.exp(-0.6)]], [[-math.expm1(-0.6)]]], 1e-10
        )
        clashing = model.replace("0.3", "pi")
        self.assertIn("do not repeat", self.command("linearize", clashing, status=2).stderr)

    def test_a_pulsed_harvest_and_a_map_with_a_switch(self):
        harvest = "{odes: {x: x*(1 - x)}, initial: {x: 1e-3}, events: [{every: 1, set: {x: x/2}}]}"
        result = self.linearize(harvest)
        self.assert_close(result["equilibrium"]["x"], (math.e / 2 - 1) / (math.e - 1), 1e-10)
        self.assert_close(result["a"], [[2 / math.e]], 1e-10)
        # From x, it falls to 1 in (x - 1)/2, and then at half the speed: Φ(x) = x/2 + 1.
        switched = """{odes: {x: "if(x > 1, -2, -1)"}, initial: {x: 1.5},
                       events: [{every: 1, set: {x: x + 1.5}}]}"""
        result = self.linearize(switched)
        self.assert_close([result["equilibrium"]["x"], result["a"][0][0]], [2, 0.5], 1e-8)

    def test_a_sampled_loop_and_its_regulator(self):
        loop = "{inputs: {k: 1}, odes: {x: u, u: 0}, events: [{every: 0.5, set: {u: -k*x}}]}"
        for k, stable in [(1, True), (4.2, False)]:
            result = self.linearize(loop, f"--set=k={k}")
            self.assert_close(result["eigenvalues"], [[1 - k / 2, 0], [0, 0]], 1e-10, 1e-12)
            self.assertEqual(result["stable"], stable)
        kicked = """{inputs: {u: [0, 0]}, odes: {x: v, v: "u[1] - x"},
                     events: [{every: 0.7, set: {v: 3*v}}]}"""
        result = self.lqr(kicked, "--inputs=u[1]", "--q=2,0", "--r=0.3")
        c, s = math.cos(0.7), math.sin(0.7)
        a, b = np.array([[c, s], [-3 * s, 3 * c]]), np.array([[1 - c], [3 * s]])
        p = scipy.linalg.solve_discrete_are(a, b, np.diag([2, 0]), [[0.3]])
        self.assert_close(result["riccati"], p, 1e-9)
        self.assert_close(result["gain"], np.linalg.solve(0.3 + b.T @ p @ b, b.T @ p @ a), 1e-9)
        self.assertLess(math.hypot(*result["closed_loop_eigenvalues"][0]), 1)

    def test_events_that_drive_runs_away_are_not_called_stable(self):
        spring = "inputs: {u: 0}, odes: {x: v, v: u - x - 0.1*v}"
        for model in [
            f"{{{spring}, events: [{{when: x > 0, set: {{v: 1000*v}}}}]}}",
            f'{{{spring}, events: [{{when: "mod(t, 0.1) < 0.05", set: {{x: 2*x, v: 2*v}}}}]}}',
        ]:
            for command in ("linearize", "lqr"):
                message = self.command(command, model, "--inputs=u", status=1).stderr
                self.assertIn("driven away by events[0]", message)
        firing = "{odes: {x: 2 - x}, events: [{when: x > 1, set: {x: 0}}]}"
        self.assertFalse(self.linearize(firing)["stable"])
        self.assertIn("upset by events", self.command("linearize", firing).stdout)

    def test_harmless_events_change_nothing(self):
        for events in [
            "{when: t > 50, set: {x: x + 1}}",
            "{when: x > 9, set: {x: 0}}",
            "{when: x < 2.5, stop: true}",
        ]:
            result = self.linearize(f"{{odes: {{x: 2 - x}}, events: [{events}]}}")
            self.assertEqual((result["equilibrium"], result["stable"]), ({"x": 2}, True))
        counted = self.linearize("{odes: {x: 2 - x, n: 0}, events: [{every: 1, set: {n: n + 1}}]}")
        self.assertNotIn("sample_time", counted)
        self.assertEqual(counted["eigenvalues"], [[0, 0], [-1, 0]])


class LqrTest(ControlTest):
    def gain(self, a, b, q, r):
        weights = (
            f"--q={json.dumps(np.array(q).tolist())}",
            f"--r={json.dumps(np.array(r).tolist())}",
        )
        return np.array(self.lqr(*linear_model(a, b), *weights)["gain"])

    def test_closed_forms(self):
        for q, r in [(1, 1), (4, 0.01), (1e-12, 1), (1, 1e-16), (1e14, 1e-10)]:
            with self.subTest(q=q, r=r):
                result = self.lqr(DOUBLE_INTEGRATOR, "--inputs=u", f"--q={q},0", f"--r={r}")
                stiffness = math.sqrt(q / r)
                self.assert_close(result["gain"], [[stiffness, math.sqrt(2 * stiffness)]])
        for a, b, q in [(3, 2, 5), (1e8, 1e-6, 1), (2, 1, 0), (-1e6, 1, 1), (-1, 1, 0), (0, 3, 4)]:
            root = math.sqrt(a * a + b * b * q)
            expected = (a + root) / b if a >= 0 else b * q / (root - a)
            self.assert_close(self.gain([[a]], [[b]], [[q]], [[1]]), [[expected]])

    def test_a_chain_of_integrators_gets_butterworth_poles(self):
        n = 16
        q = np.diag([1] + [0] * (n - 1))
        gain = self.gain(np.eye(n, k=1), np.eye(n)[:, -1:], q, [[1]])
        poles = np.exp(1j * np.pi * (2 * np.arange(n) + n + 1) / (2 * n))
        self.assert_close(gain[0], np.poly(poles).real[:0:-1], 1e-10)

    def test_random_systems_agree_with_scipy_in_any_units(self):
        random = np.random.RandomState(6)
        for n, m in [(2, 1), (3, 2), (5, 1), (8, 3), (12, 4), (30, 10)]:
            a, b = random.randn(n, n), random.randn(n, m)
            c, d = random.randn(n // 2, n), random.randn(m, m)
            q, r = c.T @ c, d.T @ d + np.eye(m)
            expected = np.linalg.solve(r, b.T @ scipy.linalg.solve_continuous_are(a, b, q, r))
            margin = 1e-8 * np.abs(expected).max()
            self.assert_close(self.gain(a, b, q, r), expected, 0, margin)
            unit = 10.0 ** random.randint(-8, 9, n)
            scaled = self.gain(
                a * unit / unit[:, None], b / unit[:, None], q * np.outer(unit, unit), r
            )
            self.assert_close(scaled / unit, expected, 0, margin)

    def test_a_barely_reachable_mode_keeps_its_digits(self):
        # Example 2.1 of Benner, Laub and Mehrmann's benchmarks for this equation.
        for e in (1e-2, 1e-6, 1e-9):
            root = math.sqrt(1 + e * e)
            gain = self.gain([[1, 0], [0, -2]], [[e], [0]], [[1, 1], [1, 1]], [[1]])
            self.assert_close(gain, [[(1 + root) / e, e / (2 + root)]])

    def test_the_law_holds_a_pendulum_upright_within_its_bounds(self):
        options = ["--inputs=u", "--near=a=3", "--q=10,1", "--clamp", "-4,4"]
        result = self.lqr(PENDULUM, *options)
        self.assertLess(result["closed_loop_eigenvalues"][0][0], 0)
        law = "--set=u=" + result["law"]["u"]
        self.assertIn(
            f"--set 'u={result['law']['u']}'", self.command("lqr", PENDULUM, *options).stdout
        )
        rows = table(
            self.command(
                "simulate", PENDULUM, law, "--init=a=2.9", "--t-end=15", "--record=a,u"
            ).stdout
        )
        self.assertEqual(rows["u"].max(), 4)
        self.assertAlmostEqual(rows["a"][-1], math.pi, places=7)
        closed = self.linearize(PENDULUM, law, "--near=a=3.1")
        self.assert_close(closed["eigenvalues"], result["closed_loop_eigenvalues"], 1e-10)

    def test_the_pendulum_of_the_manual(self):
        self.write("pendulum.yaml", blocks("docs/control.md", "yaml")[0])
        hanging, upright, design = (
            self.malkus(*command.split()[1:]).stdout
            for command in blocks("docs/control.md", "sh")[:3]
        )
        self.assertRegex(hanging, r"(?s)a +0\n.*: stable")
        self.assertRegex(upright, r"(?s)a +3.14159\n.*: unstable")
        law = shlex.split(design.splitlines()[-1])
        rows = table(self.malkus("simulate", "pendulum.yaml", "--t-end=15", *law).stdout)
        self.assertAlmostEqual(rows["a"][-1], math.pi, places=7)

    def test_a_mode_that_cannot_be_moved_is_named(self):
        for odes, words in [
            ("x: x, y: u - y", "the eigenvalue 1, in x, grows"),
            ("x: x + u, y: y + u", "the eigenvalue 1, in x and y, grows"),
            ("x: 2*v, v: -2*x, y: u + x", "0 ± 2i, in x and v, does not decay"),
            ("x: y - 0.3*x + u, y: 0.3*x - y - u", "conserved total"),
            ("x: x - pi/2 + u*cos(x)", "the eigenvalue 1, in x, grows"),
        ]:
            message = self.command(
                "lqr", f"{{inputs: {{u: 0}}, odes: {{{odes}}}}}", "--inputs=u", status=1
            ).stderr
            self.assertIn("cannot be stabilised", message)
            self.assertIn(words, message)
        # A mode that decays by itself needs no input.
        self.assert_close(self.gain([[-1, 0], [0, 0]], [[0], [1]], np.eye(2), [[1]]), [[0, 1]])

    def test_a_hidden_unstable_mode_is_found_in_any_basis(self):
        random = np.random.RandomState(2)
        for n in (3, 6, 15):
            a, b = random.randn(n, n), random.randn(n, 1)
            a[-1], a[-1, -1], b[-1] = 0, 0.75, 0
            basis = np.linalg.qr(random.randn(n, n))[0]
            message = self.command(
                "lqr", *linear_model(basis @ a @ basis.T, basis @ b), status=1
            ).stderr
            self.assertIn("cannot be stabilised: the mode with the eigenvalue 0.75,", message)

    def test_a_marginal_mode_needs_a_weight(self):
        message = self.command("lqr", DOUBLE_INTEGRATOR, "--inputs=u", "--q=0,1", status=1).stderr
        self.assertIn(
            "the eigenvalue 0, in x, neither grows nor decays, and Q does not see it", message
        )

    def test_weights_and_bounds_are_checked(self):
        for option, words in [
            ("--q=1,2,3", "the model has 2 states: x, v"),
            ("--q=-1", "the weight of x is -1"),
            ("--q=1,2;0,1", "symmetric"),
            ("--q=1,2;2,1", "semidefinite"),
            ("--q=nan", "finite"),
            ("--q=one", "needs a number"),
            ("--r=0", "positive definite"),
            ("--clamp=1,-1", "LOW below HIGH"),
            ("--clamp=1,2", "excludes u = 0"),
            ("--clamp=1", "LOW,HIGH"),
        ]:
            self.assertIn(
                words, self.command("lqr", DOUBLE_INTEGRATOR, "--inputs=u", option, status=2).stderr
            )
        self.assertIn("--inputs", self.command("lqr", DOUBLE_INTEGRATOR, status=2).stderr)
        law = self.lqr(DOUBLE_INTEGRATOR, "--inputs=u", "--clamp=,1")["law"]["u"]
        self.assertRegex(law, r"^min\(-1\*x - 1\.732\d*\*v, 1\)$")
