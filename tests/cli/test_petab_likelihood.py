"""What the tables of a PEtab problem mean, against closed forms."""

import math

import numpy as np
import sbml_files as sbml
from harness import ROOT
from petab import (
    EXCHANGE,
    INDEX,
    PetabTest,
    exchange,
    laplace,
    measurement,
    normal,
    observable,
    parameter,
    tsv,
)

RATES = [parameter("k1", 0.8), parameter("k2", 0.6)]


class ConditionTest(PetabTest):
    def test_a_cell_is_a_number_an_id_or_nothing(self):
        cells = {
            "plain": ({}, (1, 0, 0.8, 9)),
            "numbers": ({"k2": 0.3, "a": 2, "b0": 3}, (2, 3, 0.8, 0.3)),
            "other_numbers": ({"k2": 0.4, "a": 5, "b0": 0}, (5, 0, 0.8, 0.4)),
            "gaps": ({"k2": "NaN", "a": "nan", "b0": 3}, (1, 3, 0.8, 9)),
            "estimated": ({"k2": "k1", "a": "start", "b0": "start"}, (4, 4, 0.8, 0.8)),
            "fixed": ({"k2": "known"}, (1, 0, 0.8, 0.25)),
            "of_the_model": ({"k2": "a0", "a": "b0", "b0": 7}, (7, 7, 0.8, 1)),
        }
        problem = self.problem(
            parameters=[
                RATES[0],
                parameter("start", 4, "log"),
                parameter("known", 0.25, estimate=0),
            ],
            conditions=[{"conditionId": name} | row for name, (row, _) in cells.items()],
            measurements=[measurement(0.7, 1, condition=name) for name in cells],
        )
        expected = [exchange(0.7, *values)[0] for _, values in cells.values()]
        result = self.assert_simulates(problem, expected)
        residuals = 1 - np.array(expected)
        self.assertAlmostEqual(result["negative_log_likelihood"], normal(residuals, 0.5).sum(), 5)
        self.assertAlmostEqual(result["chi2"], (residuals**2).sum() / 0.25, 4)

    def test_the_table_replaces_a_formula_and_others_follow(self):
        model = "{parameters: {k1: 9, k2: 2*k1, b0: k1/4}, odes: {a: k2*b - k1*a, b: k1*a - k2*b}"
        problem = self.problem(model + ", initial: {a: 1, b: b0}}")
        self.assert_simulates(problem, [1, exchange(1, 1, 0.2, 0.8, 0.6)[0]])

    def test_a_condition_may_set_what_only_an_observable_reads(self):
        problem = self.problem(
            conditions=[{"conditionId": "c", "gain": 3}, {"conditionId": "d", "gain": "k2"}],
            observables=[observable(formula="gain*total + time")],
            measurements=[measurement(2, 1), measurement(0, 1, condition="d")],
        )
        self.assert_simulates(problem, [5, 0.6])

    def test_an_id_may_look_like_a_gap(self):
        problem = self.problem(
            "{inputs: {k1: 1, k2: 1, Na: 5, none: 2}, odes: {a: 0}, initial: {a: 1}}",
            conditions=[{"conditionId": "c", "a": "Na"}],
            observables=[observable(formula="observableParameter1_y*a")],
            measurements=[measurement(0, 1, observableParameters="none")],
        )
        self.assert_simulates(problem, [10])

    def test_an_output_may_be_undefined_where_it_is_not_measured(self):
        problem = self.problem(
            EXCHANGE.replace("total: a + b", "ratio: a/b"),
            conditions=[{"conditionId": "empty", "a0": 0}, {"conditionId": "c", "a": 1}],
            observables=[observable(), observable("z", "ratio", 0.01)],
            measurements=[
                measurement(0, 1, before="empty"),
                measurement(1, 1, "z", before="empty"),
                measurement(1, 1, condition="empty"),
                measurement(0, 1),
                measurement("inf", 1, "z"),
            ],
        )

        def ratios(k1, k2):
            return np.array([np.divide(*exchange(t, 1, 0, k1, k2)) for t in (1, math.inf)])

        soon, late = ratios(0.8, 0.6)
        at, moves = np.array([0.8, 0.6]), np.eye(2) * 1e-6
        slopes = np.array([ratios(*(at + h)) - ratios(*(at - h)) for h in moves])
        expected = 0.01 * 2e-6 * np.diag(np.linalg.inv(slopes @ slopes.T)) ** 0.5
        for solver in ("auto", "cvode"):
            result = self.assert_simulates(problem, [1, soon, 0, 1, late], "--solver", solver)
            errors = [each["std_error"] for each in result["estimates"].values()]
            np.testing.assert_allclose(errors, expected, 1e-4)

    def test_nominal_values_are_evaluated_wherever_they_lie(self):
        prior = {"objectivePriorType": "uniform", "objectivePriorParameters": "1;2"}
        problem = self.problem(
            parameters=[parameter("k1", 3, **prior), parameter("k2", 0.6, low=1, high=1)]
        )
        result = self.assert_simulates(problem, [1, exchange(1, 1, 0, 3, 0.6)[0]])
        self.assertIn("k1 is 3, outside its bounds", result["warnings"][0])
        self.assertIsNone(result["negative_log_posterior"])

    def test_an_exponent_may_differ_between_conditions(self):
        problem = self.problem(
            "{inputs: {n: 1, k1: 1, k2: 1}, odes: {a: -k1*a**n}, initial: {a: 1}}",
            conditions=[{"conditionId": f"n{n}", "n": n} for n in (2, 3)],
            measurements=[measurement(1, 1, condition=f"n{n}") for n in (2, 3)],
        )
        self.assert_simulates(problem, [1 / 1.8, 2.6**-0.5])

    def test_several_files_of_each_kind_and_several_models(self):
        self.problem()
        self.write("more_p.tsv", tsv([parameter("gain", 2), RATES[1]]))
        self.write("more_c.tsv", tsv([{"conditionId": "d", "a0": 3}]))
        self.write("more_o.tsv", tsv([observable("z", "gain*b")]))
        self.write("more_m.tsv", tsv([measurement(1, 1, "z", "d", note="x"), measurement(1, 2)]))
        self.write("decay.yaml", "{inputs: {k1: 1}, odes: {a: -k1*a}, initial: {a: 1}}")
        index = INDEX.replace("parameters.tsv", "[parameters.tsv, more_p.tsv]")
        for kind in ("conditions", "observables", "measurements"):
            index = index.replace(f"{kind}.tsv", f"{kind}.tsv, more_{kind[0]}.tsv")
        index += INDEX[INDEX.index("- sbml") :].replace("model.yaml", "decay.yaml")
        a = exchange(1, 1, 0, 0.8, 0.6)[0]
        expected = [1, a, 2 * exchange(1, 3, 0, 0.8, 0.6)[1], a, 1, math.exp(-0.8)]
        self.assert_simulates(self.write("both.yaml", index), expected)


