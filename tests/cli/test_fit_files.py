"""How `malkus fit` tells the time and the names in loggers' files."""

import datetime

import numpy as np
from fitting import FittingTest

TIMES = np.arange(200) * 0.25
DECAY = {"x": {"x": -0.1}}


class LoggerFileTest(FittingTest):
    def log(self, header, row=lambda t, x: f"{t},{x}", name="log.csv"):
        return self.write(name, "\n".join([header, *map(row, TIMES, np.exp(-0.1 * TIMES))]))

    def test_units_in_words_are_not_the_header(self):
        for units in ("sec,furlong", "Seconds,Degrees Celsius", "days,individuals"):
            self.assert_equations(self.fit(self.log("Time,x\n" + units)), DECAY, 1e-6)

    def test_unfamiliar_units_under_a_header_that_does_not_name_the_time(self):
        for units in ("s,furlong", "hr,individuals", "ticks,mg/dl"):
            self.assert_equations(self.fit(self.log("tau,x\n" + units)), DECAY, 1e-6)

    def test_two_rows_that_may_each_be_the_header_are_refused(self):
        message = self.malkus("fit", self.log("tau,x\nticks,furlong"), status=2).stderr
        self.assertIn("log.csv:1:1: this line or line 2 may be the header", message)
        for title in ("Rig 3,cold\n\n", "# Rig 3,cold\n"):
            self.assert_equations(self.fit(self.log(title + "tau,x")), DECAY, 1e-6)

    def test_a_title_that_passes_for_the_header_gets_its_remedy(self):
        (note,) = self.fit(self.log("Cooling curve", lambda t, x: f"{t} {x}"))["notes"]
        self.assertIn("if that line is a title, start it with #", note)

    def test_a_short_row_does_not_make_one_column_of_a_table_of_runs(self):
        model = self.write("m.yaml", "{odes: {x: k + u}, simulation: {t_end: 1}}")
        runs = self.write("runs.csv", "k,u\n1,2\n3,4\n5")
        self.assertIn("runs.csv:4:", self.malkus("sweep", model, "--runs", runs, status=2).stderr)

    def test_a_title_may_stand_right_above_the_header_of_a_table_of_runs(self):
        model = self.write("m.yaml", "{odes: {x: k}, simulation: {t_end: 1}}")
        runs = self.write("runs.csv", "Rates\nk\n1\n3\n")
        self.assertEqual(len(self.malkus("sweep", model, "--runs", runs).stdout.splitlines()), 3)

    def test_time_is_found_by_a_name_with_its_unit(self):
        for heading in ("Time in ms", "time_hours", "Elapsed time/min"):
            data = self.log("x," + heading, lambda t, x: f"{x},{t}")
            self.assert_equations(self.fit(data), DECAY, 1e-6)

    def test_a_date_and_a_time_of_day_in_two_columns_cross_midnight(self):
        start = datetime.datetime(2024, 12, 31, 23, 59, 40, tzinfo=datetime.UTC)

        def row(t, x):
            return f"{start + datetime.timedelta(seconds=t):%Y-%m-%d,%H:%M:%S.%f},{x}"

        for header in ("Date,Time,x", "Datum,Uhrzeit,x"):
            result = self.fit(self.log(header, row))
            self.assert_equations(result, DECAY, 1e-6)
            self.assertEqual(result["rows_used"], len(TIMES))

    def test_row_numbers_taken_for_the_time_get_a_warning(self):
        data = self.log("", lambda t, x: f"{4 * t:.0f},{t},{x}")
        self.assertIn("if it is the time give --time x1", self.fit(data)["warnings"][0])
        result = self.fit(data, "--time=x1", "--states=x=x2")
        self.assert_equations(result, DECAY, 1e-6)
        self.assertEqual(result["warnings"], [])

    def test_files_with_different_units_of_time_are_refused(self):
        files = self.log("Time (s),x", name="a.csv"), self.log("Time (ms),x", name="b.csv")
        self.assertIn('b.csv has Time in "ms"', self.malkus("fit", *files, status=2).stderr)

    def test_a_column_that_only_a_later_file_has_is_noted(self):
        later = self.log("t,x,y", lambda t, x: f"{t},{x},{x * x}", name="b.csv")
        (note,) = self.fit(self.log("t,x"), later)["notes"]
        self.assertIn("that the first file lacks", note)
