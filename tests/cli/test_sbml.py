"""SBML models mean what the specification says. Each answer is a closed form."""

import math

import numpy as np
from harness import CommandLineTest, table
from numpy.testing import assert_allclose
from sbml_files import (
    always,
    compartment,
    document,
    event,
    function,
    hierarchy,
    initially,
    listed,
    parameter,
    rate,
    reaction,
    replacing,
    species,
    submodel,
    tag,
    using,
    variable,
    zero,
)
from sbml_files import math as mathml

T = np.linspace(0, 2, 9)
GROWING = [compartment(size=1, constant=False), rate("cell", 1)]


class SbmlTest(CommandLineTest):
    def check(self, text, expected, *options):
        """Compare columns at the times T, for the file and for its export as YAML."""
        self.write("model.xml", text)
        self.malkus("export", "model.xml", "--to=yaml", "-o", "model.yaml")
        run = ["--t-end=2", "--dt=0.25", "--rtol=1e-10", "--record", ",".join(expected), *options]
        output = self.malkus("simulate", "model.xml", *run).stdout
        self.assertEqual(self.malkus("simulate", "model.yaml", *run).stdout, output)
        for (name, want), got in zip(expected.items(), list(table(output).values())[1:]):
            assert_allclose(got, want, rtol=1e-7, atol=1e-9, err_msg=name)


class ReactionsTest(SbmlTest):
    DECAY = (
        compartment(size=2),
        species("A", amount=6),
        species("B", concentration=1, hasOnlySubstanceUnits=True),
        parameter("k", 100),
        reaction("J", {"A": 1}, {"B": 2}, "k*A*cell", local={"k": 0.5}),
    )

    def test_amounts_concentrations_and_local_parameters(self):
        a = 3 * np.exp(-0.5 * T)
        b = 2 + 4 * (3 - a)
        columns = {"A": a, "A.amount": 2 * a, "A.concentration": a, "J": a}
        self.check(document(*self.DECAY), columns | {"B": b, "B.concentration": b / 2})

    def test_a_run_starts_a_species_in_either_measure(self):
        options = ["--init=A.amount=8", "--init=B.concentration=3", "--set=cell=4", "--set=J_k=1"]
        expected = {"A": 2 * np.exp(-T), "B": 28 - 16 * np.exp(-T)}
        self.check(document(*self.DECAY), expected, *options)

    def test_boundary_species_and_conversion_factors(self):
        text = document(
            compartment(),
            species("A", 2, boundaryCondition=True),
            species("B", 0),
            species("C", 0, conversionFactor="own"),
            parameter("common", 3),
            parameter("own", 5),
            reaction("J", {"A": 1}, {"B": 1, "C": 1}, "A"),
            conversionFactor="common",
        )
        self.check(text, {"A": 2, "B": 6 * T, "C": 10 * T})

    def test_a_growing_compartment_dilutes(self):
        text = document(
            *GROWING,
            species("A", concentration=3),
            species("B", concentration=1),
            species("C", concentration=2, constant=True),
            variable("r"),
            rate("B", 1),
            always("r", "m.rateOf(A)"),
            reaction("J", {}, {"A": 1}, 1),
        )
        expected = {"B": 1 + T, "B.amount": (1 + T) ** 2, "C.amount": 2}
        self.check(text, expected | {"A": (3 + T) / (1 + T), "r": -2 / (1 + T) ** 2})
        for start in ("A=4", "A.concentration=4", "A.amount=8"):
            self.check(text, {"A": (8 + T) / (2 + T)}, "--init=cell=2", "--init", start)

    def test_a_stoichiometry_may_change(self):
        parts = compartment(), species("A", 0), always("n", "2*TIME")
        self.check(document(*parts, reaction("J", {}, {"A": "n"}, 1)), {"A": T**2, "n": 2 * T})

    def test_level_2(self):
        count = tag("stoichiometryMath", mathml("2*TIME"))
        products = [
            tag("speciesReference", count, species="A"),
            tag("speciesReference", species="B"),
        ]
        law = mathml("k") + listed("listOfParameters", [tag("parameter", id="k", value=3)])
        text = document(
            tag("compartment", id="cell", size=1),
            *(tag("species", id=name, compartment="cell", initialAmount=0) for name in "AB"),
            tag("reaction", listed("listOfProducts", products) + tag("kineticLaw", law), id="J"),
            level=2,
            version=4,
        )
        self.check(text, {"A": 3 * T**2, "B": 3 * T})

    def test_a_fast_reaction_is_at_equilibrium(self):
        text = document(
            compartment(),
            species("A", 3),
            species("B", 0),
            reaction("quick", {"A": 1}, {"B": 1}, "2*A - B", fast=True),
            reaction("slow", {"B": 1}, {}, "B", fast=False),
            event("TIME >= 1.1", A=0),
            version=1,
        )
        total = 3 * np.exp(-2 / 3 * T) * np.where(T < 1.1, 1, 2 / 3)
        self.check(text, {"A": total / 3, "B": 2 * total / 3})

    def test_a_fast_reaction_can_be_switched_on_and_off(self):
        text = document(
            compartment(),
            *(species(name, 0) for name in "AB"),
            reaction("slow", {}, {"A": 1}, 1, fast=False),
            reaction(
                "quick", {"A": 1}, {"B": 1}, "A if TIME > 0.6 and TIME < 1.1 else 0", fast=True
            ),
            version=1,
        )
        made = np.where(T < 0.6, 0, np.minimum(T, 1.1))
        self.check(text, {"A": T - made, "B": made})

    def test_a_fast_reaction_s_stoichiometry_may_change(self):
        text = document(
            compartment(),
            *(species(name, 0) for name in "AB"),
            always("n", "2*TIME"),
            reaction("slow", {}, {"A": 1}, 1, fast=False),
            reaction("quick", {"A": 1}, {"B": "n"}, "A", fast=True),
            version=1,
        )
        self.check(text, {"A": 0, "B": T**2})

    def test_a_fast_reaction_runs_in_its_own_direction(self):
        parts = compartment(), species("A", 3), species("B", 1)
        text = document(*parts, reaction("J", {"A": 1}, {"B": 2}, "A*B", fast=True), version=1)
        self.check(text, {"A": 0, "B": 7})
        catalysed = reaction("J", {"A": 1, "B": 1}, {"B": 2}, "A*B", fast=True)
        self.check(document(*parts, catalysed, version=1), {"A": 0, "B": 4})


