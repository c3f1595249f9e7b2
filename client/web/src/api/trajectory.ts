// Reads the stream of Simulate, joining whatever spans messages.

import type { RunStatistics } from "malkus/v1/run_pb";
import type { SimulateResponse } from "malkus/v1/simulation_pb";

/** Whole rows, column by column: row r of column c is values[c*count + r]. Time is column 0. */
export interface Rows {
  count: number;
  values: readonly number[];
}

export type TrajectoryPart =
  | { kind: "header"; columns: string[] }
  | { kind: "rows"; rows: Rows }
  | { kind: "summary"; statistics: RunStatistics };

const LONGEST_TURN_MS = 8;

/** Lets input and drawing through. A timer would do, but for its delay in a hidden tab. */
function yieldToPage(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  }).finally(() => {
    port1.close();
  });
}

/** The summary comes only once the call has ended well. A flood of rows never holds up the page. */
export async function* readTrajectory(
  stream: AsyncIterable<SimulateResponse>,
): AsyncGenerator<TrajectoryPart> {
  let columns: string[] = [];
  let wideRow: number[] = [];
  let statistics: RunStatistics | undefined;
  let turnStart = performance.now();
  for await (const { content } of stream) {
    if (content.case === "header") {
      columns = columns.concat(content.value.columns);
      if (columns.length === content.value.columnCount) yield { kind: "header", columns };
    } else if (content.case === "chunk" && content.value.rowCount > 0) {
      const { rowCount: count, firstColumn } = content.value;
      const values = firstColumn > 0 ? wideRow.concat(content.value.values) : content.value.values;
      if (values.length < count * columns.length) wideRow = values;
      else yield { kind: "rows", rows: { count, values } };
    } else if (content.case === "summary") {
      statistics = content.value.statistics;
    }
    if (performance.now() - turnStart > LONGEST_TURN_MS) {
      await yieldToPage();
      turnStart = performance.now();
    }
  }
  if (!statistics) throw new Error("The server ended the run without its summary.");
  yield { kind: "summary", statistics };
}
