// Asks for the frequency response and the eigenvalues at an equilibrium.

import type { BodeResponse, Linearization } from "malkus/v1/control_pb";
import { control } from "../api/server";
import { listSetting, numberSetting, setting } from "../common/settings";
import { Job, type Call } from "../jobs/job";
import { elementsOf, joinPath, type CheckedModel } from "../model/checked_model";
import { currentPlan, type Plan } from "../run/plan";

export const KINDS = ["response", "loop gain"];
/** About one for every two pixels. */
const FREQUENCIES = 500;
/** Each wire that is tried costs a walk over all the others. */
const MOST_TRIED = 100;

/** A number that one child gives and that comes back to it through the others, if there is one. */
function signalInLoop({ components, ports }: CheckedModel): string | undefined {
  for (const { path, diagram } of components.values()) {
    const wires = (diagram?.wires ?? []).filter((wire) => wire.source?.child && !wire.joins);
    const next = new Map<string, Set<string>>();
    for (const { source, destination } of wires) {
      const from = source?.child ?? "";
      next.set(from, (next.get(from) ?? new Set<string>()).add(destination?.child ?? ""));
    }
    for (const { source: { child = "", port = "" } = {}, destination } of wires.slice(
      0,
      MOST_TRIED,
    )) {
      const signal = joinPath(joinPath(path, child), port);
      if (ports.get(signal)?.size !== 0 || ports.get(signal)?.joinedTo) continue;
      const reached = new Set([destination?.child ?? ""]);
      for (const each of reached) next.get(each)?.forEach((further) => reached.add(further));
      if (reached.has(child)) return signal;
    }
  }
  return undefined;
}

const loops = new WeakMap<CheckedModel, string | undefined>();

/** What can be plotted, and what is chosen. */
export function controlChoices({ model, plotted }: Plan) {
  if (!loops.has(model)) loops.set(model, signalInLoop(model));
  const inLoop = loops.get(model);
  const inputs = model.settable.filter((port) => !port.countsCopies).flatMap(elementsOf);
  const results = model.recordable.filter((port) => !port.settable);
  const signals = [
    ...results.filter(({ path }) => plotted.includes(path)),
    ...results.filter(({ path }) => !plotted.includes(path)),
  ].flatMap(elementsOf);
  const among = (key: string, options: string[], usual = options[0]) =>
    options.find((option) => option === setting(key)) ?? usual;
  const usualKind = inLoop !== undefined || inputs.length === 0 ? "loop gain" : "response";
  return {
    inputs,
    signals,
    kind: among("control.plot", KINDS, usualKind),
    input: among("control.input", inputs),
    output: among("control.output", signals),
    breakAt: among("control.break", signals, inLoop ?? signals[0]),
  };
}

/** Such as "a=3, w=0". */
function definitions(key: string, label: string) {
  return (listSetting(key) ?? []).map((item) => {
    const [, name, value] = /^([^=]+?)\s*=\s*(.+)$/.exec(item) ?? [];
    if (!name || !value) throw new Error(`“${label}” takes PATH=VALUE, and "${item}" is none.`);
    return { name, value: { case: "expression" as const, value } };
  });
}

/** What decides the equilibrium, and where the response begins and ends. */
function question() {
  const plan = currentPlan();
  const { kind, input, output, breakAt } = controlChoices(plan);
  const { set, init } = plan.options.overrides ?? {};
  const isLoop = kind === "loop gain";
  const point = {
    model: plan.model.source,
    options: { overrides: { set, init } },
    near: definitions("control.near", "Near"),
    hold: definitions("control.hold", "Hold"),
    free: listSetting("control.free") ?? [],
    inputs: isLoop || input === undefined ? [] : [input],
    sampleTime: numberSetting("control.period", "The sample time"),
  };
  const isClocked = [...plan.model.components.values()].some(({ clock }) => clock);
  return { point, isLoop, output, breakAt, isClocked };
}

function frequencies(): number[] {
  const low = numberSetting("control.from", "The lowest frequency");
  const high = numberSetting("control.to", "The highest frequency");
  if (low === undefined && high === undefined) return [];
  if (low === undefined || high === undefined || !(0 < low && low < high))
    throw new Error("Give both “From ω” and “To ω”, rising from above 0, or else neither.");
  const steps = Array.from({ length: FREQUENCIES }, (_, i) => i / (FREQUENCIES - 1));
  return steps.map((share) => (share === 1 ? high : low * (high / low) ** share));
}

export const responding = new Job({
  request() {
    const { point, isLoop, output, breakAt } = question();
    if (output === undefined) throw new Error("The model has no variable and no output.");
    if (!isLoop && point.inputs.length === 0)
      throw new Error("The model has no input to respond to.");
    const ends = { outputs: isLoop ? [] : [output], breakAt: isLoop ? breakAt : undefined };
    return { ...point, ...ends, omega: frequencies() };
  },
  async perform(request, { signal, show }: Call<BodeResponse>) {
    const overview = await control.bode({ ...request, omega: [] }, { signal });
    const [low, high = Infinity] = [request.omega[0], request.omega.at(-1)];
    if (low === undefined) {
      show(overview);
      return;
    }
    // An even grid would step over a sharp resonance, which the server's own frequencies have.
    const own = overview.omega.filter((each) => low < each && each < high);
    const omega = [...request.omega, ...own].sort((a, b) => a - b);
    show(await control.bode({ ...request, omega }, { signal }));
  },
});

export const linearising = new Job({
  request() {
    const { point, isLoop, isClocked } = question();
    // The Bode plot then shows a sampler in the loop, which the model itself does not have.
    const lacksSampler = isLoop && point.sampleTime !== undefined && !isClocked;
    return { message: lacksSampler ? { ...point, sampleTime: undefined } : point, lacksSampler };
  },
  async perform({ message }, { signal, show }: Call<Linearization>) {
    const { linearization } = await control.linearize(message, { signal });
    if (linearization) show(linearization);
  },
});