class RulesTest(SbmlTest):
    FOLLOWERS = (
        compartment(),
        species("A"),
        parameter("k", 1),
        parameter("twice"),
        parameter("first"),
        variable("ramp"),
        initially("twice", "2*k"),
        always("ramp", "twice + TIME"),
        initially("A", "ramp + 1"),
        initially("first", "A"),
        rate("A", "-A"),
    )

    def test_initial_assignments_follow_what_a_run_sets(self):
        text = document(*self.FOLLOWERS)
        self.check(text, {"A": 3 * np.exp(-T), "first": 3})
        self.check(text, {"A": 11 * np.exp(-T), "first": 11}, "--set=k=5")
        self.check(text, {"A": 8 * np.exp(-T)}, "--set=twice=7")
        self.check(text, {"first": 9}, "--init=A=9")

    def test_sensitivities_follow_initial_assignments_and_measures(self):
        parts = species("A", concentration=3), parameter("k", 2), initially("cell", "k")
        self.write("model.xml", document(*GROWING, *parts))
        run = "--t-end=2", "--dt=0.25", "--record=A", "--sensitivity=k,A.init"
        columns = table(self.malkus("simulate", "model.xml", *run).stdout)
        assert_allclose(columns["d(A)/d(k)"], 3 * T / (2 + T) ** 2, atol=1e-7)
        assert_allclose(columns["d(A)/d(A.init)"], 2 / (2 + T), atol=1e-7)

    def test_algebraic_rules_find_their_unknowns(self):
        text = document(
            *map(variable, "xy"),
            variable("z", 1),
            parameter("first"),
            initially("first", "x"),
            zero("x + y - 5"),
            zero("2*y - TIME - 2"),
            zero("z**3 - 8 - TIME"),
        )
        self.check(text, {"x": 4 - T / 2, "y": 1 + T / 2, "z": np.cbrt(8 + T), "first": 4})

    def test_a_delay_reads_rules_before_the_start(self):
        text = document(
            variable("x", 1),
            *map(variable, "abc"),
            rate("x", 1),
            always("a", "TIME + x"),
            always("b", "m.delay(a, 1)"),
            always("c", "m.delay(m.rateOf(x)*x, 1)"),
        )
        earlier = np.maximum(T, 1)
        self.check(text, {"b": T - 1 + earlier, "c": np.where(T < 1, 0, T)})

    def test_a_delay_reads_algebraic_rules_and_initial_assignments_before_the_start(self):
        text = document(
            *map(variable, "abcpxy"),
            variable("z", 1),
            initially("p", "TIME + 1"),
            zero("x - 2*y"),
            zero("y - TIME"),
            zero("z**3 - 8"),
            *(always(late, f"m.delay({now}, 1)") for late, now in zip("abc", "pxz")),
        )
        self.check(text, {"a": np.minimum(T, 1), "b": 2 * (T - 1), "c": 2})

    def test_a_size_may_start_from_a_concentration_within_it(self):
        parts = compartment(size=None), species("A", concentration=3), initially("cell", "A")
        self.check(document(*parts), {"A.amount": 9})

    def test_a_species_may_have_a_word_of_the_language_as_its_id(self):
        parts = compartment(size=2), species("pi", 6), species("pi_", 4), rate("pi", 1)
        self.check(document(*parts), {"pi.amount": 6 + 2 * T, "pi_.concentration": 2})

    def test_functions_and_names_that_the_language_has_too(self):
        text = document(
            function("exp", "lambda pi: 2*pi"),
            function("none", "lambda: 7"),
            function("slope", "lambda x: m.rateOf(x)"),
            parameter("pi", 3),
            parameter("time", 4),
            variable("t", 0),
            variable("y"),
            rate("t", 5),
            always("y", "exp(pi) + m.exp(TIME) + none() + time + slope(t)"),
        )
        self.check(text, {"y": 22 + np.exp(T), "t": 5 * T, "pi": 3})

    def test_every_operator(self):
        x = 0.3
        formulas = {
            "m.plus() + m.times() + m.plus(x) + m.times(x, 2, 3)": 1 + 7 * x,
            "x - (1 - x) - -x": 3 * x - 1,
            "(-x)**2 - x**-1 + 2**(x**2) + (2**x)**2": x**2 - 1 / x + 2 ** (x**2) + 4**x,
            "x/(2*x)/-(x/3)": -1.5 / x,
            "m.root(x) + m.root(x, degree=3)": x**0.5 + x ** (1 / 3),
            "m.ln(x) + m.log(x) + m.log(x, logbase=2)": math.log(x) + math.log10(x) + math.log2(x),
            "m.floor(-x) + 10*m.ceiling(x) + m.abs(-x) + m.factorial(5)": 129 + x,
            "(m.factorial(170) > 1e308) + 2*(m.factorial(171) > 1e308)": 2,
            "m.quotient(-7, 2) + 10*m.rem(-7, 2) + 100*m.rem(7, -4)": 287,
            "m.max(x) + m.min(3, x, 2) + m.max(x, 2)": 2 + 2 * x,
            "m.lt(0, x, 1) + 2*m.lt(0, 1, x) + 4*m.eq(1, 1, 1) + 8*(x != 1)": 13,
            "m.xor(x, 2) + 2*m.xor(x, 2, 3) + 4*m.and_() + 8*m.or_() + 16*m.or_(x)": 22,
            "m.implies(x > 1, m.false) + 2*(not x) + 4*(x > 0 and (x > 1 or m.true))": 5,
            "(1 if x > 1 else 2) + m.pi + m.exponentiale": 2 + math.pi + math.e,
            "AVOGADRO/1000000000000": 6.02214179e11,
        }
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
            inverse = {"sin": "csc", "cos": "sec", "tan": "cot"}[name[:3]] + name[3:]
            at = 1 / x if name == "cosh" else x
            value, angle = getattr(math, name)(x), getattr(math, "a" + name)(at)
            formulas[f"m.{name}(x) + 10*m.{inverse}(x)"] = value + 10 / value
            formulas[f"m.arc{name}({at}) + 10*m.arc{inverse}({1 / at})"] = 11 * angle
        names = [f"y{i}" for i in range(len(formulas))]
        text = document(parameter("x", x), *map(variable, names), *map(always, names, formulas))
        self.check(text, dict(zip(names, formulas.values())))


