// Gives one input many values, and gathers the percentiles of one column over the runs.

import { simulation } from "../api/server";
import { formatNumber, parseNumber, tidy } from "../common/numbers";
import { numberSetting, setting } from "../common/settings";
import { Job, type Call } from "../jobs/job";
import { currentPlan, type Plan } from "../run/plan";
import { describeFailure, progressOf, rangeSetting, sharedRequest, sweepChoices } from "./sweeping";

export const SPREADS = ["evenly spaced", "normal"];
export const PERCENTILES = [5, 25, 50, 75, 95];
/** The server needs 16 kB for each row, and a plot has room for no more. */
const USUAL_INTERVALS = 2000;

export interface Bands {
  t: number[];
  /** A curve for each of the percentiles. */
  curves: number[][];
  /** How many runs reach the last time. */
  survivors: number;
  failures: string[];
}

/** What the empty fields stand for. */
export function bandChoices({ model, tStart, tEnd, dt }: Plan, varied: string) {
  const mean = parseNumber(setting(`set.${varied}`)) ?? model.ports.get(varied)?.number ?? 0;
  const centre = parseNumber(setting("sweep.mean")) ?? mean;
  return {
    isNormal: setting("sweep.spread") === "normal",
    mean,
    deviation: tidy(Math.abs(centre) / 10) || 1,
    until: Math.min(tEnd, tidy(tStart + USUAL_INTERVALS * dt)),
  };
}

export type BandChoices = ReturnType<typeof bandChoices>;

function request() {
  const plan = currentPlan();
  const choices = sweepChoices(plan);
  if (!choices) return undefined;
  const { model, options, varied, column, runCount } = sharedRequest(plan, choices);
  const usual = bandChoices(plan, varied);
  const tEnd = numberSetting("sweep.until", "The time to end at") ?? usual.until;
  const shared = { model, options: { ...options, tEnd, dt: plan.dt }, bands: PERCENTILES };
  if (!usual.isNormal) {
    const { first, last } = rangeSetting(choices);
    const spec = { case: "range" as const, value: { first, last, count: BigInt(runCount) } };
    const spread = `${varied} from ${formatNumber(first, 6)} to ${formatNumber(last, 6)}`;
    return {
      column,
      varied,
      runCount,
      spread,
      message: { ...shared, vary: [{ path: varied, spec }] },
    };
  }
  const mean = numberSetting("sweep.mean", "The mean") ?? usual.mean;
  const deviation = numberSetting("sweep.deviation", "The deviation") ?? usual.deviation;
  const spec = { case: "normal" as const, value: { mean, standardDeviation: deviation } };
  const spread = `${varied} = ${formatNumber(mean, 6)} ± ${formatNumber(deviation, 6)}`;
  const message = { ...shared, vary: [{ path: varied, spec }], draws: BigInt(runCount) };
  return { column, varied, runCount, spread, message };
}

export const banding = new Job({
  request,
  async perform({ message, varied, runCount }, { signal, progress, show }: Call<Bands>) {
    const [failures, parts]: [string[], number[][]] = [[], []];
    for await (const response of simulation.sweep(message, { signal })) {
      for (const result of response.results) failures.push(...describeFailure(varied, result));
      parts.push(response.bands);
      progress(...progressOf(response.runsEnded, runCount));
    }
    // A row is t, the number of runs that reach it, and the percentiles.
    const [numbers, width] = [parts.flat(), 2 + PERCENTILES.length];
    const column = (index: number) => numbers.filter((_, i) => i % width === index);
    const curves = PERCENTILES.map((_, i) => column(2 + i));
    show({ t: column(0), curves, survivors: column(1).at(-1) ?? 0, failures });
  },
});
