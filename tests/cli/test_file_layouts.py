"""Files that are not one trajectory with a row for each instant. Each gives the clean result."""

import json

import numpy as np
from fitting import FittingTest, integrate, noisy

PREY = {"x": {"x": 1.1, "x*y": -0.4}, "y": {"y": -0.4, "x*y": 0.1}}
INTEGRAL = "{inputs: [u], odes: {x: u}, simulation: {t_end: 2, dt: 1}}"


def prey(start, times):
    return integrate(
        lambda _, x, y: (1.1 * x - 0.4 * x * y, 0.1 * x * y - 0.4 * y), start, times, 2
    )


def shuffled(count):
    return np.random.RandomState(0).permutation(count)


# The step is exact in binary, so a file's times equal those that --sample-time gives.
RUNS = {name: prey([x, 5], np.arange(300) / 16) for name, x in (("cold", 10), ("hot", 4))}
FINE = prey([10, 5], np.arange(3000) * 0.02)


class LayoutTest(FittingTest):
    def table(self, header, rows, name="log.csv"):
        lines = (",".join("" if cell is None else str(cell) for cell in row) for row in rows)
        return self.write(name, "\n".join([header, *lines]))

    def equations(self, *arguments):
        return self.fit(*arguments, "--degree=2")["equations"]

    def clean(self, *names):
        return self.equations(*(self.save(RUNS[name], "t,x,y", f"{name}.csv") for name in names))


class SampleTimeTest(LayoutTest):
    def test_it_stands_for_the_column_of_time(self):
        clean, rows = self.clean("cold"), RUNS["cold"]
        for header, cells in (
            ("x,y", lambda i, t, x, y: (x, y)),
            ("sample,x,y", lambda i, t, x, y: (i + 1, x, y)),
            ("x,time,y", lambda i, t, x, y: (x, round(t), y)),
        ):
            data = self.table(header, (cells(i, *row) for i, row in enumerate(rows)))
            self.assertEqual(self.equations(data, "--sample-time=0.0625"), clean, header)

    def test_each_channel_of_a_long_table_counts_its_own_rows(self):
        rows = [pair for _, x, y in RUNS["cold"] for pair in (("x", x), ("y", y))]
        data = self.table("channel,value", rows)
        self.assertEqual(self.equations(data, "--sample-time=0.0625"), self.clean("cold"))

    def test_an_input_is_not_its_own_time(self):
        model = self.write("m.yaml", "{inputs: {u: 0}, outputs: {y: u}}")
        data = self.write("u.csv", "u,other\n0,5\n2,7\n")
        done = self.malkus("simulate", model, f"--input=u={data}", "--t-end=1", status=2)
        self.assertIn("the column u cannot be the time too", done.stderr)

    def test_one_column_is_enough(self):
        x = np.exp(-0.05 * np.arange(100))
        np.save(self.folder / "x.npy", x)
        for data in (self.table("x1", x[:, None]), self.table("", x[:, None], "b.csv"), "x.npy"):
            self.assert_equations(self.fit(data, "--sample-time=0.5"), {"x1": {"x1": -0.1}}, 1e-6)

    def test_a_missing_reading_keeps_its_place_and_an_empty_line_is_refused(self):
        cells = [str(x) for x in np.exp(-0.05 * np.arange(100))]
        spaced = self.write("a.csv", "\n\n".join(["x", *cells]))
        gaps = self.write("b.csv", "\n".join(["x", "NaN", *cells[1:50], "NaN", *cells[51:]]))
        for data in (spaced, gaps):
            self.assert_equations(self.fit(data, "--sample-time=0.5"), {"x": {"x": -0.1}}, 1e-6)
        for row in (1, 50):
            data = self.write("c.csv", "\n".join(["x", *cells[:row], "", *cells[row + 1 :]]))
            message = self.malkus("fit", data, "--sample-time=0.5", status=2).stderr
            self.assertIn(f"c.csv:{row + 2}:1: an empty line could be a missing reading", message)

    def test_without_it_the_message_offers_it(self):
        for header, rows in (("x,y", RUNS["cold"][:, 1:]), ("x", RUNS["cold"][:, 1:2])):
            data = self.table(header, rows)
            self.assertIn("--sample-time", self.malkus("fit", data, status=2).stderr)
        message = self.malkus("fit", data, "--sample-time=0", status=2).stderr
        self.assertIn("--sample-time must be above 0", message)