class EventsTest(SbmlTest):
    def test_each_attribute(self):
        text = document(
            *(variable(name, 0) for name in "abcdex"),
            rate("x", 1),
            event("x > 0.3", delay=0.5, a="x"),
            event("x > 0.3", delay=0.5, early=False, b="x"),
            event("x > 0.3 and x < 0.4", delay=0.5, persistent=False, c=1),
            event("x < 1", before=False, d=1),
            event("TIME > 0.6", priority=1, early=False, e="2*e"),
            event("TIME > 0.6", priority=2, early=False, e="e + 1"),
        )
        expected = {"a": 0.3 * (T > 0.8), "b": 0.8 * (T > 0.8), "c": 0, "d": 1, "e": 2 * (T > 0.6)}
        self.check(text, expected)

    def test_a_strict_trigger_has_not_fired_at_the_row_on_its_border(self):
        text = document(
            *(variable(name, 0) for name in "abcdex"),
            rate("x", 1),
            event("TIME > 0", a=1),
            event("x > 0", persistent=False, b=1),
            event("TIME >= 0.5", c=1),
            event("TIME > 0.5", delay=0.5, d=1),
            event("TIME > 2", e=1),
        )
        for solver in ("taylor", "cvode"):
            expected = {"a": T > 0, "b": T > 0, "c": T >= 0.5, "d": T > 1, "e": 0}
            self.check(text, expected, "--solver", solver)

    def test_an_event_is_no_barrier(self):
        parts = variable("x", 0), rate("x", 1), event("x >= 0", x=-1)
        self.check(document(*parts), {"x": T})

    def test_a_concentration_is_set_in_the_size_at_the_firing(self):
        text = document(*GROWING, species("A", 0), event("TIME > 0.1", delay=0.5, A="TIME"))
        self.check(text, {"A.amount": 0.1 * 1.6 * (T > 0.6)})

    def test_a_new_size_keeps_the_amounts(self):
        text = document(
            compartment(constant=False),
            *(species(name, 4) for name in "ABC"),
            rate("B", 0),
            event("TIME > 0.6", cell=2, C=1),
        )
        self.check(text, {"A.amount": 4, "B.amount": 4, "C.amount": np.where(T > 0.6, 1, 4)})


