// Sweeps one input, and gathers the peaks of one column for a bifurcation diagram.

import type { RunResult } from "malkus/v1/sweep_pb";
import { simulation } from "../api/server";
import { counted, formatNumber, rangeOf, tidy, union, type Range } from "../common/numbers";
import { countSetting, numberSetting, setting } from "../common/settings";
import { Job, type Call } from "../jobs/job";
import { withoutIndex } from "../model/checked_model";
import { sliderRange } from "../model/slider_range";
import { currentPlan, withRecord, type Plan } from "../run/plan";

const MOST_RUNS = 20_000;
const MOST_POINTS = 200_000;
const MOST_PEAKS = 200;
export const USUAL_RUNS = 400;

export interface Bifurcation {
  varied: string;
  column: string;
  range: Range;
  runCount: number;
  /** For each run: its value, and its peaks or else its last value. A run that failed has none. */
  runs: { value: number; heights: number[]; isSettled: boolean }[];
  heightRange: Range;
  failures: string[];
}

/** What can be swept and plotted, what is chosen, and what the empty fields stand for. */
export function sweepChoices({ model, plotted, tStart, tEnd }: Plan) {
  const inputs = model.settable.filter((port) => port.number !== undefined && !port.countsCopies);
  const varied = inputs.find((port) => port.path === setting("sweep.vary")) ?? inputs[0];
  const scalar = (path: string) =>
    path === withoutIndex(path) && model.ports.get(path)?.size ? `${path}[0]` : path;
  const changing = model.recordable.filter((port) => !port.settable).map((port) => port.path);
  const columns = [...new Set([...plotted, ...changing].map(scalar))];
  const column = columns.find((path) => path === setting("sweep.column")) ?? columns[0];
  if (!varied || column === undefined) return undefined;
  const { range, step } = sliderRange(varied);
  // At 0 itself a rate or a mass tends to make a model degenerate.
  const [first, last] = [range[0] || step, range[1] || -step];
  return {
    inputs,
    varied: varied.path,
    columns,
    column,
    first,
    last,
    after: tidy((tStart + tEnd) / 2),
  };
}

export type SweepChoices = NonNullable<ReturnType<typeof sweepChoices>>;

/** A sentence if the run failed, and else none. */
export function describeFailure(varied: string, { values, failure }: RunResult): string[] {
  if (!failure) return [];
  const value = formatNumber(values[0] ?? NaN);
  return [`${varied} = ${value} failed at t = ${formatNumber(failure.t, 6)}: ${failure.cause}`];
}

export function progressOf(ended: bigint, runCount: number): [text: string, fraction: number] {
  return [`${ended.toLocaleString("en")} of ${counted(runCount, "run")}`, Number(ended) / runCount];
}

function add(diagram: Bifurcation, result: RunResult): void {
  const { values, maxima, statistics } = result;
  const value = values[0] ?? NaN;
  const peaks = maxima[0]?.values ?? [];
  const heights = peaks.length > 0 ? peaks : statistics;
  diagram.runs.push({ value, heights, isSettled: peaks.length === 0 });
  diagram.heightRange = union([diagram.heightRange, rangeOf(heights)]);
  diagram.failures.push(...describeFailure(diagram.varied, result));
}

/** What peaks and bands both depend on. */
export function sharedRequest(plan: Plan, { varied, column }: SweepChoices) {
  const options = withRecord(plan, [column]);
  // The sweep gives the varied input its values, so a click on the diagram leaves that valid.
  if (options.overrides)
    options.overrides.set = options.overrides.set.filter(({ name }) => name !== varied);
  return {
    model: plan.model.source,
    options,
    varied,
    column,
    runCount: countSetting("sweep.runs", "The number of runs", MOST_RUNS) ?? USUAL_RUNS,
  };
}

export function rangeSetting({ first, last }: SweepChoices) {
  return {
    first: numberSetting("sweep.from", "The first value") ?? first,
    last: numberSetting("sweep.to", "The last value") ?? last,
  };
}

function request() {
  const plan = currentPlan();
  const choices = sweepChoices(plan);
  if (!choices) return undefined;
  const after = numberSetting("sweep.after", "The time to start at") ?? choices.after;
  return { ...sharedRequest(plan, choices), ...rangeSetting(choices), after };
}

export const sweeping = new Job({
  request,
  async perform(request, { signal, progress, show }: Call<Bifurcation>) {
    const { model, options, varied, column, first, last, runCount, after } = request;
    const spec = { case: "range" as const, value: { first, last, count: BigInt(runCount) } };
    // So few that no result comes in parts.
    const maxima = Math.min(MOST_PEAKS, Math.floor(MOST_POINTS / runCount));
    const message = { model, options, vary: [{ path: varied, spec }], after, maxima };
    const diagram: Bifurcation = {
      varied,
      column,
      range: rangeOf([first, last]),
      runCount,
      runs: [],
      heightRange: rangeOf([]),
      failures: [],
    };
    for await (const { results, runsEnded } of simulation.sweep(message, { signal })) {
      for (const result of results) add(diagram, result);
      show({ ...diagram });
      progress(...progressOf(runsEnded, runCount));
    }
  },
});
