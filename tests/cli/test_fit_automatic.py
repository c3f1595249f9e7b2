"""The automatic fit, on data whose equations are known."""

import json

import numpy as np
from fitting import LORENZ, SYSTEMS, FittingTest, integrate, noisy, recovery, rows_of, terms_of

CLEAN = rows_of("lorenz")


def lorenz(_, x, y, z):
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


class RecoveryTest(FittingTest):
    def test_finds_exactly_the_true_terms_of_twelve_systems(self):
        _, address = self.serve()
        tolerances = {"0": 1e-3, "1": 0.05, "5": 0.2, "10": 0.3}
        for number, system in enumerate(SYSTEMS.values()):
            case = recovery.write_system(system, recovery.SEED + 100 * number, self.folder)
            for percent, name in case["data"].items():
                with self.subTest(name):
                    result = self.fit(name, "--degree", case["degree"], "--server", address)
                    self.assert_equations(result, case["expected"], tolerances[percent])

    def test_units_change_only_the_coefficients(self):
        rows = noisy(CLEAN, 0.05)
        plain = self.fit(self.save(rows), "--degree=3")["equations"]
        scaled = self.fit(self.save(rows * [1e-3, 1e6, 1, 1e-6]), "--degree=3")
        scales = {"x": 1e6, "y": 1, "z": 1e-6}
        expected = {
            state: {
                term: 1e3 * c * scales[state] / eval(term, dict(scales))
                for term, c in terms.items()
            }
            for state, terms in plain.items()
        }
        self.assertEqual(terms_of(plain), terms_of(LORENZ))
        self.assert_equations(scaled, expected, 1e-6)

    def test_uneven_steps(self):
        times = np.cumsum(np.random.RandomState(0).exponential(0.005, 3000))
        rows = integrate(lorenz, [-8, 8, 27], times, substeps=4)
        self.assert_equations(self.fit(self.save(rows)), LORENZ, 1e-4)
        result = self.fit(self.save(noisy(rows, 0.02)), validate=True)
        self.assert_equations(result, LORENZ, 0.15)
        self.assertEqual(result["validation"]["verdict"], "good")

    def test_short_series(self):
        self.assert_equations(self.fit(self.save(CLEAN[:400:3][:60])), LORENZ, 0.01)

    def test_records_of_eight_rows(self):
        t = np.arange(8) * 0.5
        result = self.fit(self.save(np.c_[t, 1 + 2 * np.exp(-0.4 * t)], "t,x"))
        self.assert_equations(result, {"x": {"1": 0.4, "x": -0.4}}, 1e-3)
        rows = noisy(CLEAN, 0.001)
        files = [self.save(rows[i : i + 8], name=f"{i}.csv") for i in range(0, 5000, 125)]
        result = self.fit(*files)
        self.assert_equations(result, LORENZ, 0.05)
        self.assertEqual(result["rows_used"], 320)

    def test_long_series_are_sketched_on_a_part_and_fitted_to_all(self):
        rows = integrate(lorenz, [-8, 8, 27], np.arange(30_000) * 0.005, substeps=1)
        result = self.fit(self.save(noisy(rows, 0.05)))
        self.assertEqual(result["rows_used"], 30_000)
        self.assert_equations(result, LORENZ, 0.03)

    def test_a_parameter_across_trajectories(self):
        files = []
        for i, k in enumerate([0.1, 0.3, 0.6]):
            rows = integrate(lambda _, x, v, k=k: (v, -x - k * v), [1, i], np.arange(300) * 0.05)
            files.append(
                self.save(np.c_[noisy(rows, 0.01, i), np.full(300, k)], "t,x,v,k", f"{i}.csv")
            )
        result = self.fit(*files, "--inputs=k", validate=True)
        self.assert_equations(result, {"x": {"v": 1}, "v": {"x": -1, "v*k": -1}}, 0.02)
        self.assertEqual(result["validation"]["verdict"], "good")

    def test_an_input_that_is_held_between_jumps(self):
        levels = np.random.RandomState(0).uniform(-1, 1, 60)
        pieces, state = [], [0, 0]
        for i, u in enumerate(levels):
            times = (25 * i + np.arange(26)) * 0.1
            rows = integrate(
                lambda _, x, v, u=u: (v, 2 * u - x - 0.5 * v), state, times, substeps=2
            )
            pieces.append(np.c_[rows[:-1], np.full(25, u)])
            state = rows[-1, 1:]
        result = self.fit(self.save(np.vstack(pieces), "t,x,v,u"), "--inputs=u", validate=True)
        self.assert_equations(result, {"x": {"v": 1}, "v": {"x": -1, "v": -0.5, "u": 2}}, 1e-4)
        self.assertEqual(result["validation"]["verdict"], "good")


