// What the page keeps of a run. It needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { History } from "../src/run/history";

/** A history of the rows (t, f(t)) for t = 0, 1, 2, ..., which come in chunks of uneven size. */
function historyOf(rows: number, f: (t: number) => number): History {
  const history = new History([1], []);
  for (let first = 0, chunk = 1; first < rows; first += chunk, chunk = ((chunk * 7) % 9973) + 1) {
    const times = Array.from({ length: Math.min(chunk, rows - first) }, (_, i) => first + i);
    history.add({ count: times.length, values: [...times, ...times.map(f)] });
  }
  return history;
}

test("the envelope of three million rows keeps every spike, at its time", () => {
  const spike = (t: number) => (t % 10_007 === 5 ? (t % 2 === 0 ? t : -t) : 0);
  const { envelope, rowCount } = historyOf(3e6, spike);
  assert.equal(rowCount, 3e6);
  assert.ok(envelope.length <= 65_536);
  const [times, values] = [envelope.column(0), envelope.column(1)];
  assert.ok(times.every((t, row) => row === 0 || t > (times[row - 1] ?? NaN)));
  assert.equal(values.filter((value) => value !== 0).length, Math.ceil(3e6 / 10_007));
  // A group spans 256 rows at most, which is a ten-thousandth of the run.
  assert.ok(
    values.every(
      (value, row) => value === 0 || Math.abs(Math.abs(value) - (times[row] ?? NaN)) < 256,
    ),
  );
});

test("the sample holds only true rows, from the first to the last", () => {
  const { sample } = historyOf(1e6, Math.sin);
  assert.deepEqual(sample.column(1), sample.column(0).map(Math.sin));
  assert.deepEqual([sample.value(0, 0), sample.value(0, sample.length - 1)], [0, 1e6 - 1]);
});

test("rows that come a second time are skipped", () => {
  const history = historyOf(3, Math.exp);
  history.add({ count: 3, values: [1, 2, 3, -1, -1, 7] });
  assert.deepEqual([...history.sample.column(1)], [1, Math.E, Math.exp(2), 7]);
});
