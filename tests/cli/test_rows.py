"""Rows at given times, and rows at a condition."""

import json
from xml.etree import ElementTree

import grpc
import numpy as np
import stubs
from harness import table
from numpy.testing import assert_allclose, assert_array_equal
from sweeping import DECAY, SPRING, SweepTest, column

# The errors of a few dozen steps add up, at 1e-8 each.
TOLERANCE = 1e-6
# x = cos(t) turns negative at these times.
FALLS = np.pi / 2 + 2 * np.pi * np.arange(3)


class RowsTest(SweepTest):
    def simulate(self, *options, status=0):
        return self.malkus("simulate", self.write("m.yaml", SPRING), *options, status=status)

    def test_rows_lie_at_the_given_times_and_the_last_ends_the_run(self):
        for solver in ("taylor", "cvode"):
            rows = table(self.simulate("--times", "0,0.1,2.5,2.6,7", "--solver", solver).stdout)
            assert_array_equal(rows["t"], [0, 0.1, 2.5, 2.6, 7])
            assert_allclose(rows["x"], np.cos(rows["t"]), atol=TOLERANCE)

    def test_a_row_lies_where_the_condition_turns_true(self):
        for solver in ("taylor", "cvode"):
            rows = table(self.simulate("--rows-when", "x < 0", "--solver", solver).stdout)
            assert_allclose(rows["t"], FALLS, atol=TOLERANCE)
            assert_allclose(rows["v"], -1, atol=TOLERANCE)
        # This one holds at the start, which is no turn.
        rows = table(self.simulate("--rows-when", "x > 0").stdout)
        assert_allclose(rows["t"], FALLS + np.pi, atol=TOLERANCE)

    def test_every_format_takes_a_number_of_rows_that_is_not_known_beforehand(self):
        for condition, times in (("x < 0", FALLS), ("x > 2", [])):
            self.simulate("--rows-when", condition, "-o", "run.npy", "--plot", "run.svg")
            assert_allclose(np.load(self.folder / "run.npy")["t"], times, atol=TOLERANCE)
            self.assertTrue(ElementTree.fromstring(self.read("run.svg")).tag.endswith("svg"))
            result = json.loads(self.simulate("--rows-when", condition, "--json").stdout)
            self.assertEqual(len(result["rows"]), len(times))

    def test_a_resumed_run_has_the_rows_after_its_checkpoint(self):
        self.simulate("--times", "1,2", "--save-checkpoint", "state")
        rows = table(self.simulate("--times", "1,2,3,4", "--resume", "state").stdout)
        assert_allclose(rows["x"], np.cos([3, 4]), atol=TOLERANCE)
        rows = table(self.simulate("--rows-when", "x < 0", "--resume", "state").stdout)
        assert_allclose(rows["t"], FALLS[1:], atol=TOLERANCE)

    def test_a_sweep_reduces_the_rows_at_the_given_times(self):
        rows = self.sweep(DECAY, "--vary k=0.1:2:20 --times 0.3,1,4 --reduce mean,final")
        exact = np.exp(-np.outer(column(rows, "k"), [0.3, 1, 4]))
        assert_allclose(column(rows, "x.mean"), exact.mean(axis=1), rtol=TOLERANCE)
        assert_allclose(column(rows, "x.final"), exact[:, -1], rtol=TOLERANCE)

    def test_a_sweep_fails_only_the_runs_that_never_meet_the_condition(self):
        still, *rows = self.sweep(SPRING, "--vary w=0,1,2 --rows-when x<0 --record t --reduce min")
        self.assertIn("--rows-when never turns true", still["status"])
        assert_allclose(column(rows, "t.min"), [np.pi / 2, np.pi / 4], atol=TOLERANCE)

    def test_faulty_options_are_refused_with_the_reason(self):
        for options, reason in (
            ("--times 2,1", "1 follows 2"),
            ("--times 1,1", "1 follows 1"),
            ("--times=-1,1", "cannot lie at t = -1"),
            ("--times 1,inf", "cannot lie at t = inf"),
            ("--times 1,two", '--times needs numbers, not "two"'),
            ("--times 1,,2", "--times needs a list"),
            ("--times 1 --t-end 2", "leave out --t-end"),
            ("--times 1 --dt 1", "only one of --dt, --times and --rows-when"),
            ("--times 1 --rows-when x<0", "only one of --dt, --times and --rows-when"),
            ("--rows-when q>0", 'no port or parameter "q"'),
        ):
            self.assertIn(reason, self.simulate(*options.split(), status=2).stderr)

    def test_calls_that_need_even_rows_refuse_both(self):
        large = stubs.LargeReply(self.enterContext(grpc.insecure_channel(self.serve()[1])))
        control, model = stubs.control_pb2, {"builtin": "lorenz"}
        for field, options in (
            ("times", {"times": [1, 2]}),
            ("rows_when", {"overrides": {"rows_when": "x > 0"}}),
        ):
            export = stubs.export_pb2.ExportModelRequest(
                model=model, options=options, format="EXPORT_FORMAT_C"
            )
            for call, request in (
                (large.ExportModel, export),
                (large.Linearize, control.LinearizeRequest(model=model, options=options)),
                (large.DesignLqr, control.DesignLqrRequest(model=model, options=options)),
                (large.Distill, stubs.identification_pb2.DistillRequest(model=model, run=options)),
            ):
                with self.assertRaises(grpc.RpcError) as caught:
                    list(call(request))
                self.assertEqual(caught.exception.code(), grpc.StatusCode.INVALID_ARGUMENT)
                self.assertIn(f"{field}` is only for a simulation", caught.exception.details())