class RunsInOneFileTest(LayoutTest):
    def test_each_value_of_the_column_is_a_trajectory(self):
        clean = self.clean("cold", "hot")
        stacked = [(name, *row) for name, rows in RUNS.items() for row in rows]
        mixed = sorted(((len(name), *row) for name, *row in stacked), key=lambda row: row[1])
        wide = [(*row, *[None] * 40) for row in stacked]
        spare = "".join(f",c{i}" for i in range(40))
        for more, rows in (("", stacked), ("", mixed), (spare, wide)):
            self.assertEqual(
                self.equations(self.table("run,t,x,y" + more, rows), "--by=run"), clean
            )
        self.assertIn(
            "--by COLUMN", self.malkus("fit", self.table("run,t,x,y", stacked), status=2).stderr
        )

    def test_with_a_sample_time_or_a_long_table(self):
        clean = self.clean("cold", "hot")
        rows = [(name, x, y) for name, rows in RUNS.items() for _, x, y in rows]
        data = self.table("id,x,y", rows)
        self.assertEqual(self.equations(data, "--by=id", "--sample-time=0.0625"), clean)
        rows = [(name, t, c, v) for name in RUNS for t, *x in RUNS[name] for c, v in zip("xy", x)]
        rows = [rows[first + i] for first in (0, 600) for i in shuffled(600)]
        self.assertEqual(self.equations(self.table("id,t,name,value", rows), "--by=id"), clean)

    def test_the_column_may_be_a_parameter(self):
        rows = [(k, t, np.exp(-k * t)) for k in (0.1, 0.2, 0.4) for t in np.arange(100) * 0.1]
        result = self.fit(self.table("k,t,x", rows), "--by=k", "--inputs=k")
        self.assert_equations(result, {"x": {"x*k": -1}}, 1e-6)

    def test_faults_name_the_line_and_the_run(self):
        for rows, message in (
            ("a,0,1\nb,0,1\na,0,2", "log.csv (run a):4:2: time repeats"),
            ("a,0,1\n,1,1\na,2,2", "log.csv:3:1: run does not say which run"),
            ("a,0,1\nb,1,1\nc,2,2", "another value in every row"),
        ):
            data = self.write("log.csv", "run,t,x\n" + rows)
            self.assertIn(message, self.malkus("fit", data, "--by=run", status=2).stderr)
        self.assertIn('did you mean "run"', self.malkus("fit", data, "--by=rum", status=2).stderr)

    def test_calibrate_gives_each_run_its_own_start(self):
        model = self.write("m.yaml", "{inputs: {k: 1}, odes: {x: -k*x}, initial: {x: 1}}")
        rows = [(run, run * np.exp(-0.3 * i / 2)) for run in (2, 5) for i in range(20)]
        options = ("--by=run", "--sample-time=0.5", "--estimate=k,x.init", "--json")
        done = self.malkus("calibrate", model, self.table("run,x", rows), *options)
        values = [each["value"] for each in json.loads(done.stdout)["estimates"].values()]
        np.testing.assert_allclose(sorted(values), [0.3, 2, 5], rtol=1e-5)


