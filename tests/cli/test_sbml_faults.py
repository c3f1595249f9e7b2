"""Faulty, unsupported and oversized SBML files are refused, with the place and the reason."""

import re

from harness import CommandLineTest
from sbml_files import (
    COMP,
    always,
    body,
    compartment,
    document,
    function,
    hierarchy,
    initially,
    listed,
    math,
    parameter,
    rate,
    reaction,
    species,
    submodel,
    tag,
    using,
    variable,
    zero,
)

DECAY = document(variable("x", 1), rate("x", "-x"))


def package(name, required):
    space = f"http://www.sbml.org/sbml/level3/version1/{name}/version1"
    return f'xmlns:{name}="{space}" {name}:required="{required}"'


class SbmlFaultsTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        _, self.address = self.serve()

    def run_on(self, content, status=0):
        data = content if isinstance(content, bytes) else content.encode()
        (self.folder / "model.xml").write_bytes(data)
        arguments = "simulate", "model.xml", "--t-end=1", "--dt=0.5"
        return self.malkus(*arguments, status=status, env={"MALKUS_SERVER": self.address})

    def refused(self, text, reason, at, file="model.xml"):
        """The error gives the reason, and the last line of that file which holds `at`."""
        error = self.run_on(text, status=2).stderr
        line = max(i for i, each in enumerate(self.read(file).split("\n"), 1) if at in each)
        self.assertRegex(error, rf"^{file}:{line}:\d+: error: .*{re.escape(reason)}")

    def test_faults_of_meaning(self):
        x, y, cell = variable("x", 1), variable("y", 1), compartment()
        making = reaction("J", {}, {"A": 1}, 1)
        for parts, reason, at in (
            ([variable("speed", 1), rate("speed", "sped")], 'did you mean "speed"', "<rateRule"),
            ([x, parameter("x", 2)], "has this id already", "<parameter"),
            ([parameter("k", 1), rate("k", 1)], "declared constant", "<rateRule"),
            ([x, y, always("x", "y"), initially("y", "x")], "by itself", 'id="x"'),
            ([x, rate("x", "f(x)")], 'no function "f"', "<rateRule"),
            ([x, function("f", "lambda a: f(a)"), rate("x", "f(x)")], "calls itself", "<rateRule"),
            ([x, rate("x", "m.sin(x, x)")], "takes 1 operand, not 2", "<rateRule"),
            ([x, rate("x", "m.rateOf(x)")], "depends on itself", "<rateRule"),
            ([x, rate("x", 1), zero("x - 1")], "nothing left to determine", "<algebraicRule"),
            ([cell, species("A", 1), making, rate("A", 1)], "boundary species", "<rateRule"),
            ([cell, making], 'nothing has the id "A"', "<reaction"),
            ([x, parameter("k"), rate("x", "k")], '"k" has no value', 'id="k"'),
            ([x, tag("parameter", id="k", value="1,5", constant=True)], "not valid SBML", "1,5"),
            ([x, rate("x", "m.gcd(2, 4)")], "gcd", "<rateRule"),
        ):
            with self.subTest(reason):
                self.refused(document(*parts), reason, at)

    def test_a_number_is_read_whole_or_not_at_all(self):
        for number, reason in (
            ("<cn>1,5", '"1,5" is not a number'),
            ('<cn type="integer">1.5', '"1.5" is not a whole number'),
            ('<cn type="e-notation">1.5<sep/>0.5', '"0.5" is not a whole number'),
            ('<cn type="integer" base="16">10', "base 10"),
        ):
            text = document(variable("x", 1), rate("x", 1)).replace("<cn>1", number)
            self.refused(text, reason, "<rateRule")

    def test_a_fast_reaction_needs_an_equilibrium(self):
        parts = compartment(), species("A", 1), reaction("J", {}, {"A": 1}, 1, fast=True)
        self.refused(document(*parts, version=1), "has no equilibrium", "<reaction ")

    def test_what_is_not_supported_is_named(self):
        late = function("late", "lambda x: m.delay(x, 1)")
        slowed = hierarchy([late], parameter("c", 2), submodel(timeConversionFactor="c"))
        self.refused(slowed, "timeConversionFactor is not supported beside", "<sbml")
        objective = '<fbc:listOfObjectives><fbc:objective fbc:id="a"/></fbc:listOfObjectives>'
        flux = document(packages=package("fbc", "false")).replace(
            "</model>", objective + "</model>"
        )
        self.refused(flux, '"fbc", for flux balance, is not supported', "<fbc:objective")
        self.refused(document(packages=package("qual", "true")), '"qual"', "<sbml")
        self.refused(document(level=1), "level 1 is not supported", "<sbml")
        self.refused("<sedML/>", "not SBML", "<sedML")

    def test_what_is_left_out_gets_a_warning(self):
        parts = compartment(), species("A"), tag("reaction", id="J", reversible=False)
        warnings = self.run_on(document(*parts, tag("constraint", math("A < 1")))).stderr
        for words in ("no start value", "no kinetic law", "constraints are not checked"):
            self.assertIn(words, warnings)

    def test_files_as_they_are_saved(self):
        named = DECAY.replace('id="x"', 'id="x" name="é"')
        notes = '<notes><p xmlns="http://www.w3.org/1999/xhtml">é</p></notes><annotation/>'
        expected = self.run_on(DECAY).stdout
        for content in (
            "\ufeff" + named.replace("\n", "\r\n"),
            "\n\n" + named,
            named.partition("\n")[2],
            named.replace("\n", ""),
            named.replace("UTF-8", "UTF-16").encode("utf-16"),
            named.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
            named.replace("<listOfParameters>", notes + "<!-- a note --><listOfParameters>"),
            document(variable("x", 1), rate("x", "-x"), packages=package("layout", "false")),
        ):
            self.assertEqual(self.run_on(content).stdout, expected)
        self.assertIn("cut short", self.run_on(DECAY[:-20], status=2).stderr)

    def test_entities_are_not_expanded(self):
        self.write("value", "1")
        for entity in ('"1"', f'SYSTEM "{self.folder / "value"}"'):
            doctype = f"?>\n<!DOCTYPE sbml [<!ENTITY one {entity}>]>"
            text = document(variable("x", 1), rate("x", 1)).replace("?>", doctype)
            self.refused(text.replace("<cn>1", "<cn>&one;"), "entities", "DOCTYPE")

    def test_the_server_opens_no_file_and_no_url(self):
        self.refused(using("lost.xml"), 'no file "lost.xml" came', "lost.xml")
        self.refused(using("urn:example:model"), "is not fetched", "urn:")
        # The client sends only what is beside its own file, and the server runs beside this one.
        self.write("part.xml", DECAY)
        (self.folder / "elsewhere").mkdir()
        self.write("elsewhere/model.xml", using("part.xml"))
        run = self.malkus("check", "elsewhere/model.xml", "--server", self.address, status=2)
        self.assertIn('no file "part.xml" came', run.stderr)

    def test_a_fault_in_an_external_model_names_its_file(self):
        self.write("part.xml", "\n\n\n" + document(variable("x", 1), rate("x", "unheard")))
        self.refused(using("part.xml"), "unheard", "<rateRule", file="part.xml")

    def test_limits_apply_before_the_work(self):
        depth = 100_000
        deep = "<apply><minus/>" * depth + "<cn>1</cn>" + "</apply>" * depth
        text = document(variable("x", 1), rate("x", 1))
        self.refused(text.replace("<cn>1</cn>", deep), "--max-expression-depth", "<rateRule")
        wide = f"<apply><plus/>{'<cn>1</cn>' * 100_000}</apply>"
        self.refused(text.replace("<cn>1</cn>", wide), "at most 20000 operands", "<rateRule")
        self.assertIn("--max-model-bytes", self.run_on(text + " " * 2**24, status=2).stderr)
        self.assertIn("contain itself", self.run_on(using("model.xml"), status=2).stderr)

    def test_doubling_is_refused(self):
        def level(i):
            parts = (tag("comp:submodel", id=name, modelRef=f"m{i + 1}") for name in "ab")
            return (
                f'<comp:modelDefinition id="m{i}">{body(*parts) * (i < 30)}</comp:modelDefinition>'
            )

        after = listed("comp:listOfModelDefinitions", map(level, range(31)))
        text = document(tag("comp:submodel", id="a", modelRef="m0"), packages=COMP, after=after)
        self.assertIn("XML elements in all", self.run_on(text, status=2).stderr)
        calls = [function(f"f{i}", f"lambda: f{i + 1}() + f{i + 1}()") for i in range(60)]
        text = document(*calls, function("f60", "lambda: 1"), variable("x", 1), rate("x", "f0()"))
        self.assertIn("--max-model-bytes", self.run_on(text, status=2).stderr)