class LibraryTest(FittingTest):
    def setUp(self):
        super().setUp()
        rows = integrate(
            lambda _, a, w: (w, -0.1 * w - 2 * np.sin(a)), [3, 0], np.arange(1500) * 0.03, 2
        )
        self.pendulum = self.save(noisy(rows, 0.02), "t,a,w")

    def test_fourier_terms(self):
        expected = {"a": {"w": 1}, "w": {"w": -0.1, "sin(a)": -2}}
        self.assert_equations(self.fit(self.pendulum, "--fourier=2"), expected, 0.02)

    def test_expressions_of_states_and_time(self):
        rows = integrate(
            lambda t, x: [1 + np.sin(2 * t) - 3 * x / (1 + x)], [4], np.arange(900) * 0.03, 2
        )
        terms = "x/(1+x); sin(2*t); exp(-x); x*x"
        result = self.fit(self.save(noisy(rows, 0.002), "t,x"), "--terms", terms, validate=True)
        self.assert_equations(result, {"x": {"1": 1, "sin(2*t)": 1, "x/(1+x)": -3}}, 0.02)
        self.assertEqual(result["candidate_count"], 6)
        self.assertEqual(result["validation"]["verdict"], "good")

    def test_fixed_terms_need_not_be_candidates(self):
        result = self.fit(self.pendulum, "--fix", "w: sin(a) = -2; a:w=1")
        self.assert_equations(result, {"a": {"w": 1}, "w": {"w": -0.1, "sin(a)": -2}}, 0.02)
        self.assertEqual(result["equations"]["w"]["sin(a)"], -2)

    def test_a_term_is_excluded_from_one_equation_only(self):
        equations = self.fit(self.pendulum, "--terms=sin(a)", "--exclude=w:w")["equations"]
        self.assertIn("w", equations["a"])
        self.assertNotIn("w", equations["w"])

    def test_a_library_that_lacks_a_term_is_called_an_approximation(self):
        self.assertIn(
            "w is an approximation", " ".join(self.fit(self.pendulum, "--degree=2")["warnings"])
        )


