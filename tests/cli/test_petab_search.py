"""The optimum of a PEtab problem, its intervals, and the files that tell of them."""

import math
import shutil

import numpy as np
from harness import ROOT, table
from petab import PetabTest, exchange, measurement, normal, observable, parameter

LEVEL = "{inputs: {level: 1}, odes: {x: -x}, outputs: {a: level}}"
VALUES = np.array([1.2, 2.9, 2.0, 7.5, 1.7, 2.4, 3.3])
COUNT = len(VALUES)
Z = 1.959964


class SearchTest(PetabTest):
    def level(self, *options, level=None, **row):
        """Estimate one level and its noise from replicates."""
        noise = [] if "noise" in row else [parameter("sd", "", "log10", 1e-5, 1e5)]
        problem = self.problem(
            LEVEL,
            parameters=[level or parameter("level", "", "lin", 1e-3, 100), *noise],
            observables=[observable(**{"noise": "sd"} | row)],
            measurements=[measurement(1, each) for each in VALUES],
        )
        return self.calibrate(problem, "--starts=2", *options)

    def assert_estimates(self, result, tolerance=1e-3, **expected):
        found = [result["estimates"][name]["value"] for name in expected]
        np.testing.assert_allclose(found, list(expected.values()), tolerance)

    def test_normal_noise_gives_the_mean_and_fishers_intervals(self):
        result = self.level()
        self.assert_estimates(result, level=VALUES.mean(), sd=VALUES.std())
        level, sd = result["estimates"].values()
        np.testing.assert_allclose(level["std_error"], VALUES.std() / math.sqrt(COUNT), 1e-3)
        # The noise is on a logarithmic scale.
        factor = math.exp(Z / math.sqrt(2 * COUNT))
        np.testing.assert_allclose(
            [sd["low"], sd["high"]], VALUES.std() * factor ** np.r_[-1, 1], 1e-3
        )

    def test_a_profile_ends_where_the_likelihood_has_fallen_by_chi_squared(self):
        level, sd = self.level("--profile")["estimates"].values()
        reach = VALUES.std() * math.sqrt(math.exp(Z**2 / COUNT) - 1)
        np.testing.assert_allclose(
            [level["low"], level["high"]], VALUES.mean() + reach * np.r_[-1, 1], 5e-3
        )
        residuals = VALUES - VALUES.mean()
        for end in (sd["low"], sd["high"]):
            rise = normal(residuals, end).sum() - normal(residuals, VALUES.std()).sum()
            self.assertAlmostEqual(rise, Z**2 / 2, delta=0.02)

    def test_laplaces_law_gives_the_median(self):
        median = np.median(VALUES)
        spread = abs(VALUES - median).mean()
        # It starts on the kink of another measurement.
        result = self.level(level=parameter("level", 2.9), noiseDistribution="laplace")
        self.assert_estimates(result, level=median, sd=spread)
        self.assertAlmostEqual(
            result["negative_log_likelihood"], COUNT * (1 + math.log(2 * spread)), 4
        )

    def test_a_logarithmic_observable_gives_the_geometric_mean(self):
        logs = np.log10(VALUES)
        result = self.level(observableTransformation="log10")
        self.assert_estimates(result, level=10 ** logs.mean(), sd=logs.std())

    def test_noise_that_follows_the_model_is_part_of_the_likelihood(self):
        # The likelihood is stationary where 0.25 y² + mean(m) y - mean(m²) = 0.
        root = max(np.roots([0.25, VALUES.mean(), -(VALUES**2).mean()]))
        self.assert_estimates(self.level(noise="0.5*a"), level=root)

    def test_priors_move_the_optimum(self):
        grid = np.linspace(0.5, 4, 70001)
        misfit = normal(VALUES[:, None] - grid, 2).sum(axis=0)
        priors = {
            ("normal", "1;0.5"): normal(grid - 1, 0.5),
            ("laplace", "2;1"): abs(grid - 2),
            ("laplace", "2;0.1"): abs(grid - 2) / 0.1,
            ("logNormal", "0;0.3"): normal(np.log(grid), 0.3) + np.log(grid),
            ("parameterScaleNormal", "0;0.1"): normal(np.log10(grid), 0.1),
            ("uniform", "1;2"): 1e9 * (grid > 2),
        }
        for (kind, numbers), prior in priors.items():
            with self.subTest(kind):
                more = {"objectivePriorType": kind, "objectivePriorParameters": numbers}
                result = self.level(
                    level=parameter("level", "", "log10", 1e-3, 100, **more), noise=2
                )
                self.assert_estimates(result, level=grid[np.argmin(misfit + prior)])

    def test_the_starts_follow_the_initialisation_prior(self):
        """A staircase has no slope, so each search ends where it starts."""

        def best(**more):
            problem = self.problem(
                LEVEL,
                parameters=[parameter("level", 80, "lin", 0, 100, **more)],
                observables=[observable(formula="floor(a)")],
                measurements=[measurement(1, 0)],
            )
            return self.calibrate(problem, "--starts=30")["estimates"]["level"]["value"]

        self.assertLess(best(), 20)
        for kind, numbers in (
            ("uniform", "41;43"),
            ("normal", "42;0.1"),
            ("logLaplace", "3.74;0.001"),
        ):
            found = best(initializationPriorType=kind, initializationPriorParameters=numbers)
            self.assertAlmostEqual(found, 42, delta=1)

    def test_a_long_oscillation_is_fitted_from_afar(self):
        problem = self.problem(
            "{inputs: {w: 1}, odes: {a: b, b: -w**2*a}, initial: {a: 1}}",
            parameters=[parameter("w", 1.1, "log10", 0.1, 10)],
            observables=[observable(noise=0.05)],
            measurements=[measurement(t, math.cos(3 * t)) for t in np.linspace(0, 40, 160)],
        )
        self.assert_estimates(self.calibrate(problem, "--starts=1"), w=3)

    def test_a_search_needs_no_nominal_values_that_work(self):
        result = self.level(level=parameter("level", 0), observableTransformation="log")
        self.assert_estimates(result, level=np.exp(np.log(VALUES).mean()))

    def test_the_request_chooses_among_the_parameters(self):
        result = self.level("--set", "sd=2", "--estimate", "level=1", "--bounds", "level=:2")
        self.assertEqual({k: v["value"] for k, v in result["estimates"].items()}, {"level": 2})
        self.assertAlmostEqual(result["negative_log_likelihood"], normal(VALUES - 2, 2).sum())
        result = self.level("--set", "sd=2", "--set", "level=3")
        self.assertAlmostEqual(result["negative_log_likelihood"], normal(VALUES - 3, 2).sum())

    def test_what_the_data_limit_on_one_side_only(self):
        """a is at rest by the first measurement, however fast k1 is."""
        problem = self.problem(
            parameters=[parameter("k1", 1, "log10", 1e-3, 1e3), parameter("k2", 0, estimate=0)],
            observables=[observable(noise=0.1)],
            measurements=[measurement(1, 0)],
        )
        k1 = self.calibrate(problem, "--profile", "--starts=1")["estimates"]["k1"]
        self.assertAlmostEqual(k1["low"], -math.log(0.1 * Z), delta=0.01)
        self.assertEqual((k1["high"], k1["std_error"]), (None, None))


