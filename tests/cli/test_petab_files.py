"""PEtab's files as people save them, and the faults in them."""

import re

from petab import INDEX, PetabTest, measurement, observable, parameter, tsv

MEASURED = tsv([measurement(0, 0.7, datasetId="x"), measurement(1.5, 0.1, datasetId="y")])


class FilesTest(PetabTest):
    def refusal(self, *arguments):
        return self.malkus("calibrate", *arguments, *self.server, "--evaluate", status=2).stderr

    def test_a_table_as_people_save_it(self):
        problem = self.problem(measurements=MEASURED)
        expected = self.calibrate(problem, "--evaluate")["negative_log_likelihood"]
        forms = {
            "Windows": ("\ufeff" + MEASURED.replace("\n", "\r\n")).encode(),
            "Excel's Unicode text": MEASURED.replace("\n", "\t\t\r\n").encode("utf-16"),
            "R": re.sub(r"([A-Za-z]+)", r'"\1"', MEASURED).replace("\t\t", "\tNA\t").encode(),
            "commas": MEASURED.replace("\t", ",").encode(),
            "gaps and comments": ("# by A\n\n" + MEASURED.replace("\n", " \n\t\t\n")).encode(),
            "a note of two lines": MEASURED.replace("\tx", '\t"5"" tube,\nº"').encode("latin-1"),
        }
        for name, content in forms.items():
            with self.subTest(name):
                (self.folder / "measurements.tsv").write_bytes(content)
                result = self.calibrate(problem, "--evaluate", "--simulations", "model.tsv")
                self.assertEqual(result["negative_log_likelihood"], expected)
        self.assertIn('\t"5"" tube,\nº"\n', self.read("model.tsv"))

    def test_a_fault_names_its_file_row_and_column(self):
        k1 = parameter("k1", 0.8)
        prior = {"objectivePriorType": "normal", "objectivePriorParameters": "1;0"}
        faults = [
            (
                "measurements",
                [measurement(1, "0,5")],
                '2:8: error: measurement: "0,5" .* decimal point',
            ),
            ("measurements", [measurement(-1, 1)], "2:6: error: time: a simulation starts at 0"),
            (
                "measurements",
                [measurement(1, 1, "z")],
                '2:1: .*Id: the observable table has no "z"',
            ),
            ("measurements", [measurement(1, 1, before="d")], "2:3: error: preequilibrationCond"),
            ("measurements", [measurement(1, 1, noiseParameters=1)], "2:10: .* 0 placeholders"),
            ("measurements", [measurement(1, 1, noiseparameter=1)], '1:.* mean "noiseParameters"'),
            (
                "measurements",
                MEASURED + "y\t\tc\t1\t1\tx\t5\n",
                "4:12: .* 7 cells, but the header has 6",
            ),
            ("measurements", MEASURED + '"y\n', "4:1: error: a quote is not closed"),
            ("measurements", MEASURED.replace("\t", " "), "1:1: .* are there tabs"),
            ("measurements", "PK\3\4\0", "1:1: error: this is not text"),
            ("measurements", "", "1:1: error: the file is empty"),
            ("observables", [observable(formula="2*totl")], '2:5: .*Formula: .* mean "total"'),
            ("observables", [observable(formula="2*(a")], r"2:\d: error: observableFormula"),
            ("observables", [observable(noise="sum(range(1e8))")], "2:5: .* has no arrays"),
            ("observables", [observable(noiseDistribution="t")], "2:9: .* normal or laplace"),
            ("observables", [observable(), observable(noise=1)], "3:1: .* row for y already"),
            (
                "conditions",
                [{"conditionId": "c", "a00": 1}],
                '1:13: .* no "a00"; did you mean "a0"',
            ),
            ("conditions", [{"conditionId": "c", "total": 1}], "1:13: .* computes total"),
            ("conditions", [{"conditionId": "c", "k1": 1}], "1:13: .* parameter table too"),
            ("conditions", [{"conditionId": "c", "a0": "k3"}], '2:3: error: a0: neither .* "k3"'),
            (
                "conditions",
                [{"conditionId": "c", "a0": "b"}],
                "2:3: error: a0: the model computes b",
            ),
            ("conditions", [{"conditionId": "c", "a0": "inf"}], "2:3: error: a0: .* finite"),
            (
                "parameters",
                [k1 | {"nominalValue": ""}],
                "2:13: error: nominalValue: k1 needs a value",
            ),
            ("parameters", [k1 | {"estimate": "yes"}], "2:17: error: estimate: .* 1 or 0"),
            ("parameters", [parameter("k1", 1, "log10", -3, 3)], "2:10: .* not its logarithm"),
            ("parameters", [k1, parameter("k_2", 1)], '3:1: .* another table has "k_2"'),
            ("parameters", [parameter("k1", 1, "lin", 3, 2)], "2:8: error: lowerBound"),
            ("parameters", [k1 | prior], "2:26: error: objectivePriorParameters: .* above 0"),
        ]
        for name, rows, message in faults:
            with self.subTest(message):
                self.assertRegex(
                    self.refusal(self.problem(**{name: rows})), f"{name}.tsv:{message}"
                )

    def test_faults_of_the_problems_own_file(self):
        self.problem()
        faults = {
            INDEX.replace(": 1", ": 2.0.0"): '1:17: .* version "2.0.0", but only version 1',
            INDEX.replace("conditions.tsv", "gone.tsv"): '5:21: .* no file "gone.tsv" came',
            INDEX.replace("observable_files", "observables"): "4:3: .* needs observable_files",
            INDEX.replace("model.yaml", "model.yaml, model.yaml"): "4:28: .* has one model",
            INDEX.replace("[model.yaml]", "[model.yaml"): r"\d+:\d+: error",
        }
        for text, message in faults.items():
            self.assertRegex(self.refusal(self.write("bad.yaml", text)), f"bad.yaml:{message}")

    def test_what_a_problem_is_not_for(self):
        problem = self.problem()
        self.assertIn(
            "leave out the data", self.refusal(problem, self.write("d.csv", "t,a\n0,1\n"))
        )
        self.assertIn("leave out --noise", self.refusal(problem, "--noise=common"))
        self.assertIn('no "k3"', self.refusal(problem, "--estimate=k3"))
        self.assertIn("there are no data", self.refusal("model.yaml", "--estimate=k1"))
        failed = self.malkus("simulate", problem, *self.server, status=2)
        self.assertIn('can only be calibrated; its model is "model.yaml"', failed.stderr)

    def test_a_value_with_no_likelihood_fails_the_run(self):
        faults = {
            "y is 0, which has no logarithm": observable(
                formula="b", observableTransformation="log"
            ),
            "the noise of y is -1, but must be above 0": observable(noise="-a"),
        }
        for message, row in faults.items():
            problem = self.problem(observables=[row])
            failed = self.malkus("calibrate", problem, *self.server, "--evaluate", status=1)
            self.assertIn(message, failed.stderr)