class DamagedDataTest(FittingTest):
    def test_dozens_of_glitches_are_found_and_left_out(self):
        for share in (0, 0.02):
            random = np.random.RandomState(1)
            rows = noisy(CLEAN, share)
            struck = random.choice(len(rows), 60, replace=False)
            for row in struck:
                size = random.choice([-1, 1]) * random.choice([4, 20, 9999])
                rows[row : row + random.choice([1, 1, 2, 5]), random.randint(1, 4)] += size
            result = self.fit(self.save(rows), validate=True)
            self.assert_equations(result, LORENZ, 0.06 if share else 1e-4)
            spans = [(span["t_first"], span["t_last"]) for span in result["unused"]]
            for t in rows[struck, 0]:
                self.assertTrue(any(first <= t <= last for first, last in spans), t)
            self.assertGreater(result["rows_used"], 4700)
            self.assertEqual(result["validation"]["verdict"], "good")

    def test_glitches_that_die_away_or_are_ragged(self):
        for shape in (
            lambda _: np.exp(-np.arange(30) / 3),
            lambda random: random.standard_normal(9),
        ):
            random = np.random.RandomState(2)
            rows = noisy(CLEAN, 0.01)
            for row in random.choice(4900, 40):
                disturbance = 15 * shape(random)
                rows[row : row + len(disturbance), random.randint(1, 4)] += disturbance
            self.assert_equations(self.fit(self.save(rows)), LORENZ, 0.1)

    def test_sound_data_lose_no_rows(self):
        for name, system in SYSTEMS.items():
            data = self.save(rows_of(name), ",".join(["t", *system.equations]))
            result = self.fit(data, "--degree", system.degree)
            self.assertEqual((result["rows_used"], result["warnings"]), (5000, []), name)

    def test_a_sensor_that_drops_out(self):
        rows = CLEAN.copy()
        for row in range(150, 5000, 200):
            rows[row : row + 25, 3] = 0
        result = self.fit(self.save(rows))
        self.assert_equations(result, LORENZ, 1e-4)
        self.assertIn("25 stretches where z is frozen", result["warnings"][0])

    def test_a_start_up_transient_is_dropped_and_reported(self):
        def warming(t, x, y, z):
            return np.array(lorenz(t, x, y, z)) * (1 - np.exp(-5 * t))

        result = self.fit(self.save(integrate(warming, [-8, 8, 27], np.arange(5000) * 0.0075, 2)))
        self.assert_equations(result, LORENZ, 2e-3)
        (span,) = result["unused"]
        self.assertEqual((span["cause"], span["t_first"]), ("other_law", 0))
        self.assertLess(span["t_last"], 3)

    def test_an_empty_cell_splits_the_trajectory(self):
        rows = CLEAN.copy()
        rows[1000:1100, 2] = np.nan
        for options in ([], ["--threshold=0.1"]):
            result = self.fit(self.save(rows), *options)
            self.assert_equations(result, LORENZ, 0.05 if options else 1e-4)
            self.assertEqual(result["rows_used"], 4900)
            self.assertIn("data.csv:1002:3: y has no value", result["warnings"][0])

    def test_rows_where_a_sensor_froze_are_left_out(self):
        rows = noisy(CLEAN, 0.01)
        for start in range(50, 4900, 120):
            rows[start : start + 4, 1] = rows[start - 1, 1]
        result = self.fit(self.save(rows))
        self.assert_equations(result, LORENZ, 0.02)
        self.assertIn("where x is frozen", result["warnings"][0])

    def test_rounding_is_not_taken_for_a_frozen_sensor(self):
        for share in (0, 0.01, 0.05):
            rows = noisy(CLEAN, share)
            rows[:, 1:] = np.round(rows[:, 1:], 1)
            self.assertNotIn("frozen", " ".join(self.fit(self.save(rows))["warnings"]))

    def test_a_constant_column_is_explained(self):
        result = self.fit(self.save(np.c_[CLEAN, np.full(5000, 7)], "t,x,y,z,c"), validate=True)
        self.assert_equations(result, LORENZ | {"c": {}}, 1e-4)
        self.assertIn("c is constant at 7", result["warnings"][0])
        self.assertEqual(result["validation"]["verdict"], "good")

    def test_a_redundant_column_is_explained(self):
        result = self.fit(
            self.save(np.c_[CLEAN, 2 * CLEAN[:, 1]], "t,x,y,z,w"), "--inputs=w", validate=True
        )
        self.assert_equations(result, LORENZ, 1e-4)
        self.assertIn("collinear in these data (w = 2*x", result["warnings"][0])
        self.assertEqual(result["validation"]["verdict"], "doubtful")

    def test_a_column_computed_from_noisy_ones_does_not_mislead(self):
        rows = noisy(CLEAN, 0.05)
        data = self.save(np.c_[rows, 100 - rows[:, 1] - rows[:, 3]], "t,x,y,z,w")
        self.assert_equations(self.fit(data, "--inputs=w"), LORENZ, 0.15)

    def test_a_computed_column_does_not_mislead_when_the_file_rounds_it(self):
        rows = noisy(CLEAN, 0.01)
        fahrenheit = np.round(1.8 * rows[:, 1] + 32, 3)
        result = self.fit(self.save(np.c_[rows, fahrenheit], "t,x,y,z,w"))
        self.assert_equations(result, LORENZ | {"w": {"x": -18, "y": 18}}, 0.02)
        self.assertIn("(w = 32 + 1.8*x;", result["warnings"][0])

    def test_a_product_of_noisy_columns_enters_no_term(self):
        rows = noisy(CLEAN, 0.01)
        data = self.save(np.c_[rows, np.round(rows[:, 1] * rows[:, 2], 3)], "t,x,y,z,power")
        result = self.fit(data, "--inputs=power")
        self.assert_equations(result, LORENZ, 0.02)
        self.assertIn("power was computed from products", " ".join(result["warnings"]))

    def test_the_square_of_a_computed_root_enters_no_term(self):
        rows = noisy(CLEAN, 0.01)
        for root in (np.hypot(rows[:, 1], rows[:, 2]), np.sqrt(rows[:, 3])):
            data = self.save(np.c_[rows, np.round(root, 3)], "t,x,y,z,w")
            self.assert_equations(self.fit(data, "--inputs=w"), LORENZ, 0.02)

    def test_a_difference_in_time_is_doubted(self):
        rows = noisy(CLEAN, 0.01)
        for rate in (np.gradient(rows[:, 1]), np.diff(rows[:, 1], prepend=rows[0, 1])):
            result = self.fit(self.save(np.c_[rows, rate], "t,x,y,z,w"), validate=True)
            self.assertIn("w shares its noise with x", " ".join(result["warnings"]))
            self.assertNotEqual(result["validation"]["verdict"], "good")