class HierarchyTest(SbmlTest):
    PART = variable("x", 1), parameter("k", 1), rate("x", "-k*x")

    def test_submodels_with_replacements_and_their_own_time(self):
        text = hierarchy(
            self.PART,
            parameter("k", 3, inside=replacing(idRef="k")),
            parameter("slow", 2),
            submodel(),
            submodel("b", timeConversionFactor="slow"),
        )
        self.check(text, {"a__x": np.exp(-3 * T), "b__x": np.exp(-T / 2)})

    def test_rate_of_is_in_the_submodel_s_own_units(self):
        text = hierarchy(
            [variable("x", 0), variable("r"), rate("x", 1), always("r", "m.rateOf(x) + TIME")],
            parameter("slow", 2),
            parameter("large", 10),
            parameter("X", 0, False, replacing(idRef="x", conversionFactor="large")),
            submodel(timeConversionFactor="slow"),
        )
        self.check(text, {"X": 5 * T, "a__r": 1 + T / 2})

    def test_a_local_parameter_captures_no_outer_id(self):
        making = reaction("J", {}, {"A": 1}, "p*k*c", local={"k": 10, "c": 7})
        text = hierarchy(
            [compartment(), species("A", 0), parameter("p", 1), making],
            parameter("k", 3, inside=replacing(idRef="p")),
            parameter("c", 2),
            submodel(extentConversionFactor="c"),
        )
        self.check(text, {"a__A": 420 * T, "a__J_k": 10})

    def test_a_local_parameter_can_be_replaced(self):
        making = reaction("J", {}, {"A": 1}, "k", local={"k": 10})
        text = hierarchy(
            [compartment(), species("A", 0), making.replace('id="k"', 'id="k" metaid="own"')],
            tag(
                "parameter",
                replacing(metaIdRef="own"),
                id="q",
                metaid="new",
                value=3,
                constant=True,
            ),
            submodel(),
        )
        self.check(text, {"a__A": 3 * T})

    def test_a_submodel_keeps_its_conversion_factor(self):
        part = compartment(), species("A", 0), parameter("q", 3), reaction("J", {}, {"A": 1}, 1)
        text = hierarchy(part, submodel()).replace('id="part"', 'id="part" conversionFactor="q"')
        self.check(text, {"a__A": 3 * T})

    def test_external_models_come_from_beside_the_file_that_names_them(self):
        (self.folder / "parts").mkdir()
        self.write("parts/middle.xml", using("file:inner.xml"))
        self.write("parts/inner.xml", document(*self.PART))
        self.check(using("parts/middle.xml"), {"a__a__x": np.exp(-T)})

    def test_a_model_file_imports_sbml(self):
        self.write("decay.xml", document(*ReactionsTest.DECAY))
        self.write(
            "whole.yaml",
            "{imports: {decay: decay.xml}, outputs: {left: part.A.amount},"
            " children: {part: {use: decay, with: {J_k: 2*t}, initial: {A.amount: 5}}}}",
        )
        run = self.malkus("simulate", "whole.yaml", "--t-end=2", "--dt=0.25", "--record=left")
        assert_allclose(table(run.stdout)["left"], 5 * np.exp(-(T**2)), rtol=1e-6)