class SteadyStateTest(PetabTest):
    def test_a_simulation_goes_on_from_the_pre_equilibration(self):
        problem = self.problem(
            parameters=[RATES[1]],
            conditions=[
                {"conditionId": "rest", "k1": 0.3, "a": 0, "b": 2},
                {"conditionId": "c", "k1": 0.8},
                {"conditionId": "refilled", "k1": 0.8, "a": 1, "b": "NaN"},
            ],
            measurements=[
                *(measurement(t, 1, before="rest") for t in (0, 1, "inf")),
                *(measurement(t, 1, condition="refilled", before="rest") for t in (0, 1)),
                measurement("inf", 1),
            ],
        )
        a, b = exchange(math.inf, 0, 2, 0.3, 0.6)
        expected = [exchange(t, a, b, 0.8, 0.6)[0] for t in (0, 1, math.inf)]
        expected += [1, exchange(1, 1, b, 0.8, 0.6)[0], 0.6 / 1.4]
        for solver in ("auto", "cvode"):
            self.assert_simulates(problem, expected, "--solver", solver)

    def test_the_derivatives_pass_through_it(self):
        """The standard errors are Fisher's, by differences of the closed form."""
        times = (0, 0.5, 2, math.inf)

        def model(slow, fast, k2, start):
            _, b = rest = exchange(math.inf, start, start, slow, k2)
            starts = (rest, (fast, b))
            return np.array([exchange(t, *x, fast, k2)[0] for x in starts for t in times])

        truth = {"slow": 0.02, "fast": 3.0, "k2": 0.6, "start": 2.0}
        problem = self.problem(
            parameters=[parameter(name, value) for name, value in truth.items()],
            conditions=[
                {"conditionId": "rest", "k1": "slow", "a0": "start", "b0": "start"},
                {"conditionId": "c", "k1": "fast"},
                {"conditionId": "d", "k1": "fast", "a": "fast"},
            ],
            observables=[observable(noise=0.001)],
            measurements=[
                measurement(t, 1, condition=c, before="rest") for c in "cd" for t in times
            ],
        )
        result = self.assert_simulates(problem, model(**truth))
        moved = [[model(**truth | {k: v + h}) for h in (1e-6, -1e-6)] for k, v in truth.items()]
        slopes = np.array([(up - down) / 2e-6 for up, down in moved]) / 0.001
        errors = [each["std_error"] for each in result["estimates"].values()]
        np.testing.assert_allclose(errors, np.diag(np.linalg.inv(slopes @ slopes.T)) ** 0.5, 1e-4)

    def test_it_is_the_one_that_the_start_leads_to_on_any_scale_of_time(self):
        cases = {
            "{odes: {a: k1*(a - a**3)}, initial: {a: -0.001}}": -1,
            "{odes: {a: 1e-6*k1*(2 - a)}, initial: {a: 1}}": 2,
            "{odes: {a: 1e7*k1*(b - a), b: k2*(3 - b)}}": 3,
            "{odes: {a: b, b: 4 - a - 0.05*b}}": 4,
            "{odes: {a: b, b: -k1*b}, initial: {b: 4}}": 5,
            "{odes: {a: k1*(b - a), b: 0}, events: [{when: t > 3, set: {b: 6}}]}": 6,
            '{odes: {a: "7 - k1*a - 0.2*delay(a, 0.5)"}}': 7,
        }
        for model, expected in cases.items():
            with self.subTest(model):
                model = model.replace("{", "{inputs: {k1: 1, k2: 1}, ", 1)
                problem = self.problem(model, measurements=[measurement("inf", 1)])
                self.assert_simulates(problem, [expected])

    def test_a_model_that_never_rests_fails(self):
        for odes in ("{b: 0, a: k1 + k2}", "{a: k1*b, b: 1 - k2*a}"):
            problem = self.problem(
                f"{{odes: {odes}}}", measurements=[measurement(1, 1, before="c")]
            )
            failed = self.malkus("calibrate", problem, *self.server, "--evaluate", status=1)
            self.assertRegex(
                failed.stderr, "pre-equilibration under c, .* no steady state: [ab] is"
            )