class OutputTest(PetabTest):
    def test_the_files_repeat_the_result(self):
        shutil.copytree(ROOT / "examples/petab", self.folder / "in")
        outputs = ("-o", "best.tsv", "--report", "report.html")
        result = self.calibrate("in/problem.yaml", "--starts=4", *outputs)
        self.assert_recovers(
            result, {"basal": 0.03, "gain": 0.08, "off": 0.2, "brightness": 40}, 0.3
        )
        self.assertEqual(result["optima"][0], result["negative_log_likelihood"])
        for text in ("low after rest", "the steady state", "dose", "Where the searches ended"):
            self.assertIn(text, self.read("report.html"))
        self.write("in/parameters.tsv", self.read("best.tsv"))
        again = self.calibrate("in/problem.yaml", "--evaluate")
        self.assertAlmostEqual(again["negative_log_likelihood"], result["negative_log_likelihood"])

    def test_the_model_has_the_estimates_and_the_first_condition(self):
        times = (0.5, 1, 2)
        problem = self.problem(
            parameters=[parameter("k1", 1), parameter("start", 1), parameter("b0", 1, estimate=0)],
            conditions=[{"conditionId": "c", "k2": 0.6, "a": "start"}],
            measurements=[measurement(t, exchange(t, 3, 1, 0.8, 0.6)[0]) for t in times],
        )
        self.calibrate(problem, "--starts=1", "-o", "best.yaml")
        rows = table(self.malkus("simulate", "best.yaml", *self.server).stdout)
        self.assertAlmostEqual(rows["a"][-1], exchange(2, 3, 1, 0.8, 0.6)[0], 3)

    def test_the_result_does_not_depend_on_the_workers(self):
        example = ROOT / "examples/petab/problem.yaml"
        results = []
        for workers in (1, 3):
            self.server = ("--server", self.serve("--workers", workers, log=f"{workers}.log")[1])
            results.append(self.calibrate(example, "--starts=5") | {"statistics": None})
        self.assertEqual(*results)
