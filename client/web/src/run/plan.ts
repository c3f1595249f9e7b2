// What to run: the accepted model, with the settings in the URL.

import { clone, create } from "@bufbuild/protobuf";
import { computed } from "@preact/signals";
import { PortKind } from "malkus/v1/model_pb";
import { RunOptionsSchema, type RunOptions } from "malkus/v1/run_pb";
import { parseNumber, tidy } from "../common/numbers";
import { stable } from "../common/same";
import { listSetting, setting, settingsUnder } from "../common/settings";
import { isModelCurrent, model, UnreadyModel } from "../model/check";
import { withoutIndex, type CheckedModel, type Port } from "../model/checked_model";

/** For a model that names no end. */
const DEFAULT_SPAN = 10;
const DEFAULT_INTERVALS = 1000;
/** A moving ring looks smooth at this rate, if its rows were spaced to draw its motion. */
const ROWS_PER_SECOND = 30;

export interface Ring {
  /** An array, or one angle that turns evenly spaced marks. Without it, they stand still. */
  angles: string | undefined;
  sizes: string;
}

export interface Plan {
  model: CheckedModel;
  /** They record the plotted paths, and then those that only the ring needs. */
  options: RunOptions;
  plotted: string[];
  ring: Ring | undefined;
  tStart: number;
  tEnd: number;
  dt: number;
}

/** The arrays that a ring could show, first the one that the model declares. */
export function ringArrays({ declaredRing, ports, recordable }: CheckedModel): Port[] {
  const declared = ports.get(declaredRing?.sizes ?? "");
  const others = recordable.filter(
    (port) => port.size >= 3 && port.rows === 0 && port !== declared,
  );
  return declared ? [declared, ...others] : others;
}

const ring = computed((): Ring | undefined => {
  if (!model.value) return undefined;
  const { declaredRing, defaultRecord, ports } = model.value;
  const arrays = ringArrays(model.value);
  const inRadians = arrays.find((port) => port.unit === "rad" && !port.settable);
  const isUsual = declaredRing !== undefined || inRadians !== undefined;
  if (setting("ring") === undefined ? !isUsual : setting("ring") !== "on") return undefined;
  const angles = ports.get(setting("ring.angles") ?? declaredRing?.angles ?? inRadians?.path ?? "");
  const fitting = arrays.filter((port) => port.size === (angles?.size || port.size));
  const others = fitting.filter((port) => port !== angles);
  const sizes =
    fitting.find((port) => port.path === (setting("ring.sizes") ?? declaredRing?.sizes)) ??
    others.find((port) => defaultRecord.includes(port.path)) ??
    others.find((port) => port.kind === PortKind.VARIABLE) ??
    others[0];
  return sizes && { angles: angles?.path, sizes: sizes.path };
});

function lookUp(path: string): Port | undefined {
  return model.value?.ports.get(withoutIndex(path));
}

/** The URL's values for inputs or for variables, and the names in it that the model lacks. */
function overrides(kind: "set" | "init") {
  const fits = ([path]: [string, string]) =>
    kind === "set" ? lookUp(path)?.settable : lookUp(path)?.kind === PortKind.VARIABLE;
  const given = settingsUnder(kind);
  return { used: given.filter(fits), unknown: given.filter((entry) => !fits(entry)) };
}

/** The model's number for an input. There is none if it reads one that may be set, as `2*a` does. */
export function usualNumber({ path, number, value }: Port): number | undefined {
  const readsOthers = /(?<![\p{L}\p{N}_.])(?!pi\b)[\p{L}_][\p{L}\p{N}_.]*(?![\p{L}\p{N}_.(])/u;
  const areOthersSet = settingsUnder("set").some(([other]) => other !== path);
  return areOthersSet && readsOthers.test(value) ? undefined : number;
}

/** The keys of settings that have no effect, as after an input has been renamed. */
export const ignoredSettings = computed(() => {
  if (!model.value) return [];
  const unknown = (kind: "set" | "init") =>
    overrides(kind).unknown.map(([path]) => `${kind}.${path}`);
  const faulty = (key: string) =>
    setting(key) !== undefined && parseNumber(setting(key)) === undefined;
  const record = listSetting("record")?.every(lookUp) === false ? ["record"] : [];
  return [...record, ...unknown("set"), ...unknown("init"), ...["t_end", "dt"].filter(faulty)];
});

/** The settings that take the place of values in the model's text. */
export const overriding = stable(() => [
  ...(["set", "init"] as const).flatMap((kind) =>
    overrides(kind).used.map(([path, value]): [string, string] => [`${kind}.${path}`, value]),
  ),
  ...["t_end", "dt", "record"].flatMap((key): [string, string][] => {
    const value = setting(key);
    return value === undefined || ignoredSettings.value.includes(key) ? [] : [[key, value]];
  }),
]);

/** It changes only if the run would: a setting that makes no difference to it is no change. */
export const plan = stable((): Plan | undefined => {
  if (!model.value) return undefined;
  const { defaults, defaultRecord } = model.value;
  const tStart = defaults?.tStart ?? 0;
  const tEnd = parseNumber(setting("t_end")) ?? defaults?.tEnd ?? tStart + DEFAULT_SPAN;
  const dt = parseNumber(setting("dt")) ?? defaults?.dt;
  const chosen = listSetting("record") ?? [];
  const plotted = chosen.length > 0 && chosen.every(lookUp) ? chosen : defaultRecord;
  const record = [...new Set([...plotted, ring.value?.angles, ring.value?.sizes])].filter(
    (path) => path !== undefined,
  );
  const [set, init] = (["set", "init"] as const).map((kind) =>
    overrides(kind).used.map(([name, value]) => ({
      name,
      value: { case: "expression" as const, value },
    })),
  );
  // The server's own default is complete even where its listing of the model was cut short.
  const isDefault = plotted === defaultRecord && record.length === plotted.length;
  const options = create(RunOptionsSchema, {
    tEnd,
    dt,
    overrides: { set, init, record: isDefault ? [] : record },
  });
  const spacing = dt ?? tidy((tEnd - tStart) / DEFAULT_INTERVALS);
  return { model: model.value, options, plotted, ring: ring.value, tStart, tEnd, dt: spacing };
});

/** The plan for a job's request. It throws unless the plan is that of the model's present text. */
export function currentPlan(): Plan {
  if (isModelCurrent.value && plan.value) return plan.value;
  throw new UnreadyModel("This needs a model with no errors. See the editor.");
}

/** The plan's options, with other columns. */
export function withRecord({ options }: Plan, record: string[]): RunOptions {
  const copy = clone(RunOptionsSchema, options);
  if (copy.overrides) copy.overrides.record = record;
  return copy;
}

/** Units of the model's time in a second, or 0 for as fast as it goes. */
export const speed = computed(() => {
  const chosen = parseNumber(setting("speed"));
  if (chosen !== undefined) return Math.max(chosen, 0);
  if (!plan.value?.ring || matchMedia("(prefers-reduced-motion: reduce)").matches) return 0;
  return Math.max(Number((plan.value.dt * ROWS_PER_SECOND).toPrecision(1)), 0);
});
