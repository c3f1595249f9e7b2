"""The automatic fit with no options: a library that grows, and states that nobody measured."""

import numpy as np
from fitting import SYSTEMS, FittingTest, integrate, noisy, rows_of, terms_of
from harness import table

FUNCTIONS = vars(np) | {"max": np.maximum}


def rates_of(equations, **values):
    """Return each equation's rate at those values."""
    names = FUNCTIONS | values
    return [sum(c * eval(term, names) for term, c in terms.items()) for terms in equations.values()]


class RicherTermsTest(FittingTest):
    def fit_of(self, rates, start, t_end, share=0.0, rows=200, **options):
        data = integrate(lambda _, *x: rates(*x), start, np.linspace(0, t_end, rows))
        header = ",".join(["t", *"xyz"[: len(start)]])
        return self.fit(self.save(noisy(data, share), header), **options)

    def test_terms_without_constants(self):
        for rates, start, expected in [
            (lambda x: [0.2 - 0.5 * np.sqrt(x)], [9], {"x": {"1": 0.2, "sqrt(x)": -0.5}}),
            (lambda x: [0.3 - 0.02 * x**4], [3], {"x": {"1": 0.3, "x**4": -0.02}}),
            (
                lambda x, y: [y, -2 * np.sin(x) - 0.15 * y],
                [2.5, 0],
                {"x": {"y": 1}, "y": {"y": -0.15, "sin(x)": -2}},
            ),
            (
                lambda x, y: [y, -3 * x - 0.4 * y * abs(y)],
                [2, 0],
                {"x": {"y": 1}, "y": {"x": -3, "y*abs(y)": -0.4}},
            ),
            (
                lambda x, y: [y, -4 * x - 0.3 * np.sign(y)],
                [3, 0],
                {"x": {"y": 1}, "y": {"x": -4, "sign(y)": -0.3}},
            ),
        ]:
            for share in (0, 0.003):
                with self.subTest(expected, share=share):
                    result = self.fit_of(rates, start, 10, share)
                    self.assert_equations(result, expected, 0.03)
                    self.assertEqual(result["unmeasured"], {})

    def test_inner_constants_are_fitted_and_hold_beyond_the_data(self):
        for rates, start, beyond in [
            (lambda x: [-1.5 * x / (2.7 + x)], 10, 40),
            (lambda x: [1 - 0.2 * np.exp(1.5 * x)], -4, 2),
            (lambda x: [-1.2 * np.tanh(0.8 * x)], 6, -3),
            (lambda x: [0.1 + 2 * x**3 / (1.4 + x**3) - 0.5 * x], 0.6, 8),
        ]:
            with self.subTest(start):
                result = self.fit_of(rates, [start], 10, validate=True)
                x = np.linspace(start, beyond, 20)
                np.testing.assert_allclose(rates_of(result["equations"], x=x), rates(x), atol=2e-3)
                self.assertEqual(result["validation"]["verdict"], "good")

    def test_a_flow_that_saturates_leaves_one_state_and_enters_another(self):
        def rates(x, y):
            eaten = x * y / (1.2 + x)
            return x * (1.5 - 0.3 * x) - 2 * eaten, 1.4 * eaten - 0.6 * y

        result = self.fit_of(rates, [3, 0.5], 30, 0.01, rows=600)
        self.assertEqual([len(terms) for terms in result["equations"].values()], [3, 2])
        x, y = np.random.RandomState(0).uniform(0.2, 3, (2, 50))
        np.testing.assert_allclose(rates_of(result["equations"], x=x, y=y), rates(x, y), atol=0.1)

    def test_the_recovery_systems_need_no_degree(self):
        _, address = self.serve()
        for name, system in SYSTEMS.items():
            with self.subTest(name):
                data = self.save(noisy(rows_of(name), 0.01), ",".join(["t", *system.equations]))
                self.assert_equations(self.fit(data, "--server", address), system.equations, 0.05)

    def test_noise_buys_no_richer_term(self):
        rows = integrate(lambda _, x, y: (y, -2 * x - 0.3 * y), [1, 0], np.arange(200) * 0.06)
        expected = {"x": {"y"}, "y": {"x", "y"}}
        for seed in range(8):
            result = self.fit(self.save(noisy(rows, 0.05, seed), "t,x,y"))
            self.assertEqual(terms_of(result["equations"]), expected)

    def test_any_option_for_the_library_keeps_it_as_it_is(self):
        rows = integrate(lambda _, x, y: (y, -np.sin(x)), [2.5, 0], np.arange(300) * 0.05, 2)
        data = self.save(rows, "t,x,y")
        for option, count in [("--degree=2", 6), ("--terms=exp(x)", 7), ("--threshold=0.1", 6)]:
            result = self.fit(data, option)
            self.assertEqual(result["candidate_count"], count)
            self.assertNotIn("sin(x)", result["equations"]["y"])
        self.assertEqual(self.fit(data, "--degree=2", "--states=x")["states"], ["x"])

    def test_runs_mend_what_too_few_rows_hide_from_the_weak_form(self):
        # With five rows a period, the weak form's integrals are off by several per cent.
        result = self.fit_of(lambda x, y: (6 * y, -6 * x - 0.2 * y), [1, 0], 21, rows=100)
        self.assert_equations(result, {"x": {"y": 6}, "y": {"x": -6, "y": -0.2}}, 2e-3)

    def test_an_ensemble_covers_a_richer_term(self):
        rows = integrate(lambda _, x, y: (y, -2 * np.sin(x)), [2.5, 0], np.arange(600) * 0.05, 2)
        result = self.fit(self.save(noisy(rows, 0.02), "t,x,y"), "--ensemble=50")
        figures = result["ensemble"]["y"]["sin(x)"]
        self.assertGreater(figures["inclusion"], 0.9)
        self.assertAlmostEqual(figures["low"], -2, delta=0.05)

    def test_thirty_columns(self):
        def rates(_, *x):
            x = np.array(x)
            return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8

        start = 2 + 4 * np.random.RandomState(0).standard_normal(30)
        rows = noisy(integrate(rates, start, np.arange(4000) * 0.0125, 1), 0.01)
        result = self.fit(self.save(rows, ",".join(["t", *(f"x{i}" for i in range(30))])))

        def product(i, j):
            return "*".join(f"x{k}" for k in sorted([i % 30, j % 30]))

        expected = {
            f"x{i}": {"1": 8, f"x{i}": -1, product(i + 1, i - 1): 1, product(i - 2, i - 1): -1}
            for i in range(30)
        }
        self.assert_equations(result, expected, 0.02)


