"""The intervals of `malkus calibrate` hold the truth, and it says what the data cannot tell."""

import numpy as np
from calibrating import CalibrationTest, autoregressive
from scipy.optimize import brentq, minimize_scalar

LOGISTIC = "{inputs: {r: 1, K: 5}, odes: {x: r*x*(1 - x/K)}, initial: {x: 0.5}}"
TRIALS = 150


def logistic(t, r=0.8, capacity=10, start=0.5):
    return capacity / (1 + (capacity / start - 1) * np.exp(-r * t))


class IntervalTest(CalibrationTest):
    def logistic_data(self, count=100, correlation=0, deviation=0.2):
        t = np.linspace(0, 12, count)
        return {
            "t": t,
            "x": logistic(t) + deviation * autoregressive(self.random, count, correlation),
        }

    def trials(self, count, correlation):
        """Return how often the intervals hold the truth, their width, and how often it warns."""
        model = self.write("m.yaml", LOGISTIC)
        results = [
            self.calibrate(
                model, self.save(self.logistic_data(count, correlation)), "--estimate=r,K"
            )
            for _ in range(TRIALS)
        ]
        held, widths = [], []
        for path, truth in (("r", 0.8), ("K", 10)):
            value, low, high = np.array(
                [
                    [each["estimates"][path][key] for each in results]
                    for key in ("value", "low", "high")
                ]
            )
            held.append(np.mean((low < truth) & (truth < high)))
            widths.append(
                np.median(high - low) / (2 * 1.96 * np.sqrt(np.mean((value - truth) ** 2)))
            )
        return (
            min(held),
            max(widths),
            np.mean(["systematic" in str(each["warnings"]) for each in results]),
        )

    def test_coverage(self):
        for count, correlation in [(100, 0), (15, 0), (200, 0.9), (50, 0.9)]:
            with self.subTest(count=count, correlation=correlation):
                held, width, warned = self.trials(count, correlation)
                self.assertGreaterEqual(held, 0.9)
                # In widths of the interval that one who knew the noise would give.
                self.assertLess(width, 2 if correlation else 1.6)
                self.assertLess(warned, 0.1)

    def test_errors_that_columns_share_or_that_follow_the_value(self):
        text = "{inputs: {k: 1}, odes: {x: -k*x, y: -k*y, z: -k*z}, initial: {x: 1, y: 1, z: 1}}"
        model = self.write("m.yaml", text)
        t = np.linspace(0, 8, 40)
        curve = np.exp(-0.5 * t)

        def shared():
            error = 0.02 * self.random.standard_normal(40)
            return {"t": t} | {
                name: curve + error + 0.006 * self.random.standard_normal(40) for name in "xyz"
            }

        def proportional():
            return {"t": t, "x": curve * (1 + 0.1 * self.random.standard_normal(40))}

        for make, path, truth in [(shared, "k", 0.5), (proportional, "x.init", 1)]:
            estimates = [
                self.calibrate(model, self.save(make()), "--estimate=k,x.init")["estimates"][path]
                for _ in range(TRIALS)
            ]
            held = np.mean([each["low"] < truth < each["high"] for each in estimates])
            self.assertGreaterEqual(held, 0.9, make.__name__)

    def test_a_parameter_that_cancels_stays_and_spoils_nothing(self):
        text = "{inputs: {m: 0.7, g: 9.81},"
        text += " odes: {x: v, v: -(m*g*sin(x) + 0.1*m*v)/(1.3*m)}, initial: {x: 1}}"
        model = self.write("m.yaml", text)
        data = self.save(self.noisy(self.truth(model, "--t-end=5", "--dt=0.1", "--record=x"), 0.05))
        both, alone = (
            self.calibrate(model, data, "--estimate", each)["estimates"]
            for each in ("m,g=9", "g=9")
        )
        self.assertAlmostEqual(both["m"]["value"], 0.7, delta=0.01)
        self.assertIsNone(both["m"]["std_error"])
        self.assertAlmostEqual(both["g"]["std_error"] / alone["g"]["std_error"], 1, delta=0.01)

    def test_a_start_that_is_given_is_no_evidence_of_the_noise(self):
        data = self.save({"t": [0, 1], "x": [0.5, 1.1]})
        result = self.calibrate(self.write("m.yaml", LOGISTIC), data, "--estimate=r")
        self.assertIsNone(result["estimates"]["r"]["std_error"])

    def test_a_wrong_model_shows_in_few_rows(self):
        t = np.linspace(0, 6, 8)
        result = self.calibrate(
            self.write("m.yaml", LOGISTIC),
            self.save({"t": t, "x": 2 + np.cos(2 * t)}),
            "--estimate=r,K",
        )
        self.assertIn("the model is wrong", " ".join(result["warnings"]))

    def test_a_product_is_not_determined_but_the_rest_is(self):
        model = self.write(
            "m.yaml",
            "{inputs: {a: 1, b: 2, K: 5, idle: 1}, odes: {x: a*b*x*(1 - x/K)}, initial: {x: 0.5}}",
        )
        result = self.calibrate(model, self.save(self.logistic_data()), "--estimate=a,b,K,idle")
        estimates = result["estimates"]
        self.assertAlmostEqual(estimates["a"]["value"] * estimates["b"]["value"], 0.8, delta=0.01)
        self.assertEqual([estimates[path]["std_error"] for path in ("a", "b", "idle")], [None] * 3)
        self.assertRegex(result["warnings"][0], "do not determine a, b and idle")
        self.assert_recovers(result, {"K": 10}, 0.02)

    def test_a_parameter_that_runs_away_is_not_determined(self):
        """Early growth says only that the capacity is large."""
        t = np.linspace(0, 2, 40)
        data = self.save(self.noisy({"t": t, "x": 0.5 * np.exp(0.8 * t)}, 0.05))
        result = self.calibrate(self.write("m.yaml", LOGISTIC), data, "--estimate=r,K")
        self.assertIsNone(result["estimates"]["K"]["std_error"])
        self.assertRegex(result["warnings"][0], "do not determine K")
        self.assertAlmostEqual(result["estimates"]["r"]["value"], 0.8, delta=0.05)

    def test_as_many_unknowns_as_measurements_leave_no_error_bar(self):
        data = self.save({"t": [1, 2], "x": logistic(np.array([0, 1]))})
        result = self.calibrate(self.write("m.yaml", LOGISTIC), data, "--estimate=r,x.init")
        self.assertEqual([each["std_error"] for each in result["estimates"].values()], [None] * 2)
        self.assertIn("no more measurements than unknowns", result["warnings"][0])

    def test_exact_data_are_known_only_as_well_as_the_solver_computes(self):
        data = self.save(self.logistic_data(deviation=0))
        result = self.calibrate(self.write("m.yaml", LOGISTIC), data, "--estimate=r,K")
        r = result["estimates"]["r"]
        self.assertTrue(0.8 - 1e-6 < r["low"] < 0.8 < r["high"] < 0.8 + 1e-6, r)
        self.assertEqual(result["warnings"], [])

    def test_a_column_in_another_unit_is_pointed_out(self):
        model = self.write("m.yaml", LOGISTIC[:-1] + ", ports: {x: {unit: m}}}")
        t, x = self.logistic_data(20).values()
        for unit, count in (("cm", 1), ("m", 0)):
            warnings = self.calibrate(
                model, self.save({"t": t, f"x [{unit}]": x}), "--estimate=r,K"
            )["warnings"]
            self.assertEqual(sum("x is in cm, but x is in m" in each for each in warnings), count)

    def test_a_wild_reading_is_named(self):
        data = self.logistic_data(25)
        data["x"][10] = 70
        result = self.calibrate(self.write("m.yaml", LOGISTIC), self.save(data), "--estimate=r,K")
        self.assertIn("x = 70 at t = 5 lies far from the model", " ".join(result["warnings"]))

    def test_at_a_bound(self):
        data = self.logistic_data()
        options = ("--estimate=r=0.5,K", "--bounds=r=:0.7", "--bounds=K=1:20")
        result = self.calibrate(self.write("m.yaml", LOGISTIC), self.save(data), *options)
        self.assertEqual(
            [result["estimates"]["r"][key] for key in ("value", "std_error")], [0.7, None]
        )
        self.assertIn("r is at its bound", result["warnings"][0])
        best = minimize_scalar(
            lambda k: ((logistic(data["t"], 0.7, k) - data["x"]) ** 2).sum(), (5, 15)
        )
        self.assertAlmostEqual(result["estimates"]["K"]["value"], best.x, delta=1e-3)

    def test_a_profile_ends_where_the_sum_of_squares_has_risen_alike(self):
        data = self.logistic_data(30, deviation=1.5)
        options = (self.write("m.yaml", LOGISTIC), self.save(data), "--estimate=r,K")
        r = self.calibrate(*options, "--profile")["estimates"]["r"]

        def profile(rate):
            return minimize_scalar(
                lambda k: ((logistic(data["t"], rate, k) - data["x"]) ** 2).sum(), (5, 15)
            ).fun

        self.assertGreater(r["high"] - r["value"], 1.1 * (r["value"] - r["low"]))
        high = brentq(lambda rate: profile(rate) - profile(r["low"]), r["value"], 5)
        self.assertAlmostEqual(r["high"], high, delta=0.01 * (high - r["value"]))

    def test_residuals_show_a_wrong_model(self):
        model = self.write(
            "m.yaml", "{inputs: {r: 1, K: 5}, odes: {x: r*(K - x)}, initial: {x: 0.5}}"
        )
        for count, deviation in [(100, 0.2), (20, 0.02), (300, 0.8)]:
            data = self.save(self.logistic_data(count, deviation=deviation))
            warnings = self.calibrate(model, data, "--estimate=r,K")["warnings"]
            self.assertIn("the residuals of x are systematic", " ".join(warnings), count)

    def test_an_optimum_with_a_twin_is_said_to_have_one(self):
        text = "{inputs: {a: 2, b: 0.5}, odes: {x: -a*x, y: x - b*y}, initial: {x: 1}}"
        model = self.write("m.yaml", text)
        data = self.save(self.noisy(self.truth(model, "--t-end=8", "--dt=0.2", "--record=y"), 0.01))
        result = self.calibrate(model, data, "--estimate=a=3,b=0.4", "--starts=30")
        self.assert_recovers(result, {"a": 2, "b": 0.5}, 0.05)
        self.assertRegex(result["warnings"][0], r"another optimum .* a = 0\.[45]")
