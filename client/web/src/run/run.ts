// One run of a plan, as it streams in.

import { batch, signal } from "@preact/signals";
import type { RunStatistics } from "malkus/v1/run_pb";
import type { SimulateRequest } from "malkus/v1/simulation_pb";
import { reportFailure, simulation } from "../api/server";
import type { Phase } from "../api/task";
import { readTrajectory } from "../api/trajectory";
import { clamp } from "../common/numbers";
import { findColumns, type Columns } from "./columns";
import { History } from "./history";
import type { Plan } from "./plan";
import { LEAST_INTERVALS, MOST_ROWS_SENT, requestFor, rowCountOf } from "./requests";

/** The pictures of a paced run lag its rows by this, which covers the gaps between chunks. */
const LAG_SECONDS = 0.15;

export interface RunData {
  columns: Columns;
  history: History;
}

export function emptyHistory({ panels, angles, sizes }: Columns): History {
  const plotted = panels.flatMap((panel) => panel.columns);
  return new History(plotted, [...angles, ...sizes]);
}

export class Run {
  readonly phase = signal<Phase>("running");
  readonly failure = signal<string | undefined>(undefined);
  readonly statistics = signal<RunStatistics | undefined>(undefined);
  /** The time up to which the pictures show the run. It changes once a frame at most. */
  readonly now = signal(-Infinity);
  data: RunData | undefined;

  #speed: number;
  #paceFrom: number;
  #controller = new AbortController();

  /** The rows up to `paceFrom` come at once. */
  constructor(
    readonly plan: Plan,
    speed: number,
    paceFrom: number,
  ) {
    this.#speed = speed;
    this.#paceFrom = clamp(paceFrom, plan.tStart, plan.tEnd);
    void this.#stream();
  }

  /** Whether a paced run has the rows that it was to have at once. */
  get hasCaughtUp(): boolean {
    return this.#speed > 0 && this.now.value >= this.#paceFrom - this.plan.dt;
  }

  /** Whether the server sends only the rows that hold each interval's extremes. */
  get isThinned(): boolean {
    return rowCountOf(this.plan) > MOST_ROWS_SENT;
  }

  get canContinue(): boolean {
    const phase = this.phase.value;
    return phase === "finished" ? !this.statistics.value?.stopped : phase !== "failed";
  }

  /** Where a run that replaces this one should be at once. One that was never watched starts over. */
  get watchedTime(): number {
    return this.#speed > 0 ? Math.max(this.now.peek(), this.#paceFrom) : -Infinity;
  }

  /** Ends the call, and leaves the pictures as they are. */
  abandon(): void {
    this.#controller.abort();
  }

  stop(): void {
    this.abandon();
    if (this.phase.peek() === "running") this.#end("stopped");
  }

  /** Goes on from where it stopped. */
  resume(): void {
    this.#paceFrom = Math.max(this.#paceFrom, this.data?.history.lastTime ?? -Infinity);
    void this.#stream();
  }

  setSpeed(speed: number): void {
    if (speed === this.#speed) return;
    this.#speed = speed;
    if (this.phase.peek() === "running") this.resume();
  }

  /** Moves `now` on, for a frame that comes so many seconds after the last. */
  advance(seconds: number): void {
    const newest = this.data?.history.lastTime ?? -Infinity;
    const now = this.now.peek();
    if (this.#speed === 0 || now < this.#paceFrom - this.plan.dt) {
      this.now.value = newest;
      return;
    }
    // It moves at the run's speed, and eases towards its place behind the newest row.
    const lag = Math.max(LAG_SECONDS * this.#speed, this.plan.dt);
    const steady = now + seconds * this.#speed;
    const eased = steady + (newest - lag - steady) * Math.min(seconds, 1);
    this.now.value = clamp(eased, now, newest);
  }

  async #stream(): Promise<void> {
    this.#controller.abort();
    const { signal } = (this.#controller = new AbortController());
    batch(() => {
      this.phase.value = "running";
      this.statistics.value = undefined;
    });
    try {
      for await (const part of readTrajectory(simulation.simulate(this.#request(), { signal }))) {
        signal.throwIfAborted();
        if (part.kind === "header") {
          const columns = findColumns(part.columns, this.plan);
          this.data ??= { columns, history: emptyHistory(columns) };
        } else if (part.kind === "rows") {
          this.data?.history.add(part.rows);
        } else {
          this.statistics.value = part.statistics;
        }
      }
      this.#end("finished");
    } catch (error) {
      if (signal.aborted) return;
      const failure = reportFailure(error);
      this.#end(failure === undefined ? "interrupted" : "failed", failure);
    }
  }

  #request(): SimulateRequest {
    // Short intervals keep a paced run smooth, and show the progress of a very long one.
    const shortest = this.#speed > 0 ? this.#speed / this.plan.dt / 200 : 1e6;
    const rowsInInterval = Math.min(shortest, rowCountOf(this.plan) / LEAST_INTERVALS);
    const request = requestFor(this.plan, this.isThinned ? rowsInInterval : undefined);
    if (this.#speed > 0) {
      request.pace = this.#speed;
      request.paceFrom = this.#paceFrom;
    }
    return request;
  }

  #end(phase: Phase, failure?: string): void {
    batch(() => {
      this.phase.value = phase;
      this.failure.value = failure;
      this.now.value = this.data?.history.lastTime ?? -Infinity;
    });
  }
}