class NoiseTest(PetabTest):
    def test_each_law_on_each_scale(self):
        y = np.array([exchange(t, 1, 0, 0.8, 0.6)[0] for t in (0, 1)])
        m = np.array([0.7, 0.1])
        scales = {
            "lin": (m - y, 1),
            "log": (np.log(m / y), m),
            "log10": (np.log10(m / y), m * math.log(10)),
        }
        for law in (normal, laplace):
            for scale, (residuals, stretch) in scales.items():
                row = observable(observableTransformation=scale, noiseDistribution=law.__name__)
                result = self.assert_simulates(self.problem(observables=[row]), y)
                expected = (law(residuals, 0.5) + np.log(stretch)).sum()
                self.assertAlmostEqual(result["negative_log_likelihood"], expected, 6)
                self.assertAlmostEqual(result["rss"], ((m - y) ** 2).sum(), 6)

    def test_placeholders_replicates_and_gaps(self):
        formula = "observableParameter1_y*a + observableParameter2_y"
        rows = [
            (1, 0.5, "2;offset", "sd;0"),
            (0, 3, "gain; 1", "0.1;k2"),
            (1, 0.6, "2;offset", "1;0"),
        ]
        problem = self.problem(
            parameters=[
                *RATES,
                parameter("gain", 3),
                parameter("sd", 0.2),
                parameter("offset", 0.5),
            ],
            observables=[
                observable(formula=formula, noise="2*noiseParameter1_y + noiseParameter2_y*y")
            ],
            measurements=[
                *(
                    measurement(t, m, observableParameters=a, noiseParameters=b)
                    for t, m, a, b in rows
                ),
                measurement(5, "NaN"),
            ],
        )
        y = 2 * exchange(1, 1, 0, 0.8, 0.6)[0] + 0.5
        result = self.assert_simulates(problem, [y, 4, y, math.nan])
        expected = normal(y - 0.5, 0.4) + normal(1, 0.2 + 0.6 * 4) + normal(y - 0.6, 2)
        self.assertAlmostEqual(result["negative_log_likelihood"], expected, 6)
        self.assertEqual(result["measurements"], 3)

    def test_the_functions_of_formulas(self):
        formulas = {
            "ln(k1) + log2(8) + log(100, 10) + pow(2, 3) + 2^2 + log10(a)": math.log(0.8) + 17,
            "arctan(1)/pi + arcsinh(0) + (a != 1 || !(b > 0) && a > 0)": 1.25,
            "piecewise(ln(b), gt(b, 0), 3, k1 < 1, 4)": 3,
        }
        problem = self.problem(
            observables=[observable(f"y{i}", each) for i, each in enumerate(formulas)],
            measurements=[measurement(0, 1, f"y{i}") for i in range(len(formulas))],
        )
        result = self.assert_simulates(problem, list(formulas.values()))
        self.assertAlmostEqual(result["estimates"]["k1"]["std_error"], 0.5 * 0.8)

    def test_each_prior(self):
        x = 0.8
        priors = {
            ("normal", "lin"): normal(x - 0.1, 2),
            ("laplace", "log10"): laplace(x - 0.1, 2),
            ("uniform", "log10"): math.log(1.9),
            ("logNormal", "lin"): normal(math.log(x) - 0.1, 2) + math.log(x),
            ("logLaplace", "log10"): laplace(math.log(x) - 0.1, 2) + math.log(x),
            ("parameterScaleNormal", "log10"): normal(math.log10(x) - 0.1, 2),
            ("parameterScaleLaplace", "log"): laplace(math.log(x) - 0.1, 2),
        }
        for (kind, scale), expected in priors.items():
            prior = {"objectivePriorType": kind, "objectivePriorParameters": "0.1;2"}
            problem = self.problem(parameters=[parameter("k1", x, scale, 0.01, **prior), RATES[1]])
            result = self.calibrate(problem, "--evaluate")
            found = result["negative_log_posterior"] - result["negative_log_likelihood"]
            self.assertAlmostEqual(found, expected, msg=kind)


