// Has the server check the open model whenever its text changes, or that of a file that it imports.

import { batch, computed, effect, signal } from "@preact/signals";
import { Severity, type Problem } from "malkus/v1/model_pb";
import { connection } from "../api/connection";
import { simulation } from "../api/server";
import { Task } from "../api/task";
import { pathFrom } from "../common/paths";
import { isSame, stable } from "../common/same";
import { commitTyped } from "../common/settings";
import { until } from "../common/until";
import { CheckedModel } from "./checked_model";
import { openedKey, text } from "./library";
import { bundle, sourceOf, type Bundle } from "./source";

const TYPING_PAUSE_MS = 250;

interface Findings {
  key: string;
  /** Those that the model imports, whether or not there is a file for each. */
  paths: string[];
  /** The texts that the lines and columns count in. */
  bundle: Bundle;
  problems: Problem[];
  omitted: number;
}

export const checking = new Task();
const lastAccepted = signal<CheckedModel | undefined>(undefined);
const lastFindings = signal<Findings | undefined>(undefined);

/** The last version of the open model that had no errors. */
export const model = computed(() =>
  lastAccepted.value?.key === openedKey.value ? lastAccepted.value : undefined,
);
export const findings = computed(() =>
  lastFindings.value?.key === openedKey.value ? lastFindings.value : undefined,
);
export const errors = computed(() => (findings.value?.problems ?? []).filter(isError));

const texts = stable(() => bundle(findings.value?.paths ?? []));
/** Whether the findings are about the texts as they are now. */
export const isChecked = computed(() => isSame(findings.value?.bundle, texts.value));
/** Whether `model` is what those texts say. */
export const isModelCurrent = computed(() => isChecked.value && errors.value.length === 0);

/** What is thrown for want of a current model. */
export class UnreadyModel extends Error {}

export function isError(problem: Problem): boolean {
  return problem.severity === Severity.ERROR;
}

/** Waits until all that the user has typed, in a field or in the editor, has had its effect. */
export async function settled(): Promise<void> {
  commitTyped();
  await until(
    () => isChecked.value || text.value === undefined || checking.phase.value === "failed",
  );
}

function missingPath({ file, missingFile }: Problem): string | undefined {
  return missingFile === "" ? undefined : pathFrom(file, missingFile);
}

/** The server's advice about a missing file is for a disk, and the page has none. */
function advised(problem: Problem, { doubts }: Bundle): Problem {
  const path = missingPath(problem);
  if (path === undefined) return problem;
  const message = Object.hasOwn(doubts, path)
    ? `${doubts[path] ?? ""}. Open the model's whole folder, or rename each file to its path`
    : `there is no file ${path} in this browser. Drop it on the page, or open the model's folder`;
  return { ...problem, message };
}

/** Only the server reads YAML. So it is asked which files are missing, until it names no more. */
async function check(key: string, signal: AbortSignal, paths: string[] = []): Promise<void> {
  const sent = bundle(paths);
  const source = sourceOf(sent);
  const response = await simulation.checkModel({ model: source }, { signal });
  signal.throwIfAborted();
  const { problems = [], omitted = 0 } = response.problems ?? {};
  const more = [...new Set([...paths, ...problems.flatMap((each) => missingPath(each) ?? [])])];
  if (!isSame(bundle(more), sent)) return check(key, signal, more);
  batch(() => {
    const told = problems.map((problem) => advised(problem, sent));
    lastFindings.value = { key, paths: more, bundle: sent, problems: told, omitted };
    if (!problems.some(isError) && !isSame(model.peek()?.source, source))
      lastAccepted.value = new CheckedModel(key, source, response);
  });
}

export function startChecking(): void {
  effect(() => {
    const key = openedKey.value;
    if (connection.value !== "open" || texts.value.parts.length === 0 || isChecked.value) return;
    const timer = setTimeout(
      () => void checking.start((signal) => check(key, signal)),
      findings.peek() ? TYPING_PAUSE_MS : 0,
    );
    return () => {
      clearTimeout(timer);
      checking.reset();
    };
  });
}