class PlantTest(FittingTest):
    """A linear plant, where products of its signals fit as well as the signals do."""

    def respond(self, u):
        """Return the rows (t, x, v, u) of v' = -4 x - 0.5 v + 2 u, from rest."""
        rows = [[0, 0, 0]]
        for step, held in enumerate(u[:-1]):

            def rates(_, x, v, held=held):
                return v, -4 * x - 0.5 * v + 2 * held

            rows.append(integrate(rates, rows[-1][1:], np.array([step, step + 1]) * 0.02, 1)[1])
        return np.c_[np.array(rows), u]

    def assert_found(self, rows, expected):
        for seed in range(8):
            with self.subTest(seed=seed):
                data = self.save(np.c_[noisy(rows[:, :3], 0.02, seed), rows[:, 3]], "t,x,v,u")
                self.assert_equations(self.fit(data, "--inputs=u"), expected, 0.02)

    def test_an_input_may_change_every_few_rows(self):
        random = np.random.RandomState(0)
        expected = {"x": {"v": 1}, "v": {"x": -4, "v": -0.5, "u": 2}}
        for name, u in (
            ("any level for two rows", np.repeat(random.uniform(-1, 1, 1500), 2)),
            ("a switch at any row", random.randint(0, 2, 3000)),
            ("a switch at every third", np.repeat(random.randint(0, 2, 1000), 3)),
        ):
            rows = self.respond(u)
            for share, rtol in ((0, 1e-3), (0.02, 0.03)):
                with self.subTest(name, share=share):
                    data = self.save(np.c_[noisy(rows[:, :3], share), u], "t,x,v,u")
                    result = self.fit(data, "--inputs=u", validate=True)
                    self.assert_equations(result, expected, rtol)
                    self.assertEqual(result["rows_used"], 3000)
                    self.assertEqual(result["validation"]["verdict"], "good")

    def test_a_state_far_from_zero_does_not_stand_in_for_a_constant(self):
        rows = self.respond(np.repeat(np.random.RandomState(1).choice([-1, 1], 60), 50))
        expected = {"x": {"v": 1}, "v": {"1": 1200, "x": -4, "v": -0.5, "u": 2}}
        self.assert_found(rows + np.array([0, 300, 0, 0]), expected)

    def test_products_of_several_states_far_from_zero_do_not_stand_in_for_them(self):
        def rates(_, x, y, z):
            return y - 0.05 * x, 0.5 * z - x - 0.05 * y, 0.2 * x - 0.7 * y - 0.3 * z

        rows = integrate(rates, [2, 0, 1], np.arange(3000) * 0.02, 1)
        expected = {"x": set("1xy"), "y": set("1xyz"), "z": set("1xyz")}
        for offsets in ([0, 100, 100, 100], [0, 300, 293, 101]):
            for seed in range(4):
                result = self.fit(self.save(noisy(rows, 0.1, seed) + offsets))
                self.assertEqual(terms_of(result["equations"]), expected)

    def test_a_step_response_gives_no_product_with_the_input(self):
        rows = self.respond(np.arange(2000) >= 500)
        self.assert_found(rows, {"x": {"v": 1}, "v": {"x": -4, "v": -0.5, "u": 2}})