class SensorsTest(LayoutTest):
    def test_a_long_table_in_any_order(self):
        rows = [(t, c, v) for t, *x in RUNS["cold"] for c, v in zip("xy", x)]
        for order in (shuffled(600), [*range(0, 600, 2), *range(1, 600, 2)]):
            data = self.table("time,sensor,value", (rows[i] for i in order))
            self.assertEqual(self.equations(data), self.clean("cold"))

    def test_the_other_columns_of_a_long_table(self):
        header = "t,channel,value,unit,load"
        rows = [[t, c, v, "m" + c, 7] for t, *x in RUNS["cold"] for c, v in zip("xy", x)]
        result = self.fit(self.table(header, rows), "--degree=2")
        self.assertEqual(result["equations"], self.clean("cold"))
        self.assertIn('the column "load" is left out', " ".join(result["notes"]))
        rows[41][3] = "km"
        message = self.malkus("fit", self.table(header, rows), status=2).stderr
        self.assertIn('log.csv:43:4: "y" is in "my", but this row is in "km"', message)

    def test_the_phases_of_a_test_are_no_channels(self):
        rows = [(i, np.exp(-0.05 * i), "early" if i < 30 else "late") for i in range(60)]
        result = self.fit(self.table("t,value,label", rows), "--degree=1")
        self.assert_equations(result, {"value": {"value": -0.05}}, 1e-5)

    def test_a_slower_sensor_leaves_cells_empty_or_repeats_its_reading(self):
        for rows in (FINE, noisy(FINE, 0.02)):
            clean = self.equations(self.save(rows[::5], "t,x,y"))
            for fill in (lambda i: None, lambda i, rows=rows: rows[i - i % 5, 2]):
                cells = ((t, x, fill(i) if i % 5 else y) for i, (t, x, y) in enumerate(rows))
                result = self.fit(self.table("t,x,y", cells), "--degree=2")
                self.assertEqual(result["equations"], clean)
                self.assertIn("the 600 times of y", result["notes"][0])

    def test_sensors_with_clocks_of_their_own(self):
        for share, rtol in ((0, 1e-4), (0.02, 0.03)):
            rows = noisy(FINE, share)
            cells = [(t, "x", x) for t, x, _ in rows[::2]] + [(t, "y", y) for t, _, y in rows[1::6]]
            self.assert_equations(self.fit(self.table("t,channel,value", cells)), PREY, rtol)

    def test_a_slow_sensor_does_not_hide_a_fast_state(self):
        def rates(_, x, v, w):
            return v, -w * x, -0.05 * w

        exact = integrate(rates, [1, 0, 25], np.arange(2000) * 0.02, 1)
        expected = {"x": {"v": 1}, "v": {"x*w": -1}, "w": {"w": -0.05}}
        for share, rtol in ((0, 1e-3), (0.01, 0.03)):
            rows = noisy(exact, share)
            rows[np.arange(2000) % 25 > 0, 3] = np.nan
            result = self.fit(self.save(rows, "t,x,v,w"))
            self.assert_equations(result, expected, rtol)
            self.assertIn("w is interpolated", result["notes"][0])

    def test_a_set_point_that_is_logged_only_when_it_changes(self):
        levels = np.random.RandomState(0).uniform(-1, 1, 30)
        x, rows = 0, []
        for i, u in enumerate(np.repeat(levels, 20)):
            rows.append((i * 0.1, x, None if i % 20 else u))
            x = 3 * u + (x - 3 * u) * np.exp(-0.05)
        result = self.fit(self.table("t,x,u", rows), "--inputs=u")
        self.assert_equations(result, {"x": {"x": -0.5, "u": 1.5}}, 1e-5)


class InputFileTest(LayoutTest):
    def integral(self, *options, status=0):
        done = self.malkus("simulate", self.write("m.yaml", INTEGRAL), *options, status=status)
        return done.stderr if status else float(done.stdout.split(",")[-1])

    def test_a_column_or_a_channel_is_chosen_after_a_colon(self):
        self.write("12:30.csv", "t,u,Flow: in [l/s]\n0,1,3\n2,1,3\n")
        self.assertEqual(self.integral("--input=u=12:30.csv"), 2)
        for column in ("Flow: in [l/s]", "Flow_in"):
            self.assertEqual(self.integral(f"--input=u=12:30.csv:{column}"), 6)
        self.write("long.csv", "t,channel,value\n2,b,4\n0,a,1\n0,b,4\n2,a,1\n")
        self.assertEqual(self.integral("--input=u=long.csv:b"), 8)

    def test_no_other_column_stands_in_for_the_one_asked_for(self):
        self.write("a.csv", "t,u\n0,1\n2,1\n")
        self.assertIn('has no column "v"', self.integral("--input=u=a.csv:v", status=2))

    def test_a_file_with_no_time_or_with_a_slower_sensor(self):
        self.write("a.csv", "flow\n0\n1\n2\n3\n4\n")
        self.assertEqual(self.integral("--input=u=a.csv", "--sample-time=0.5"), 4)
        self.write("b.csv", "t,x,u\n0,7,0\n0.5,7,\n1,7,2\n1.5,7,\n2,7,4\n")
        self.assertEqual(self.integral("--input=u=b.csv"), 4)
