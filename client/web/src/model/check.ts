// Has the server check the open model whenever its text changes.

import { batch, computed, effect, signal } from "@preact/signals";
import { Severity, type ModelSource, type Problem } from "malkus/v1/model_pb";
import { connection, simulation } from "../api/server";
import { Task } from "../api/task";
import { CheckedModel } from "./checked_model";
import { fileName, fileNames, openedKey, text, textOf } from "./library";
import { sourceOf } from "./source";

const TYPING_PAUSE_MS = 250;

interface Findings {
  key: string;
  /** The text that the lines and columns count in. */
  text: string;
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

export function isError(problem: Problem): boolean {
  return problem.severity === Severity.ERROR;
}

/** An example and a file saved from it have one source, so that alone does not tell models apart. */
let checked: { key: string; source: ModelSource } | undefined;

const source = computed(() => {
  if (text.value === undefined) return undefined;
  const others = fileNames.value.map(
    (name) => [name, textOf({ kind: "file", name }) ?? ""] as const,
  );
  return sourceOf(fileName.value, text.value, new Map(others));
});

async function check(key: string, text: string, source: ModelSource, signal: AbortSignal) {
  const response = await simulation.checkModel({ model: source }, { signal });
  const { problems = [], omitted = 0 } = response.problems ?? {};
  checked = { key, source };
  batch(() => {
    lastFindings.value = { key, text, problems, omitted };
    if (!problems.some(isError)) lastAccepted.value = new CheckedModel(key, source, response);
  });
}

export function startChecking(): void {
  effect(() => {
    const [key, current, currentText] = [openedKey.value, source.value, text.value];
    if (connection.value !== "open" || !current || currentText === undefined) return;
    if (key === checked?.key && current === checked.source) return;
    const timer = setTimeout(
      () => void checking.start((signal) => check(key, currentText, current, signal)),
      findings.peek() ? TYPING_PAUSE_MS : 0,
    );
    return () => {
      clearTimeout(timer);
      checking.cancel();
    };
  });
}
