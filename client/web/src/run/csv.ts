// Saves every row of a run, by having the server send them again, unthinned and unpaced.

import { Code, ConnectError } from "@connectrpc/connect";
import { signal } from "@preact/signals";
import { simulation } from "../api/server";
import { Task } from "../api/task";
import { readTrajectory, type Rows } from "../api/trajectory";
import { counted, formatNumber } from "../common/numbers";
import { saveFile } from "../common/save_file";
import type { Run } from "./run";

export const download = new Task();
/** What the last download held. */
export const saved = signal<{ run: Run; text: string } | undefined>(undefined);

/** The shortest text that reads back as the same number. */
function exactly(value: number): string {
  return Object.is(value, -0) ? "-0" : String(value);
}

function linesOf({ count, values }: Rows, rows: number, columns: number): string {
  let text = "";
  for (let row = 0; row < rows; ++row) {
    for (let column = 0; column < columns; ++column) {
      text += exactly(values[column * count + row] ?? NaN) + (column + 1 < columns ? "," : "\n");
    }
  }
  return text;
}

/** The rows of all the run's legs, up to the time `until`, each with how many of them count. */
async function* replay(run: Run, until: number, signal: AbortSignal) {
  const hasFailed = run.phase.value === "failed";
  try {
    for (const leg of [...run.legs]) {
      for await (const part of readTrajectory(simulation.simulate(leg, { signal }))) {
        if (part.kind !== "rows") continue;
        const times = part.rows.values.slice(0, part.rows.count).filter((t) => t <= until);
        if (times.length > 0) yield { rows: part.rows, times };
        if (times.length < part.rows.count || times.at(-1) === until) return;
      }
    }
  } catch (error) {
    if (!hasFailed || ConnectError.from(error).code !== Code.Aborted) throw error;
  }
}

/** Saves the whole run, or as much as there is of one that was stopped or that failed. */
export function downloadCsv(run: Run, fileName: string): Promise<void> {
  return download.start(async (signal) => {
    if (!run.data) return;
    saved.value = undefined;
    const { names, recordedCount } = run.data.columns;
    const { tStart } = run.plan;
    const isCutShort = run.phase.value === "stopped" || run.phase.value === "interrupted";
    const until = isCutShort ? run.data.history.lastTime : run.tEnd.value;
    const headings = names.map((name) => (name.includes(",") ? `"${name}"` : name));
    // The browser keeps blobs outside the page's memory, and on disk if need be.
    const pieces = [new Blob([headings.slice(0, recordedCount).join(",") + "\n"])];
    let [rowCount, last] = [0, tStart];
    for await (const { rows, times } of replay(run, until, signal)) {
      pieces.push(new Blob([linesOf(rows, times.length, recordedCount)]));
      rowCount += times.length;
      last = times.at(-1) ?? last;
      const fraction = (last - tStart) / (until - tStart);
      download.progress.value = { text: counted(rowCount, "row"), fraction };
    }
    signal.throwIfAborted();
    saveFile(fileName, new Blob(pieces, { type: "text/csv" }));
    const span = `t = ${formatNumber(tStart, 12)} to ${formatNumber(last, 12)}`;
    saved.value = { run, text: `Saved ${counted(rowCount, "row")}, from ${span}.` };
  });
}
