// Saves every row of a run, by having the server send them again, unthinned and unpaced.

import { Code, ConnectError } from "@connectrpc/connect";
import { signal } from "@preact/signals";
import { Task } from "../api/task";
import type { Rows } from "../api/trajectory";
import { counted, formatNumber } from "../common/numbers";
import { saveFile } from "../common/save_file";
import { settled } from "../model/check";
import { baseName } from "../model/library";
import { findColumns } from "./columns";
import { currentRun } from "./current";
import { currentPlan } from "./plan";
import { replay, requestFor } from "./requests";
import type { Run } from "./run";

export const download = new Task();
/** What the last download held. */
export const saved = signal<{ run: Run; text: string } | undefined>(undefined);

/** The shortest text that reads back as the same number. */
function exactly(value: number): string {
  return Object.is(value, -0) ? "-0" : String(value);
}

function linesOf({ count, values }: Rows, columns: number): string {
  let text = "";
  for (let row = 0; row < count; ++row) {
    for (let column = 0; column < columns; ++column) {
      text += exactly(values[column * count + row] ?? NaN) + (column + 1 < columns ? "," : "\n");
    }
  }
  return text;
}

async function save(run: Run, fileName: string, signal: AbortSignal): Promise<void> {
  const { plan } = run;
  const phase = run.phase.peek();
  const isCutShort = phase === "stopped" || phase === "interrupted";
  const until = isCutShort ? (run.data?.history.lastTime ?? plan.tStart) : Infinity;
  // The browser keeps blobs outside the page's memory, and on disk if need be.
  const pieces: Blob[] = [];
  let [columnCount, rowCount, last] = [0, 0, plan.tStart];
  try {
    for await (const part of replay(requestFor(plan), until, signal)) {
      if (part.kind === "header") {
        columnCount = findColumns(part.columns, plan).recordedCount;
        const headings = part.columns.map((name) => (name.includes(",") ? `"${name}"` : name));
        pieces.push(new Blob([headings.slice(0, columnCount).join(",") + "\n"]));
      } else if (part.kind === "rows") {
        pieces.push(new Blob([linesOf(part.rows, columnCount)]));
        rowCount += part.rows.count;
        last = part.rows.values[part.rows.count - 1] ?? last;
        const fraction = (last - plan.tStart) / (Math.min(until, plan.tEnd) - plan.tStart);
        download.progress.value = { text: counted(rowCount, "row"), fraction };
      }
    }
  } catch (error) {
    if (phase !== "failed" || ConnectError.from(error).code !== Code.Aborted) throw error;
  }
  signal.throwIfAborted();
  saveFile(fileName, new Blob(pieces, { type: "text/csv" }));
  const span = `t = ${formatNumber(plan.tStart, 12)} to ${formatNumber(last, 12)}`;
  saved.value = { run, text: `Saved ${counted(rowCount, "row")}, from ${span}.` };
}

/** Saves the whole run, or as much as there is of one that was stopped or that failed. */
export function downloadCsv(): Promise<void> {
  return download.start(async (signal) => {
    saved.value = undefined;
    await settled();
    // It throws if the text has turned out to be faulty, since the run is then of an older one.
    currentPlan();
    const run = currentRun();
    if (run) await save(run, `${baseName.value}.csv`, signal);
  });
}
