// Fits equations to the current run or to the user's data files.

import type { FitResult } from "malkus/v1/identification_pb";
import { isTooLarge } from "../api/connection";
import { identification, reportFailure } from "../api/server";
import { formatNumber } from "../common/numbers";
import { stemOf } from "../common/paths";
import { countSetting, listSetting, numberSetting, setting } from "../common/settings";
import { DataFiles } from "../jobs/data_files";
import { layoutOf, readDatasets } from "../jobs/datasets";
import { Job, type Call } from "../jobs/job";
import { baseName, openedKey } from "../model/library";
import { currentPlan, withRecord, type Plan } from "../run/plan";

export interface Fitted {
  /** What was fitted, in words. */
  subject: string;
  /** What the surrogate's file is named after. */
  name: string;
  result: FitResult;
}

/** While there are some, they are fitted in place of the run. Each is one trajectory. */
export const fitData = new DataFiles("data", ["fit.after", "fit.terms"]);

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

/** What another model's address needs, for a fit of files to stay as it is. */
export function settingsOfDataFit() {
  if (fitData.files.value.length === 0) return {};
  const library = { "fit.degree": setting("fit.degree"), "fit.fourier": setting("fit.fourier") };
  return { ...fitData.settings, ...library };
}

export function runRoles(plan: Plan): { states: string[]; inputs: string[] } {
  const inputs = listSetting("fit.inputs") ?? [];
  const states = listSetting("fit.states") ?? plan.plotted;
  return { states: states.filter((path) => !inputs.includes(path)), inputs };
}

/** The server runs the whole span again, however far the page has played it. */
function runRequest(plan: Plan) {
  const [name, roles] = [baseName.value, runRoles(plan)];
  const span = `t = ${formatNumber(plan.tStart, 12)} to ${formatNumber(plan.tEnd, 12)}`;
  return {
    name,
    subject: `${name}, from ${span}`,
    message: { model: plan.model.source, run: withRecord(plan, []), ...roles, options: options() },
  };
}

function filesRequest(files: File[]) {
  const columns = {
    states: listSetting("data.states"),
    inputs: listSetting("data.inputs"),
    time: setting("data.time"),
  };
  return { files, layout: layoutOf("data"), columns, options: options() };
}

async function fitRun(request: ReturnType<typeof runRequest>, call: Call<Fitted>) {
  const { name, subject, message } = request;
  for await (const { content } of identification.distill(message, { signal: call.signal })) {
    if (content.case === "progress") call.progress(content.value.stage, content.value.fraction);
    else if (content.case === "result") call.show({ subject, name, result: content.value });
  }
}

async function fitFiles(
  { files, layout, ...rest }: ReturnType<typeof filesRequest>,
  call: Call<Fitted>,
) {
  call.progress("fitting", 0.5);
  const names = files.map((file) => file.name);
  const data = await readDatasets(files, layout);
  try {
    const { result } = await identification.fit({ data, ...rest }, { signal: call.signal });
    if (result) call.show({ subject: names.join(", "), name: stemOf(names[0] ?? ""), result });
  } catch (error) {
    if (!isTooLarge(error)) throw error;
    const words = names.map((name) =>
      /^\w[\w.-]*$/.test(name) ? name : `'./${name.replace(/'/g, "'\\''")}'`,
    );
    const command = `malkus fit ${words.join(" ")}`;
    const advice = `The command line sends data in parts, and can fit them: ${command}`;
    throw new Error(`${reportFailure(error) ?? ""}\n${advice}`);
  }
}

export const fitting = new Job({
  request() {
    const files = fitData.files.value;
    return files.length > 0 ? filesRequest(files) : runRequest(currentPlan());
  },
  perform: (request, call: Call<Fitted>) =>
    "files" in request ? fitFiles(request, call) : fitRun(request, call),
  subject: () => (fitData.files.value.length > 0 ? "data" : openedKey.value),
});
