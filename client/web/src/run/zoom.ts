// The rows of the window that the user has zoomed into. Those that are kept of a long run are too few.

import { Code, ConnectError } from "@connectrpc/connect";
import { computed } from "@preact/signals";
import type { Range } from "../common/numbers";
import { isSame } from "../common/same";
import { Job, type Call } from "../jobs/job";
import { inspected, pictured, zoom } from "./current";
import type { History } from "./history";
import { LEAST_INTERVALS, MOST_ROWS_SENT, replay, requestFor } from "./requests";
import { emptyHistory, type Run } from "./run";

function rowsIn([from, to]: Range, run: Run): number {
  return (to - from) / run.plan.dt;
}

/** The window, if the page lacks its rows. */
const lacking = computed(() => {
  const [run, range] = [pictured.value, zoom.value];
  // The rows are thinned as `now` moves on.
  if (!range || !run?.data || run.now.value === -Infinity) return undefined;
  const isKept = !run.isThinned && run.data.history.envelope.resolves(rowsIn(range, run));
  return isKept ? undefined : range;
});

export const zooming = new Job({
  request: () => pictured.value && lacking.value && { run: pictured.value, range: lacking.value },
  async perform({ run, range }, { signal, show }: Call<History>) {
    if (!run.data) return;
    const [{ plan }, rows, history] = [run, rowsIn(range, run), emptyHistory(run.data.columns)];
    const request = requestFor(plan, rows > MOST_ROWS_SENT ? rows / LEAST_INTERVALS : undefined);
    // With a row beyond each edge, for the line to reach it.
    request.sendFrom = range[0] - plan.dt;
    try {
      for await (const part of replay(request, range[1] + plan.dt, signal)) {
        if (part.kind !== "rows") continue;
        history.add(part.rows);
        show(history);
      }
    } catch (error) {
      // The run itself tells of its failure.
      if (ConnectError.from(error).code !== Code.Aborted) throw error;
    }
  },
});

/** The rows to draw in the window. There are none until they have been fetched. */
export function visibleHistory(): History | undefined {
  const [run, range, fetched] = [pictured.value, lacking.value, zooming.shown.value];
  if (!range) return run?.data?.history;
  if (!run || fetched?.request.run !== run) return undefined;
  // Those of the last window serve meanwhile, if they are dense enough.
  const isDense =
    rowsIn(fetched.request.range, run) <= MOST_ROWS_SENT &&
    fetched.result.envelope.resolves(rowsIn(range, run));
  return isSame(fetched.request.range, range) || isDense ? fetched.result : undefined;
}

/** The densest true rows that the page has around that time. */
export function sampleAt(t: number) {
  const visible = visibleHistory();
  const isInside = visible && visible.sample.value(0, 0) <= t && t <= visible.lastTime;
  return (isInside ? visible : pictured.value?.data?.history)?.sample;
}

/** The time of the ring, of the portrait's dot and of the values beside the plots. */
export const shownTime = computed(() => {
  const [now, t] = [pictured.value?.now.value ?? -Infinity, inspected.value];
  if (t === undefined || t >= now) return now;
  // It is that of a row that the page has, so that the values shown are true of it.
  const sample = sampleAt(t);
  return sample ? sample.value(0, sample.rowAt(t)) : now;
});