class UnmeasuredTest(FittingTest):
    """A model makes two records. The fit sees y of the first, and must predict the second."""

    others = ()  # The model's unmeasured starts in the second.

    def record(self, model, seed, *options):
        levels = np.repeat(np.random.RandomState(seed).uniform(0, 2, 15), 60)
        self.save(np.c_[np.arange(900) * 0.1, levels], "t,u", "u.csv")
        drive = ("--input=u=u.csv", "--interpolate=hold") if self.driven else ()
        span = ("--t-end=89.9", "--dt=0.1") if self.driven else ("--t-end=24", "--dt=0.04")
        run = table(self.malkus("simulate", model, "--record=y", *span, *drive, *options).stdout)
        return np.c_[run["t"], run["y"]], levels

    def discover(self, text, later, driven=True, share=0.01):
        """Return the fit, once its surrogate has predicted a run from y = `later` alone."""
        self.driven = driven
        model = self.write("truth.yaml", text)
        rows, levels = self.record(model, 0)
        seen = noisy(rows, share)
        data = self.save(np.c_[seen, levels], "t,y,u") if driven else self.save(seen, "t,y")
        result = self.fit(data, *(["--inputs=u"] if driven else []), "-o", "s.yaml", validate=True)
        self.assertEqual(result["validation"]["verdict"], "good", result["validation"]["reasons"])
        # With no start given, it repeats the data.
        for seed, start in [(0, ()), (1, (f"--init=y={later}",))]:
            wanted = self.record(model, seed, *start, *self.others if start else ())[0][:, 1]
            got = self.record("s.yaml", seed, *start)[0][:, 1]
            self.assertLess(np.sqrt(np.mean((got - wanted) ** 2)), 0.05 * wanted.std())
        return result

    def test_the_rate_of_a_pendulum(self):
        self.others = ("--init=v=0",)
        model = "{odes: {y: v, v: -5*sin(y) - 0.2*v}, initial: {y: 2, v: 1.5}}"
        result = self.discover(model, -1.5, driven=False)
        self.assertEqual(result["states"], ["y", "y_rate"])
        self.assertEqual(result["unmeasured"], {"y_rate": {"kind": "rate", "source": "y"}})
        expected = {"y": {"y_rate": 1}, "y_rate": {"sin(y)": -5, "y_rate": -0.2}}
        self.assert_equations(result, expected, 0.02)
        self.assertIn("adds y_rate, the rate of y", " ".join(result["notes"]))

    def test_a_lag_starts_where_the_measured_state_rests(self):
        self.others = ("--init=h=1",)
        model = "{inputs: {u: 0}, odes: {y: (20 - y)/4 + 3*h, h: (u - h)/1.5}, initial: {y: 20}}"
        (lag,) = self.discover(model, 32)["unmeasured"].values()
        self.assertEqual((lag["kind"], lag["source"]), ("lag", "u"))
        # Two lags in a row commute.
        self.assertLess(min(abs(lag["time"] / time - 1) for time in (1.5, 4)), 0.05)

    def test_a_dead_time_between_the_rows(self):
        result = self.discover("{inputs: {u: 0}, odes: {y: 'delay(u, 1.27) - y/3'}}", 2)
        self.assertEqual((result["states"], result["inputs"]), (["y"], ["u"]))
        self.assertAlmostEqual(result["unmeasured"]["u_delayed"]["time"], 1.27, delta=0.01)
        self.assert_equations(result, {"y": {"y": -1 / 3, "u_delayed": 1}}, 0.02)

    def test_a_dead_time_is_judged_by_its_own_equation(self):
        u, y = np.repeat(np.random.RandomState(2).uniform(0, 2, 12), 40), [1]
        for late in np.r_[[u[0]] * 14, u[:-15]]:
            y.append(2 * late + (y[-1] - 2 * late) * np.exp(-0.06))
        rows = np.c_[noisy(np.c_[np.arange(480) * 0.1, y], 0.01), u]
        result = self.fit(self.save(rows, "t,y,u"), "--inputs=u", validate=True)
        self.assert_equations(result, {"y": {"y": -0.6, "u_delayed": 1.2}}, 0.02)
        self.assertEqual(result["validation"]["verdict"], "good", result["validation"]["reasons"])

    def test_an_opening_that_shows_a_rate_is_no_start_up(self):
        t = np.arange(420) * 0.1
        rows = noisy(np.c_[t, np.exp(-0.09 * t) - np.exp(-1.1 * t)], 0.005)
        result = self.fit(self.save(rows, "t,y"))
        expected = {"y": {"y_rate": 1}, "y_rate": {"y": -0.099, "y_rate": -1.19}}
        self.assert_equations(result, expected, 0.05)
        self.assertEqual(result["rows_used"], 420)

    def test_a_population_that_reacts_late(self):
        model = "{odes: {y: '1.8*y*(1 - delay(y, 1))'}, initial: {y: 0.3}}"
        result = self.discover(model, 0.6, driven=False)
        self.assertAlmostEqual(result["unmeasured"]["y_delayed"]["time"], 1, delta=0.01)

    def test_nothing_is_added_where_the_measured_states_do(self):
        result = self.discover("{inputs: {u: 0}, odes: {y: u - 0.5*y - 0.2*y**3}}", 1, share=0.03)
        self.assertEqual((result["states"], result["unmeasured"]), (["y"], {}))
        self.assert_equations(result, {"y": {"y": -0.5, "u": 1, "y**3": -0.2}}, 0.1)

    def test_a_start_value_may_read_another(self):
        model = self.write(
            "m.yaml", "{odes: {a: 0, b: 0, c: 0}, initial: {a: 1 + start(b), b: 2*start(c), c: 3}}"
        )
        for options, expected in [((), [7, 6, 3]), (("--init=c=5",), [11, 10, 5])]:
            run = table(self.malkus("simulate", model, "--t-end=1", *options).stdout)
            self.assertEqual([run[name][0] for name in "abc"], expected)
        for initial in ("{a: start(a)}", "{a: start(b) + b}", "{a: start(t)}"):
            model = self.write("m.yaml", f"{{odes: {{a: 0, b: 0}}, initial: {initial}}}")
            self.assertIn("must be constant", self.malkus("check", model, status=2).stderr)