class EnsembleTest(FittingTest):
    def test_intervals_cover_the_true_coefficients(self):
        _, address = self.serve()
        covered = []
        for name in ("lorenz", "van_der_pol", "lotka_volterra"):
            system, rows = SYSTEMS[name], rows_of(name)[:2000]
            for seed in range(12):
                data = self.save(noisy(rows, 0.05, seed), ",".join(["t", *system.equations]))
                options = ["--ensemble=50", "--degree", system.degree, "--server", address]
                ensemble = self.fit(data, *options)["ensemble"]
                for state, terms in system.equations.items():
                    for term, value in terms.items():
                        found = ensemble[state][term]
                        covered.append(found["low"] <= value <= found["high"])
                        self.assertLess(found["high"] - found["low"], abs(value))
        self.assertGreater(np.mean(covered), 0.85)

    def test_true_terms_are_included_and_others_seldom(self):
        data = self.save(noisy(CLEAN, 0.01))
        for options in ([], ["--threshold=0.5"]):
            ensemble = self.fit(data, "--ensemble=100", *options)["ensemble"]
            for state, true in LORENZ.items():
                for term in {*true, *ensemble[state]}:
                    inclusion = ensemble[state][term]["inclusion"]
                    self.assertAlmostEqual(inclusion, int(term in true), delta=0.3)

    def test_a_seed_gives_one_result_whatever_the_workers(self):
        data = self.save(noisy(CLEAN, 0.1))

        def ensemble(seed, workers):
            options = ["--json", "--no-validate", "--ensemble=40", "--seed", seed]
            done = self.malkus("fit", data, *options, env={"MALKUS_WORKERS": workers})
            return json.loads(done.stdout)["ensemble"]

        self.assertEqual(ensemble(3, "1"), ensemble(3, "5"))
        self.assertNotEqual(ensemble(3, "1"), ensemble(4, "1"))