class SbmlTest(PetabTest):
    def sbml_problem(self, edit=lambda text: text, **tables):
        self.problem(**tables)
        self.write("model.xml", edit((ROOT / "examples/petab/kinase.xml").read_text()))
        return self.write("problem.yaml", INDEX.replace("model.yaml", "model.xml"))

    def test_pi_may_be_an_id(self):
        problem = self.sbml_problem(
            lambda _: sbml.document(sbml.parameter("pi", 0.25), sbml.parameter("k", 1)),
            parameters=[parameter("k", 2)],
            conditions=[{"conditionId": "c"}, {"conditionId": "d", "pi": 0.5}],
            observables=[observable(formula="pi*k + pi")],
            measurements=[measurement(0, 1, condition=each) for each in "cd"],
        )
        self.assert_simulates(problem, [0.75, 1.5])

    def test_events_fire_in_both_runs_and_rate_rules_go_on(self):
        parts = [sbml.parameter("u", 1), sbml.parameter("k", 1), sbml.variable("a", 3)]
        parts += [
            sbml.variable("n", 0),
            sbml.rate("a", "u - k*a"),
            sbml.event("TIME > 1", n="n + 1"),
        ]
        problem = self.sbml_problem(
            lambda _: sbml.document(*parts),
            parameters=[parameter("k", 0.5)],
            conditions=[{"conditionId": "rest", "u": 2}, {"conditionId": "c", "a": "NaN"}],
            observables=[observable(formula="a + 10*n")],
            measurements=[measurement(t, 1, before="rest") for t in (2, 0, 2)],
        )
        late = 22 + 2 * math.exp(-1)
        self.assert_simulates(problem, [late, 14, late])

    def test_species_are_concentrations_in_a_compartment_of_any_size(self):
        problem = self.sbml_problem(
            parameters=[parameter("basal", 0.8), parameter("off", 0.6)],
            conditions=[
                {"conditionId": "c", "cell": 3},
                {"conditionId": "d", "cell": 5, "active": 2},
            ],
            observables=[observable(formula="idle")],
            measurements=[measurement(1, 1), measurement(1, 1, condition="d", before="c")],
        )
        expected = [exchange(1, a, b, 0.8, 0.6)[0] for a, b in ((1, 0), (0.6 / 1.4, 2))]
        self.assert_simulates(problem, expected)

    def test_a_concentration_is_set_in_a_compartment_that_has_grown(self):
        rule = """<listOfRules><rateRule variable="cell">
            <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><minus/><ci>gain</ci><ci>cell</ci></apply></math></rateRule></listOfRules>"""

        def growing(text):
            text = text.replace('size="2" constant="true"', 'size="2" constant="false"')
            return text.replace("<listOfReactions>", rule + "<listOfReactions>")

        problem = self.sbml_problem(
            growing,
            parameters=[parameter("gain", 5)],
            conditions=[{"conditionId": "c"}, {"conditionId": "d", "active": 3}],
            observables=[observable(formula="active*cell")],
            measurements=[measurement(0, 1, condition="d", before="c")],
        )
        result = self.assert_simulates(problem, [15])
        self.assertAlmostEqual(result["estimates"]["gain"]["std_error"], 0.5 / 3, 6)
