// Fits equations to the current run or to the user's data files.

import { signal } from "@preact/signals";
import type { FitResult } from "malkus/v1/identification_pb";
import { identification } from "../api/server";
import { Task } from "../api/task";
import { formatNumber } from "../common/numbers";
import { countSetting, listSetting, numberSetting, setting } from "../common/settings";
import { baseName } from "../model/library";
import type { Run } from "../run/run";

export interface Fitted {
  /** What was fitted, in words. */
  subject: string;
  /** What the surrogate's file is named after. */
  name: string;
  result: FitResult;
}

export const fitting = new Task();
/** While there are some, they are fitted in place of the run. Each is one trajectory. */
export const dataFiles = signal<File[]>([]);
export const fitted = signal<Fitted | undefined>(undefined);

function options() {
  const terms = setting("fit.terms")?.split(";") ?? [];
  return {
    library: {
      degree: countSetting("fit.degree", "The degree", 1000),
      fourier: countSetting("fit.fourier", "The number of harmonics", 1000),
      terms: terms.map((term) => term.trim()).filter(Boolean),
    },
    after: numberSetting("fit.after", "The time to start at"),
    includePlotData: true,
  };
}

export function runRoles(run: Run): { states: string[]; inputs: string[] } {
  const inputs = listSetting("fit.inputs") ?? [];
  const states = listSetting("fit.states") ?? run.plan.plotted;
  return { states: states.filter((path) => !inputs.includes(path)), inputs };
}

/** The server runs the whole span again, however far the page has played it. */
export function fitRun(run: Run): Promise<void> {
  return fitting.start(async (signal) => {
    fitted.value = undefined;
    const { model, options: runOptions, tStart, dt } = run.plan;
    const [name, tEnd] = [baseName.value, run.tEnd.value];
    const request = {
      model: model.source,
      run: { ...runOptions, tEnd, dt },
      ...runRoles(run),
      options: options(),
    };
    const subject = `${name}, from t = ${formatNumber(tStart, 12)} to ${formatNumber(tEnd, 12)}`;
    for await (const { content } of identification.distill(request, { signal })) {
      if (content.case === "progress") {
        fitting.progress.value = { text: content.value.stage, fraction: content.value.fraction };
      } else if (content.case === "result") {
        fitted.value = { subject, name, result: content.value };
      }
    }
  });
}

export function fitFiles(files: File[]): Promise<void> {
  return fitting.start(async (signal) => {
    fitted.value = undefined;
    fitting.progress.value = { text: "fitting", fraction: 0.5 };
    const data = await Promise.all(
      files.map(async (file) => ({
        name: file.name,
        content: { case: "file" as const, value: new Uint8Array(await file.arrayBuffer()) },
      })),
    );
    const columns = {
      states: listSetting("data.states"),
      inputs: listSetting("data.inputs"),
      time: setting("data.time"),
    };
    const { result } = await identification.fit({ data, columns, options: options() }, { signal });
    const names = files.map((file) => file.name);
    const name = names[0]?.replace(/\.[^.]*$/, "") ?? "";
    fitted.value = result && { subject: names.join(", "), name, result };
  });
}