class VerdictTest(FittingTest):
    def validation(self, *arguments):
        return self.fit(*arguments, validate=True)["validation"]

    def test_the_true_equations_are_good_even_under_noise(self):
        for share in (0, 0.1):
            validation = self.validation(self.save(noisy(CLEAN, share)))
            self.assertEqual(validation["verdict"], "good", validation["reasons"])
            self.assertGreater(validation["horizon"], 10 * validation["persistence_horizon"])
            self.assertAlmostEqual(
                validation["statistics"]["z"]["data_std"], CLEAN[:, 3].std(), delta=0.3
            )

    def test_noisy_starts_do_not_count_against_a_relaxation_oscillator(self):
        data = self.save(noisy(rows_of("van_der_pol"), 0.05), "t,x,y")
        self.assertEqual(self.validation(data, "--degree=3")["verdict"], "good")

    def test_data_that_come_to_rest_are_judged_where_they_move(self):
        rows = integrate(lambda _, x, v: (v, -x - 0.5 * v), [1, 0], np.arange(3000) * 0.05, 1)
        validation = self.validation(self.save(noisy(rows, 0.05), "t,x,v"))
        self.assertEqual(validation["verdict"], "good")
        self.assertIn("could not be held out", " ".join(validation["reasons"]))

    def test_wrong_terms_on_a_limit_cycle_are_not_good(self):
        # Only the approach to the cycle tells the terms from those with mu for x^2 + y^2.
        true = {"x": {"x", "y", "x**3", "x*y**2"}, "y": {"x", "y", "x**2*y", "y**3"}}
        for mu, start in [(0.25, 0.1), (1, 0.05)]:

            def hopf(_, x, y, mu=mu):
                return (mu - x * x - y * y) * x - y, (mu - x * x - y * y) * y + x

            rows = integrate(hopf, [start, 0], np.arange(5000) * 0.06, 1)
            for share, right in [(0.01, True), (0.1, False)]:
                data = self.save(noisy(rows, share), "t,x,y")
                result = self.fit(data, "--degree=3", validate=True)
                self.assertEqual(terms_of(result["equations"]) == true, right)
                self.assertEqual(result["validation"]["verdict"], "good" if right else "doubtful")

    def test_near_equations_are_good_whichever_way_a_chaotic_transient_ends(self):
        # At k = 0.13 the wheel ends up turning steadily, one way or the other. These equations
        # are within a few per cent, so their own transients are longer or shorter than its.
        fixed = (
            "--fix=omega: omega = -0.4177; omega: x_cm = -0.7953; omega: 1 = -0.0022",
            "--fix=x_cm: omega*y_cm = -1; x_cm: x_cm = -0.1299",
            "--fix=y_cm: 1 = 0.12947; y_cm: omega*x_cm = 1; y_cm: y_cm = -0.13",
        )
        for start, after in [(0.12, 72), (0.14, 74), (0.22, 82), (0.27, 87)]:
            with self.subTest(start):
                run = ("--set=k=0.13", f"--init=omega={start}", "-o", "w.npy")
                self.malkus("simulate", "waterwheel", *run)
                options = ("--degree=0", "--exclude=1", f"--after={after}")
                validation = self.validation("w.npy", *options, *fixed)
                self.assertEqual(validation["verdict"], "good", validation["reasons"])

    def test_equations_without_their_damping_are_bad(self):
        rows = integrate(
            lambda _, x, v: (v, -np.sin(x) - 0.05 * v), [2.5, 0], np.arange(6000) * 0.1, 1
        )
        fixed = ("--degree=0", "--fix=x: v = 1; v: sin(x) = -1", "--exclude=1")
        self.assertEqual(self.validation(self.save(rows, "t,x,v"), *fixed)["verdict"], "bad")

    def test_growth_is_not_a_blow_up(self):
        t = np.arange(1000) * 0.02
        self.assertEqual(self.validation(self.save(np.c_[t, np.exp(t)], "t,x"))["verdict"], "good")

    def test_noise_and_random_walks_are_bad(self):
        steps = np.random.RandomState(0).standard_normal((3000, 3))
        for values in (steps, steps.cumsum(axis=0)):
            for options in ([], ["--threshold=0.01"]):
                data = self.save(np.c_[np.arange(3000) * 0.1, values])
                self.assertEqual(self.validation(data, *options)["verdict"], "bad")

    def test_a_missing_state_or_degree_is_not_good(self):
        data = self.save(CLEAN)
        self.assertEqual(self.validation(data, "--states=x,y")["verdict"], "bad")
        self.assertEqual(self.validation(data, "--degree=1")["verdict"], "bad")

    def test_a_blow_up_is_bad_and_says_when(self):
        validation = self.validation(self.save(CLEAN), "--degree=0", "--fix=z:z**2=1")
        self.assertEqual((validation["verdict"], validation["stays_finite"]), ("bad", False))
        # z' = z^2 + c from z = 27, where c is near -640, has its pole at about 0.07.
        self.assertRegex(validation["reasons"][0], r"runs fail; one at t = 0\.0\d+: .*z")
