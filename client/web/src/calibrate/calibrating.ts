// Compares the model with the measurements, and searches for the values that make it follow them.

import { Noise, type CalibrationResult, type Curve } from "malkus/v1/calibration_pb";
import { Interpolation } from "malkus/v1/model_pb";
import { calibration } from "../api/server";
import { countSetting, listSetting, numberSetting, setting } from "../common/settings";
import { readDatasets } from "../jobs/datasets";
import { Job, type Call } from "../jobs/job";
import { elementsOf, type CheckedModel } from "../model/checked_model";
import { currentPlan } from "../run/plan";
import { columns, dataRequest, listing, partsOf, timeColumn, type Part } from "./columns";

export const START = ".init";
export const NOISES = { each: Noise.EACH, common: Noise.COMMON, relative: Noise.RELATIVE };
export const INTERPOLATIONS = { linear: Interpolation.LINEAR, hold: Interpolation.HOLD };
/** The server's own limit. */
const MOST_SEARCHES = 100_000;

/** The best fit so far, and at last the result. */
export interface Search {
  values: number[];
  curves: Curve[];
  result?: CalibrationResult;
}

/** The numbers that could be estimated: constant inputs that no column drives, then start values. */
export function estimable(model: CheckedModel, parts: Part[]): string[] {
  const driven = parts.filter(({ role }) => role === "drives").map(({ target }) => target);
  const constants = model.settable.filter(
    ({ number, value, size, countsCopies }) =>
      !countsCopies && (number !== undefined || value === "" || size > 0),
  );
  return [
    ...constants.flatMap(elementsOf).filter((path) => !driven.includes(path)),
    ...model.variables.flatMap(elementsOf).map((path) => path + START),
  ];
}

export function ticked(offered: string[]): string[] {
  const chosen = new Set(listSetting("calibrate.estimate"));
  return offered.filter((path) => chosen.has(path));
}

export function choice<T>(key: string, among: Record<string, T>): T | undefined {
  return Object.entries(among).find(([name]) => name === setting(key))?.[1];
}

/** What the model's curves depend on, and what there is to estimate. Throws until it is complete. */
function comparison() {
  const { model, options } = currentPlan();
  const [data, all] = [dataRequest(), columns.value];
  if (!data) throw new Error("There are no measurements yet. Drop their file on the page.");
  if (!all) throw new Error("The measurements have not been read.");
  const parts = partsOf(all, model).filter(({ role }) => role !== "is not used");
  const vague = parts.find(({ target }) => target === "");
  if (vague) throw new Error(`Say what the column ${vague.column.name} ${vague.role}.`);
  const [measured, driving] = [
    parts.filter(({ role }) => role === "measures"),
    parts.filter(({ role }) => role === "drives"),
  ];
  if (measured.length === 0)
    throw new Error("No column is named after a variable or an output. Say what one measures.");
  const { set = [], init = [] } = options.overrides ?? {};
  const undriven = set.filter(({ name }) => !driving.some(({ target }) => target === name));
  const time = timeColumn(all);
  const message = {
    model: model.source,
    options: {
      tStart: numberSetting("measured.start", "The start time"),
      overrides: { set: undriven, init },
    },
    // Each file may have its own heading for time.
    time: time?.time === false ? time.name : "",
    observe: measured.map(({ column, target }) => ({ column: column.name, expression: target })),
    inputs: driving.map(({ column, target }) => `${target}=${column.name}`),
    interpolate: choice("measured.between", INTERPOLATIONS),
    includePlotData: true,
  };
  return { data, message, offered: estimable(model, parts) };
}

function guessRequest() {
  if (!columns.value) return undefined;
  const { data, message, offered } = comparison();
  // The call needs something to estimate, although it makes no search.
  const estimate = offered.slice(-1).map((path) => ({ path }));
  return { data, message: { ...message, estimate, evaluate: true } };
}

function searchRequest() {
  const { data, message, offered } = comparison();
  const estimate = ticked(offered).map((path) => ({
    path,
    lowerBound: numberSetting(`calibrate.low.${path}`, `The lower bound of ${path}`),
    upperBound: numberSetting(`calibrate.high.${path}`, `The upper bound of ${path}`),
  }));
  if (estimate.length === 0) throw new Error("Tick what to estimate.");
  const search = {
    noise: choice("calibrate.noise", NOISES),
    starts: countSetting("calibrate.starts", "The number of searches", MOST_SEARCHES),
    profile: setting("calibrate.intervals") === "profile",
  };
  return { data, message: { ...message, estimate, ...search } };
}

type GuessRequest = NonNullable<ReturnType<typeof guessRequest>>;
export type SearchRequest = ReturnType<typeof searchRequest>;

async function perform(
  { data: { files, layout }, message }: SearchRequest | GuessRequest,
  { signal, progress, show }: Call<Search>,
): Promise<void> {
  const data = await readDatasets(files, layout);
  for await (const { content } of calibration.calibrate({ ...message, data }, { signal })) {
    if (content.case === "progress") {
      progress(content.value.stage, content.value.fraction);
      if (content.value.curves.length > 0) show(content.value);
    } else if (content.case === "result") {
      const { estimates, curves } = content.value;
      show({ values: estimates.map(({ value }) => value), curves, result: content.value });
    }
  }
}

/** The model as the sidebar sets it, which is where a search starts. */
export const guessing = new Job<GuessRequest, Search>({
  request: guessRequest,
  perform,
});
export const calibrating = new Job<SearchRequest, Search>({
  request: searchRequest,
  isWaiting: () => !!dataRequest() && !columns.value && !listing.failure.value,
  perform,
});
