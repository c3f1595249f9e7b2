// One run of a plan, as it streams in.
//
// A request always gives the same bits. So the page need not hold the rows: to go on after a stop, to
// change the speed or to save them all, it sends the request again.

import { clone, create } from "@bufbuild/protobuf";
import { batch, signal } from "@preact/signals";
import { RunOptionsSchema, type RunStatistics } from "malkus/v1/run_pb";
import { SimulateRequestSchema, type SimulateRequest } from "malkus/v1/simulation_pb";
import { isConnectionFault, reportFailure, simulation } from "../api/server";
import { readTrajectory } from "../api/trajectory";
import { clamp, tidy } from "../common/numbers";
import { findColumns, type Columns } from "./columns";
import { History } from "./history";
import type { Plan } from "./plan";

/** The pictures of a paced run lag its rows by this, which covers the gaps between chunks. */
const LAG_SECONDS = 0.15;
/** The server thins a run of more rows than this, to about as many intervals as the page keeps. */
const MOST_ROWS_SENT = 1e7;
const LEAST_INTERVALS = 1 << 14;

export type Phase = "running" | "stopped" | "interrupted" | "finished" | "failed";

export interface RunData {
  columns: Columns;
  history: History;
}

export class Run {
  readonly phase = signal<Phase>("running");
  readonly failure = signal<string | undefined>(undefined);
  readonly statistics = signal<RunStatistics | undefined>(undefined);
  /** The time up to which the pictures show the run. It changes once a frame at most. */
  readonly now = signal(-Infinity);
  readonly tEnd;
  /** The first request, and one more for each time that the run was taken past its end. */
  readonly legs: SimulateRequest[];
  data: RunData | undefined;

  #speed: number;
  #paceFrom: number;
  #checkpoint: Uint8Array | undefined;
  #controller = new AbortController();

  /** The rows up to `paceFrom` come at once. */
  constructor(
    readonly plan: Plan,
    speed: number,
    paceFrom: number,
  ) {
    const { model, options, tStart, tEnd } = plan;
    this.legs = [
      create(SimulateRequestSchema, { model: model.source, options, returnCheckpoint: true }),
    ];
    this.tEnd = signal(tEnd);
    this.#speed = speed;
    this.#paceFrom = clamp(paceFrom, tStart, tEnd);
    void this.#stream();
  }

  /** Whether a paced run has the rows that it was to have at once. */
  get hasCaughtUp(): boolean {
    return this.#speed > 0 && this.now.value >= this.#paceFrom - this.plan.dt;
  }

  /** Whether the server sends only the rows that hold each interval's extremes. */
  get isThinned(): boolean {
    return this.#rowsInLeg > MOST_ROWS_SENT;
  }

  get #rowsInLeg(): number {
    return (this.plan.tEnd - this.plan.tStart) / this.plan.dt;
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

  /** Goes on from where it stopped. From its end, it goes on for as long again. */
  continue(): void {
    if (this.phase.peek() === "finished") {
      const { model, options, tStart, tEnd, dt } = this.plan;
      this.tEnd.value = tidy(this.tEnd.peek() + (tEnd - tStart));
      this.legs.push(
        create(SimulateRequestSchema, {
          model: model.source,
          options: { ...clone(RunOptionsSchema, options), tEnd: this.tEnd.peek(), dt },
          checkpoint: this.#checkpoint,
          returnCheckpoint: true,
        }),
      );
    }
    this.#paceFrom = Math.max(this.#paceFrom, this.data?.history.lastTime ?? -Infinity);
    void this.#stream();
  }

  setSpeed(speed: number): void {
    if (speed === this.#speed) return;
    this.#speed = speed;
    if (this.phase.peek() === "running") this.continue();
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
          this.data ??= this.#prepare(part.columns);
        } else if (part.kind === "rows") {
          this.data?.history.add(part.rows);
        } else {
          this.#checkpoint = part.checkpoint;
          this.statistics.value = part.statistics;
        }
      }
      this.#end("finished");
    } catch (error) {
      if (signal.aborted) return;
      const failure = reportFailure(error);
      if (isConnectionFault(error)) this.#end("interrupted");
      else this.#end("failed", failure);
    }
  }

  #request(): SimulateRequest {
    const request = clone(SimulateRequestSchema, this.legs.at(-1) ?? create(SimulateRequestSchema));

    if (this.#speed > 0) {
      request.pace = this.#speed;
      request.paceFrom = this.#paceFrom;
    }
    if (this.isThinned) {
      // Short intervals keep a paced run smooth, and show the progress of a very long one.
      const rowsInInterval = this.#speed > 0 ? this.#speed / this.plan.dt / 200 : 1e6;
      const intervals = Math.max(
        LEAST_INTERVALS,
        Math.ceil(this.#rowsInLeg / Math.max(rowsInInterval, 1)),
      );
      request.thinIntervals = Math.min(intervals, 2 ** 31);
    }
    return request;
  }

  #prepare(names: string[]): RunData {
    const columns = findColumns(names, this.plan);
    const plotted = columns.panels.flatMap((panel) => panel.columns);
    return { columns, history: new History(plotted, [...columns.angles, ...columns.sizes]) };
  }

  #end(phase: Phase, failure?: string): void {
    batch(() => {
      this.phase.value = phase;
      this.failure.value = failure;
      this.now.value = this.data?.history.lastTime ?? -Infinity;
    });
  }
}
