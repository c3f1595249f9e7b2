"""Whether a surrogate can be used: its score on another record, and the range that it knows."""

import json

import numpy as np
import yaml
from fitting import FittingTest, integrate, noisy

OUTSIDE = "outside the range that the model was fitted on"
DECAY = "{inputs: {k: 1}, odes: {x: -k*x, y: 1}, initial: {x: 1}, ports: {x: {range: [0.5, 1]}}}"


def driven(start, frequency, damping=0.5):
    """Return the rows (t, x, v, u) of an oscillator."""
    times = np.arange(1000) * 0.02

    def force(t):
        return np.sin(frequency * t) + np.cos(2.7 * t)

    rows = integrate(lambda t, x, v: (v, force(t) - 4 * x - damping * v), start, times, 1)
    return np.c_[rows, force(times)]


class TestRecordTest(FittingTest):
    def setUp(self):
        super().setUp()
        self.train = (self.save(driven([1, 0], 0.9), "t,x,v,u"), "--inputs=u")

    def test_the_score_is_that_of_a_free_run_from_the_first_row(self):
        rows = driven([0, 1], 1.7, damping=1)
        other = self.save(rows[:, [0, 3, 2, 1]], "t,u,v,x", "other.csv")
        result = self.fit(*self.train, "--test", other, "-o", "s.yaml")
        self.assertEqual(result["equations"], self.fit(*self.train)["equations"])
        (test,) = result["tests"]
        self.assertEqual((test["name"], test["rows"]), ("other.csv", 1000))
        errors = np.sqrt(np.mean((driven([0, 1], 1.7) - rows) ** 2, axis=0))
        for column, state in enumerate("xv", 1):
            self.assertAlmostEqual(test["rmse"][state] / errors[column], 1, delta=1e-2)
            self.assertAlmostEqual(test["data_std"][state], rows[:, column].std())

    def test_the_true_equations_leave_only_the_noise(self):
        rows = driven([0, 1], 1.7)
        rows[1:, :3] = noisy(rows[1:, :3], 0.05)
        (test,) = self.fit(*self.train, "--test", self.save(rows, "t,x,v,u", "b.csv"))["tests"]
        self.assertAlmostEqual(test["rmse"]["x"] / test["data_std"]["x"], 0.05, delta=0.005)

    def test_the_start_of_an_unmeasured_state_is_fitted(self):
        train, other = (
            self.save(driven(start, frequency)[:, [0, 1, 3]], "t,x,u", name)
            for start, frequency, name in (([1, 0], 0.9, "a.csv"), ([0, 3], 1.7, "b.csv"))
        )
        (test,) = self.fit(train, "--inputs=u", "--test", other)["tests"]
        self.assertEqual(list(test["rmse"]), ["x"])
        self.assertLess(test["rmse"]["x"], 0.01 * test["data_std"]["x"])

    def test_the_inputs_go_on_where_a_state_has_no_value(self):
        rows = driven([0, 1], 1.7)
        rows[300:500, 1] = np.nan
        (test,) = self.fit(*self.train, "--test", self.save(rows, "t,x,v,u", "b.csv"))["tests"]
        self.assertEqual(test["rows"], 800)
        self.assertLess(test["rmse"]["x"], 1e-3)

    def test_each_run_of_a_file_is_a_record(self):
        rows = np.vstack([np.c_[driven([run, 0], 1.7), np.full(1000, run)] for run in (1, 2)])
        data = self.save(rows, "t,x,v,u,run", "b.csv")
        tests = self.fit(data, "--inputs=u", "--by=run", "--test", data)["tests"]
        self.assertEqual([test["name"] for test in tests], ["b.csv (run 1)", "b.csv (run 2)"])
        self.assertLess(max(test["rmse"]["x"] for test in tests), 1e-3)

    def test_the_text_and_the_report_have_each_record(self):
        tests = [f"--test={self.save(driven([0, 1], 1.7), 't,x,v,u', name)}" for name in "ab"]
        text = self.malkus("fit", *self.train, *tests, "--report=r.html").stdout
        for name in "ab":
            self.assertRegex(text, rf"test on {name}, .* 1000 rows:\n  - x has an RMSE of \d")
            self.assertIn(f"Test on {name}, which the fit did not see", self.read("r.html"))

    def test_a_run_that_fails_has_no_score(self):
        t = np.arange(100) * 0.02
        data = self.save(np.c_[t, -1 / (1 + t)], "t,x")
        (test,) = self.fit(data, "--test", self.save(np.c_[t, 1 + t], "t,x", "b.csv"))["tests"]
        self.assertEqual(test["rmse"], {})
        self.assertRegex(test["error"], r"failed at t = (0\.99|1\.00)")

    def test_a_record_that_does_not_match_is_refused(self):
        rows = driven([0, 1], 1.7)
        data = (self.save(rows, "t [s],x [m],v,u", "a.csv"), "--inputs=u")
        for header, message in (
            ("t,x,w,u", 'no column "v"'),
            ("t,x [mm],v,u", 'x in "mm"'),
            ("t [min],x,v,u", 'the time in "min"'),
        ):
            done = self.malkus("fit", *data, "--test", self.save(rows, header, "b.csv"), status=2)
            self.assertIn(message, done.stderr)


