// Whatever overwrites or removes the user's work does so as a step, which keeps what was there.

import { batch, computed, signal } from "@preact/signals";
import { stable } from "../common/same";
import { change, navigate, setting, type Changes } from "../common/settings";
import { keysUnder, read, STEP, write, type Entries } from "./shelf";

const MOST_STEPS = 30;

export interface Step {
  id: string;
  /** What was done, in a sentence. */
  text: string;
  time: number;
  isUndone: boolean;
  /** What undoing it writes, or doing it again if it is undone. */
  entries: Entries;
  /** The settings that name the open model, before and after it. */
  opened: [before: Changes, after: Changes];
  renamed?: [from: string, to: string];
}

const stepTexts = stable(() => keysUnder(STEP).map((id) => read(STEP + id) ?? ""));
/** The newest is first. They are shared by all tabs, and outlast a reload. */
export const steps = computed(() =>
  stepTexts.value.map((text) => JSON.parse(text) as Step).reverse(),
);

function openedNow(): Changes {
  return { example: setting("example"), file: setting("file") };
}

const lastOffer = signal<{ text: string; verb: string; undo: () => void; at: string } | undefined>(
  undefined,
);
/** The notice of what this tab did last, for as long as the same model is open. */
export const offer = computed(() =>
  lastOffer.value?.at === JSON.stringify(openedNow()) ? lastOffer.value : undefined,
);

export function dismissOffer(): void {
  lastOffer.value = undefined;
}

function makeOffer(text: string, undo: () => void, verb = "Undo"): void {
  lastOffer.value = { text, verb, undo, at: JSON.stringify(openedNow()) };
}

export function wordsOf({ text, isUndone }: Step): { text: string; verb: string } {
  return isUndone ? { text: `Undone: ${text}`, verb: "Redo" } : { text, verb: "Undo" };
}

function present(entries: Entries): Entries {
  return Object.fromEntries(Object.keys(entries).map((key) => [key, read(key) ?? null]));
}

function keep(step: Step): void {
  const old = keysUnder(STEP).filter((id) => id !== step.id);
  const dropped = old.slice(0, 1 - MOST_STEPS).map((id) => [STEP + id, null] as const);
  write({ ...Object.fromEntries(dropped), [STEP + step.id]: JSON.stringify(step) });
  const { text, verb } = wordsOf(step);
  const undo = () => {
    toggle(steps.peek().find(({ id }) => id === step.id) ?? step);
  };
  makeOffer(text, undo, verb);
}

/** Writes the entries. `then` opens whatever the user should see next. */
export function takeStep(
  about: Pick<Step, "text" | "renamed">,
  entries: Entries,
  then?: () => void,
): void {
  const [before, openedBefore, time] = [present(entries), openedNow(), Date.now()];
  batch(() => {
    write(entries);
    then?.();
    const id = `${time}.${Math.random().toString(36).slice(2)}`;
    const opened: Step["opened"] = [openedBefore, openedNow()];
    keep({ ...about, id, time, isUndone: false, entries: before, opened });
  });
}

/** Undoes a step, or does it again. What that overwrites is kept in turn, so it too loses nothing. */
export function toggle(step: Step): void {
  const entries = present(step.entries);
  const opened = step.opened[step.isUndone ? 1 : 0];
  batch(() => {
    write(step.entries);
    if (JSON.stringify(opened) !== JSON.stringify(openedNow())) {
      const view = setting("view");
      if (step.renamed) change({ example: undefined, file: undefined, ...opened });
      else navigate({ ...opened, view });
    }
    keep({ ...step, entries, isUndone: !step.isUndone });
  });
}

export function forgetSteps(): void {
  write(Object.fromEntries(keysUnder(STEP).map((id) => [STEP + id, null])));
  dismissOffer();
}

/** Changes settings, with a notice that offers to put them back. */
export function changeUndoably(text: string, changes: Changes): void {
  const before = Object.fromEntries(Object.keys(changes).map((key) => [key, setting(key)]));
  change(changes);
  makeOffer(text, () => {
    change(before);
    dismissOffer();
  });
}
