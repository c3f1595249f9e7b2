"""Fine points of what equations, matrices, delays, clocks and draws mean."""

import json

import numpy as np
from harness import CommandLineTest, table
from numpy.testing import assert_allclose, assert_array_equal


class MeaningTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.server = "--server=" + self.serve()[1]

    def columns(self, model, record, t_end, dt, *options):
        """Return the times, and then each column."""
        options = (f"--record={record}", f"--t-end={t_end}", f"--dt={dt}", *options)
        run = self.malkus("simulate", "-", self.server, *options, stdin=model)
        return np.array(list(table(run.stdout).values()))

    def error(self, model, command="check", *options):
        process = self.start(command, self.write("m.yaml", model), self.server, *options)
        stdout, stderr = process.communicate()
        self.assertNotEqual(process.returncode, 0)
        return stdout + stderr

    def test_a_constant_output_is_zero_before_the_first_tick(self):
        model = """
        clock: {period: h, offset: 0.5}
        outputs: {u: 3, h: 1, n: 2}
        odes: {x: u, v: "range(n)[n - 1]", seen: 0}
        initial: {v: u}
        events: [{every: h/4, set: {seen: seen + u}}]
        children: {fast: {clock: 0.25, with: {a: u}, outputs: {y: a}}}
        """
        t, x, v, seen, y = self.columns(model, "x,v,seen,fast.y", 1, 0.25)
        assert_allclose(x, 3 * np.maximum(t - 0.5, 0), atol=1e-12)
        assert_allclose(v, 3 + t)
        assert_array_equal(seen, [0, 0, 0, 3, 6])
        assert_array_equal(y, [0, 0, 3, 3, 3])

    def test_a_delay_reads_outputs_as_they_are_held(self):
        model = """
        clock: 1
        functions: {"late(x)": "delay(x, 0.3, 0)"}
        outputs: {u: t + 1, a: "delay(u, 0.3, 0)", b: late(u) + u}
        unknowns: [z]
        equations: ["z = u + delay(z, 0.3, 0)"]
        """
        t, a, b, z = self.columns(model, "a,b,z", 4, 1)
        assert_allclose(a, t)
        assert_allclose(b, 2 * t + 1)
        assert_allclose(z, np.cumsum(t + 1))

    def test_an_event_draws_the_same_wherever_it_stands(self):
        def draws(*names):
            events = [
                {"every": 2, "set": {name: "random_uniform()"}} if name != "again" else again
                for name in names
            ]
            model = {"odes": {"x": 0, "y": 0}, "events": events}
            return self.columns(json.dumps(model), "x,y", 6, 1)[1:]

        again = {"when": "t > 2.5", "set": {"x": "random_uniform()"}}
        x, y = draws("y", "x")
        assert_array_equal(draws("x")[0], x)
        assert_array_equal(draws("x", "y"), [x, y])
        self.assertNotEqual(x[2], y[2])
        both = draws("x", "again")[0]
        self.assertNotEqual(both[2], both[3])

    def test_matrices_of_one_length_may_differ_in_shape(self):
        wide = {"odes": {"X": 0}, "initial": {"X": [[1, 2, 3], [4, 5, 6]]}}
        tall = {"odes": {"X": 0}, "initial": {"X": [[1, 2], [3, 4], [5, 6]]}}
        for model in (
            {**wide, "events": [{"every": 1, "set": {"X": "transpose(X)"}}]},
            {"children": {"a": wide, "b": tall}, "variable_wires": [[["a.X", "b.X"], "X"]]},
            {"children": {"a": wide}, "initial": {"a.X": tall["initial"]["X"]}},
        ):
            message = self.error(json.dumps(model))
            self.assertRegex(message, r"m\.yaml:1:\d+")
            self.assertIn("a 2 by 3 matrix", message)
            self.assertIn("a 3 by 2 matrix", message)

    def test_rounding_does_not_move_a_tick_off_a_jump(self):
        model = """
        inputs: {T: 0.1}
        clock: T
        outputs: {a: t >= 3*T, b: "mod(t, 0.2) < 0.1", c: floor(t/T), d: ceil(t/T), e: t == 7*T}
        """
        t, a, b, c, d, e = self.columns(model, "a,b,c,d,e", 100, 0.1)
        k = np.arange(len(t))
        assert_array_equal([a, b, c, d, e], [k >= 3, k % 2 == 0, k, k, k == 7])

    def test_a_lag_of_zero_is_no_delay(self):
        model = "{inputs: {lag: 0}, outputs: {y: 't + 2*delay(y, lag)'}}"
        t, y = self.columns(model, "y", 2, 0.5)
        assert_allclose(y, -t)

    def test_equations_that_are_singular_at_all_times_are_refused(self):
        for model in (
            "{unknowns: [a, b], equations: [t*a + t*b = 1, 2*t*a + 2*t*b = x], odes: {x: 1}}",
            "{inputs: {k: 0.1}, unknowns: [a, b], equations: [a + k*t*b = 1, 3*a + 0.3*t*b = t]}",
            "outputs: {y: 'solve(cos(t)*[[1, 0.1], [3, 0.3]], [1, t])'}",
        ):
            self.assertRegex(self.error(model), r"(?s)m\.yaml:1:\d+.*singular")

    def test_equations_that_only_seem_singular_are_solved(self):
        for entry, value in (("1e-20*x", 1), ("(t < 0.5)", 1), ("exp(-1e4*t)", 1)):
            model = f"""
            unknowns: [a, b]
            equations: [a + b = 0, a + (1 + {entry})*b = 1]
            odes: {{x: 0}}
            initial: {{x: 1e20}}
            """
            assert_allclose(self.columns(model, "b", 1e-9, 1e-9)[1], value, rtol=1e-4)

    def test_a_run_names_equations_that_become_singular(self):
        model = "{unknowns: [a, b], equations: [a + b = 1, a + (1 + (t < 1))*b = 2]}"
        self.assertRegex(
            self.error(model, "simulate", "--t-end=2"), r"determinant of equations\[0\]"
        )

    def test_a_flow_comes_to_rest(self):
        for solver in ("--solver=auto", "--solver=cvode"):
            for law, level in (
                ("q*abs(q) = h", lambda t: np.maximum(1 - t / 2, 0) ** 2),
                ("4*q**2*sign(q) - h = 3*h", lambda t: np.maximum(1 - t / 2, 0) ** 2),
                ("(2*q)**3 = h", lambda t: np.maximum(1 - t / 3, 0) ** 1.5),
            ):
                model = "odes: {h: -q}\ninitial: {h: 1}\nunknowns: {q: 1}\nequations:\n- " + law
                t, h = self.columns(model, "h", 5, 0.7, solver)
                assert_allclose(h, level(t), atol=1e-6)
            model = "{unknowns: [z], equations: [z*abs(z) = (t > 1)*sin(t)]}"
            t, z = self.columns(model, "z", 5, 0.3, solver)
            assert_allclose(z * abs(z), (t > 1) * np.sin(t), atol=1e-12)

    def test_a_matrix_may_be_singular_between_the_instants_that_need_it(self):
        matrix = "[[0, cos(pi*t), 0, 0], [1, 0, 0, 0], [0, 0, 2, 1], [0, 0, 1, 1]]"
        formula = f"'solve({matrix}, [1, 2, 3, t])'"
        for model in (
            f"{{clock: 1, outputs: {{y: {formula}}}}}",
            "odes: {y: 0}\ninitial: {y: [2, 1, 3, -3]}\nevents:\n- every: 1\n  set:\n    y: "
            + formula,
        ):
            t, *y = self.columns(model, "y", 3, 1)
            assert_allclose(y, [2 + 0 * t, (-1) ** t, 3 - t, 2 * t - 3], atol=1e-12)

    def test_large_solves_and_many_held_values_count_as_nodes(self):
        for model in (
            "outputs: {y: 'solve(t + reshape(range(90000), 300, 300), range(300))'}",
            "children: {c: {replicate: 2, clock: 1, updates: {x: x}, initial: {x: zeros(100000)}}}",
        ):
            self.assertIn("--max-expression-nodes", self.error(model))