class RangeTest(FittingTest):
    def warnings(self, *arguments, model=DECAY, command="simulate"):
        return self.malkus(command, self.write("m.yaml", model), *arguments).stderr

    def test_a_surrogate_records_the_range_of_each_column(self):
        rows = driven([1, 0], 0.9)
        self.fit(self.save(rows, "t,x,v,u"), "--inputs=u", "-o", "s.yaml")
        exported = self.malkus("export", "s.yaml", "--to=yaml").stdout
        for text in (self.read("s.yaml"), exported):
            ports = yaml.safe_load(text)["ports"]
            for column, name in enumerate("xvu", 1):
                self.assertEqual(ports[name]["range"], [min(rows[:, column]), max(rows[:, column])])
        self.assertEqual(self.malkus("simulate", "s.yaml", "--input=u=data.csv").stderr, "")
        self.assertIn(f"x is {OUTSIDE}", self.malkus("simulate", "s.yaml", "--init=x=3").stderr)
        self.assertIn(f"u is {OUTSIDE}", self.malkus("simulate", "s.yaml", "--set=u=2.5").stderr)

    def test_the_warning_says_when_and_how_far(self):
        # The margin is 0.025, and exp(-t) passes 0.475 at 0.744.
        self.assertEqual(self.warnings("--t-end=0.74", "--dt=0.01"), "")
        self.assertEqual(
            self.warnings("--t-end=2", "--dt=0.01"),
            f"warning: x is {OUTSIDE}, 0.5 to 1, first at t = 0.75, and reaches 0.1353\n",
        )

    def test_a_port_need_not_be_recorded_and_the_rows_stay_the_same(self):
        options = ("--t-end=2", "--record=y")
        plain = self.write("plain.yaml", DECAY.replace("range: [0.5, 1]", "unit: m"))
        for command, more in (("simulate", ()), ("sweep", ("--vary=k=0.1,1,2", "--reduce=max"))):
            done = self.malkus(command, self.write("m.yaml", DECAY), *options, *more)
            self.assertIn(OUTSIDE, done.stderr)
            self.assertEqual(done.stdout, self.malkus(command, plain, *options, *more).stdout)
        self.assertRegex(done.stderr, r"2 of 3 runs .* x in run 1")

    def test_copies_of_an_imported_surrogate_are_watched(self):
        self.write("s.yaml", DECAY)
        model = json.dumps(
            {
                "imports": {"s": "s.yaml"},
                "children": {"plant": {"use": "s", "replicate": 3, "with": {"k": [0, 0, 1]}}},
            }
        )
        self.assertIn(f"plant.x is {OUTSIDE}", self.warnings("--t-end=1", model=model))

    def test_a_run_that_fails_outside_the_range_says_both(self):
        model = self.write("m.yaml", DECAY.replace("-k*x", "x*x"))
        message = self.malkus("simulate", model, "--t-end=2", status=1).stderr
        self.assertRegex(message, f"failed at t = .*; x is {OUTSIDE}")

    def test_a_range_is_two_ascending_numbers(self):
        for bad in ("[1, 0.5]", "[1]"):
            model = self.write("m.yaml", DECAY.replace("[0.5, 1]", bad))
            self.assertIn("the lower first", self.malkus("check", model, status=2).stderr)
