"""Simulate's options for dashboards."""

import json
import time
from itertools import groupby

from harness import DECAY
from over_http import SIMULATE, HttpTest, rows_of, source

WAVES = """
odes: {x: v, v: -x, c: 0}
initial: {x: 1}
outputs: {y: sin(t*t/10)}
simulation: {t_end: 100}
"""


def thinned(rows, intervals, expected=0):
    """The definition, applied to all the rows at once."""
    kept = {0, len(rows) - 1}
    for _, group in groupby(range(len(rows)), lambda i: i * intervals // (expected or len(rows))):
        indices = list(group)
        for column in range(1, len(rows[0])):
            values = [rows[i][column] for i in indices]
            kept |= {indices[values.index(extreme(values))] for extreme in (min, max)}
    return [rows[i] for i in sorted(kept)]


class ThinningTest(HttpTest):
    def setUp(self):
        super().setUp()
        self.serve_http()

    def rows(self, request, code="ok"):
        outcome = self.call(SIMULATE, request)
        self.assertEqual(outcome.code, code, outcome.error)
        return rows_of(outcome.messages)

    def test_it_keeps_the_rows_of_each_intervals_extremes(self):
        request = source(WAVES) | {"options": {"dt": 0.002}}
        rows = self.rows(request)
        for intervals in (1, 3, 640, 20_000, 2**32 - 1):
            kept = self.rows(request | {"thin_intervals": intervals})
            self.assertTrue(kept == thinned(rows, intervals), intervals)
        paced = self.rows(request | {"thin_intervals": 640, "pace": 500})
        self.assertTrue(paced == thinned(rows, 640))

    def test_a_late_part_has_the_bits_of_the_whole(self):
        request = source(WAVES) | {"options": {"dt": 0.002}}
        for more in ({}, {"thin_intervals": 640}):
            late = [row for row in self.rows(request | more) if row[0] >= 87.5]
            self.assertTrue(late and self.rows(request | more | {"send_from": 87.5}) == late)

    def test_a_run_that_ends_early_keeps_its_last_interval(self):
        request = source("{odes: {x: x**2}, initial: {x: 1}, outputs: {y: sin(40*t)}}")
        request["options"] = {"t_end": 3}
        kept = self.rows(request | {"thin_intervals": 4}, "aborted")
        self.assertEqual(kept, thinned(self.rows(request, "aborted"), 4, expected=1001))

    def test_a_continued_run(self):
        first = self.call(SIMULATE, source(WAVES) | {"return_checkpoint": True})
        request = source(WAVES) | {"checkpoint": first.messages[-1]["summary"]["checkpoint"]}
        request["options"] = {"t_end": 150, "dt": 0.1}
        self.assertEqual(self.rows(request | {"thin_intervals": 7}), thinned(self.rows(request), 7))

    def test_many_columns_lose_no_extreme(self):
        outputs = ", ".join(f"y{i}: sin(t + {i % 3})" for i in range(300))
        request = source(f"{{odes: {{x: -x}}, outputs: {{{outputs}}}, simulation: {{t_end: 9}}}}")
        rows, kept = self.rows(request), self.rows(request | {"thin_intervals": 1})
        self.assertTrue(set(thinned(rows, 1)) <= set(kept) <= set(rows))
        self.assertTrue(kept == sorted(set(kept)) and len(kept) < 30)


class PaceTest(HttpTest):
    def test_no_row_comes_early_and_none_is_changed(self):
        self.serve_http()
        request = source(WAVES) | {"options": {"t_start": 40}}
        unpaced = rows_of(self.call(SIMULATE, request).messages)
        self.assertEqual(len(unpaced), 1001)
        for pace, start, extra in (
            (200, 40, {}),
            (200, 40, {"pace_from": 0}),
            (2, 99.5, {"pace_from": 99.5}),
        ):
            began, messages = time.monotonic(), []
            for line in self.begin(SIMULATE, request | {"pace": pace} | extra):
                messages.append(json.loads(line))
                if chunk := messages[-1].get("chunk"):
                    self.assertLessEqual(
                        chunk["tReached"], start + pace * (time.monotonic() - began)
                    )
                    self.assertTrue(
                        all(row[0] <= chunk["tReached"] for row in rows_of(messages[-1:]))
                    )
            self.assertTrue(rows_of(messages) == unpaced)

    def test_rows_before_pace_from_do_not_wait_and_progress_comes_between_rows(self):
        self.serve_http()
        lines = self.begin(SIMULATE, source(DECAY) | {"pace": 1e-9, "pace_from": 0.5})
        messages = [json.loads(lines.readline()) for _ in range(6)]
        self.assertEqual([row[0] for row in rows_of(messages)], [0, 0.25, 0.5])
        self.assertGreater(messages[-1]["chunk"]["tReached"], messages[-2]["chunk"]["tReached"])

    def test_waiting_takes_no_worker_and_no_compute_time(self):
        self.serve_http("--workers", 1, "--max-compute-seconds", 1)
        for _ in range(4):
            self.begin(SIMULATE, source(DECAY) | {"pace": 1e-9})
        self.assertEqual(self.call(SIMULATE, source(DECAY) | {"pace": 0.7}).code, "ok")
        self.await_metric("malkus_requests_in_flight", 4)

    def test_faulty_values(self):
        self.serve_http()
        for field, value in (
            ("pace", -1),
            ("pace", "NaN"),
            ("pace", "Infinity"),
            ("pace_from", "NaN"),
        ):
            outcome = self.call(SIMULATE, source(DECAY) | {field: value})
            self.assertIn(field + " must be", outcome.error["message"])