class UsableTest(FittingTest):
    def validation(self, *arguments):
        return self.fit(*arguments, validate=True)["validation"]

    def test_equations_that_the_trajectory_cannot_tell_apart_are_not_good(self):
        # From this start y stays x/2, so either can stand for the other.
        rows = integrate(lambda _, x, y: (-x * y, -2 * y * y), [2, 1], np.arange(200) * 0.03)
        rows = np.c_[rows[:, 0], 2 * rows[:, 2], rows[:, 2]]
        validation = self.validation(self.save(noisy(rows, 0.01), "t,x,y"))
        self.assertEqual(validation["verdict"], "doubtful")
        self.assertIn("fits about as well", validation["reasons"][0])

    def test_data_on_one_cycle_are_not_good_until_another_start_is_added(self):
        def swing(size, share, name):
            t = np.arange(700) * 0.04
            rows = np.c_[t, 3 + size * np.sin(2 * t), size * np.sin(2 * t + 1)]
            return self.save(noisy(rows, share), "t,x,y", name)

        for share in (0, 0.02):
            validation = self.validation(swing(1, share, "a.csv"))
            self.assertEqual(validation["verdict"], "doubtful")
            self.assertIn("x and y stay on one closed curve", validation["reasons"][0])
            both = self.validation("a.csv", swing(0.5, share, "b.csv"))
            self.assertEqual(both["verdict"], "good", both["reasons"])

    def test_the_effect_between_two_levels_of_an_input_is_unknown(self):
        for levels, warned in (([1, 3], True), ([1, 3, 2], False)):
            y, rows = 0, []
            for i, u in enumerate(np.repeat(levels * 6, 40)):
                rows.append((i * 0.1, y, u))
                y = u * u + (y - u * u) * np.exp(-0.07)
            warnings = self.fit(self.save(rows, "t,y,u"), "--inputs=u")["warnings"]
            self.assertEqual("u takes only the values 1 and 3" in " ".join(warnings), warned)

    def test_equations_that_fail_from_other_starts_are_not_good(self):
        # On the unit circle the last terms vanish. Outside it they drive a run away.
        t = np.arange(120) * 0.05
        data = self.save(np.c_[t, np.sin(t), np.cos(t)], "t,x,y")
        fixed = ("--degree=0", "--exclude=1", "--fix=x: y = 1; y: x = -1")
        self.assertEqual(self.validation(data, *fixed)["verdict"], "good")
        validation = self.validation(data, *fixed, "--fix=x: x*max(x**2 + y**2 - 1.1, 0) = 20")
        self.assertEqual(validation["verdict"], "doubtful")
        self.assertIn("other starts within the data's range", validation["reasons"][0])

    def test_a_swing_that_does_not_die_away_as_the_data_do_is_not_good(self):
        rows = integrate(lambda _, x, v: (v, -x - 0.008 * v), [1, 0], np.arange(2000) * 0.1, 1)
        fixed = ("--degree=0", "--exclude=1", "--fix=x: v = 1; v: x = -1")
        validation = self.validation(self.save(rows, "t,x,v"), *fixed)
        self.assertNotEqual(validation["verdict"], "good")
        self.assertIn("in the last quarter", " ".join(validation["reasons"]))
