"""A live run as a call: its faults, its limits and its ends."""

import math
import re
import signal

import grpc
import numpy as np
import stubs
from harness import ENDLESS, PATIENCE, wait_until
from over_http import CONNECT, HttpTest
from stepping import LiveTest, definitions

RAMP = "{inputs: {u: 1}, odes: {x: u}}"


class LiveCallTest(LiveTest):
    def assert_ends(self, action, code, words):
        with self.assertRaises(grpc.RpcError) as caught:
            action()
        self.assertEqual(caught.exception.code().name, code, caught.exception.details())
        self.assertIn(words, caught.exception.details())

    def test_a_faulty_step_is_refused_whole_and_the_run_goes_on(self):
        self.connect()
        run = self.live("""
            inputs: {u: 1, N: 2, gains: [1, 2]}
            outputs: {y: 2*u}
            odes: {x: u}
            children:
              cells: {replicate: N, odes: {v: 0}}
              filter: {use: std.low_pass, with: {u: x, tau: 1}}""")
        for t in (0, 1):
            for values, fields, words in (
                ({"gain": 1}, {}, 'no input, parameter or variable "gain"; did you mean "gains"?'),
                ({"y": 1}, {}, "y is an output, which the model computes; set u instead"),
                ({"filter.u": 1}, {}, "filter.u is wired to"),
                ({"x": math.nan}, {}, 'cannot set "x": nan is not a finite number'),
                ({"gains": [1, math.inf]}, {}, "inf is not a finite number"),
                ({"gains": [1]}, {}, "it has 2 elements, but the array has 1"),
                ({"gains[2]": 1}, {}, "there is no element 2"),
                ({"x[0]": 1}, {}, "takes no index"),
                ({"gains": "2*t"}, {}, "no formula"),
                ({"N": 3}, {}, 'cannot set "N": the model would have other variables'),
                ({"N": 1e12}, {}, "--max-model-size"),
                ({"filter.tau": -1}, {}, "tau > 0 is required"),
                ({}, {"duration": -1}, "0 or more, not -1"),
                ({}, {"duration": math.nan}, "0 or more, not nan"),
                ({}, {"duration": 1e308}, "too long"),
                ({}, {"until": -0.5}, "goes only forward"),
                ({}, {"start": {}}, "leave out `start`"),
            ):
                with self.subTest(words, t=t):
                    fields = fields if fields else {"duration": 1}
                    reply = run.send(set=definitions({"u": 5, "cells.v": 5} | values), **fields)
                    self.assertIn(words, reply.refusal.message)
                    self.assertEqual((reply.t, reply.values), (t, []))
            row = run.step(1, {"gains": 0})
            self.assertEqual([row[name] for name in ("x", "y", "cells.v[1]")], [t + 1, 2, 0])

    def test_a_faulty_start_ends_the_call(self):
        self.connect()
        for model, options, words in (
            ("odes: {x: y}", {}, "model.yaml:1:"),
            (RAMP, {"t_end": 1}, "leave out `start.options.t_end`"),
            (RAMP, {"times": [1]}, "only for a simulation"),
            (RAMP, {"dt": -1}, "dt must be a positive number"),
            (RAMP, {"t_start": math.nan}, "t_start must be finite"),
            (RAMP, {"checkpoint": b"malkusc2 and no more"}, "damaged"),
        ):
            self.assert_ends(lambda: self.live(model, **options), "INVALID_ARGUMENT", words)  # noqa: B023
        call = stubs.Live(self.channel).Live(iter([stubs.LiveRequest(duration=1)]))
        self.assert_ends(lambda: next(call), "INVALID_ARGUMENT", "must have `start`")

    def test_a_run_that_fails_gives_its_rows_first(self):
        self.connect()
        run = self.live("{odes: {x: x**2}, initial: {x: 1}}", dt=0.3)
        self.assert_ends(lambda: run.step(2), "ABORTED", "the run failed at t = 1")
        np.testing.assert_allclose(run.parts[0].values, [0.3, 1 / 0.7, 0.6, 2.5, 0.9, 10], 1e-6)

    def test_an_event_stops_the_run_but_not_the_call(self):
        self.connect()
        run = self.live("{odes: {x: 1}, events: [{when: x > 1.5, stop: true}]}")
        self.assertFalse(run.send(duration=1).stopped)
        reply = run.send(duration=1)
        self.assertTrue(reply.stopped)
        self.assertAlmostEqual(reply.t, 1.5)
        self.assertIn("stopped the run at t = 1.5", run.send(duration=1).refusal.message)
        self.assertTrue(run.checkpoint())

    def test_large_replies_come_in_parts(self):
        self.connect()
        model = "children: {cells_of_a_grid: {replicate: 40000, odes: {x: index}}}"
        run = self.live(model)
        self.assertEqual(run.columns[-1], "cells_of_a_grid.x[39999]")
        sizes = [part.ByteSize() for part in run.parts]
        run.send(duration=2, return_checkpoint=True)
        self.assertLess(max(sizes + [part.ByteSize() for part in run.parts]), 2.1 * 2**18)
        again = self.live(model, checkpoint=run.saved)
        np.testing.assert_allclose(list(again.step(1).values())[1:], 3 * np.arange(40000))

    def test_waiting_runs_hold_no_worker_but_count_as_requests(self):
        self.connect("--max-requests", 20)
        runs = [self.live(RAMP) for _ in range(20)]
        for u, run in enumerate(runs):
            self.assertAlmostEqual(run.step(1, {"u": u})["x"], u)
        self.assert_ends(lambda: self.live(RAMP), "RESOURCE_EXHAUSTED", "--max-requests")
        runs[0].close()
        self.assertEqual(list(runs[0].call), [])
        runs[1].call.cancel()
        # gRPC may show the server a cancel as the end of the requests, so either status will do.
        wait_until(
            lambda: len(re.findall("Live status=(OK|CANCELLED)", self.read("server.log"))) == 2
        )
        for _ in range(2):
            self.assertEqual(self.live(RAMP).step(1)["t"], 1)

    def test_the_limits_on_idleness_and_compute_time(self):
        self.connect("--max-idle-seconds", 0.5, "--max-compute-seconds", 1)
        run = self.live(ENDLESS)
        self.assertEqual(run.send().ByteSize(), 0)
        self.assert_ends(run.read, "DEADLINE_EXCEEDED", "--max-idle-seconds")
        run = self.live(ENDLESS)
        self.assert_ends(lambda: run.step(1e11), "INVALID_ARGUMENT", "--max-compute-seconds")
        self.assertGreater(run.parts[-1].t, run.parts[0].t)

    def test_a_drain_hands_over_both_waiting_and_busy_runs(self):
        self.connect("--drain-seconds", 10 * PATIENCE)
        waiting = self.live(RAMP)
        waiting.step(1, {"u": 3})
        busy = self.live(ENDLESS)
        busy.requests.put(stubs.LiveRequest(duration=1e11))
        self.assertTrue(next(busy.call).continued)
        self.server.send_signal(signal.SIGTERM)
        self.assertEqual(self.server.wait(PATIENCE), 0)
        self.assertTrue(waiting.send(duration=1).draining)
        reached = busy.read()
        self.assertTrue(reached.draining and 0 < reached.t < 1e11)
        for run in (waiting, busy):
            self.assert_ends(run.read, "UNAVAILABLE", "shutting down")

        self.connect(log="second.log")
        self.assertEqual(self.live(RAMP, checkpoint=waiting.saved).step(1), {"t": 2, "x": 6})
        row = self.live(ENDLESS, checkpoint=busy.saved).step(1)
        self.assertAlmostEqual(row["t"], reached.t + 1)
        expected = busy.row["x"] * math.cos(1) + busy.row["v"] * math.sin(1)
        self.assertAlmostEqual(row["x"], expected, delta=1e-6)


class GatewayTest(HttpTest):
    def test_http_says_that_it_cannot_carry_a_live_run(self):
        self.serve_http()
        for content_type in ("application/json", CONNECT):
            outcome = self.call("/malkus.v1.LiveService/Live", {}, content_type)
            self.assertEqual(outcome.code, "unimplemented")
            self.assertIn("which only gRPC carries", outcome.error["message"])
