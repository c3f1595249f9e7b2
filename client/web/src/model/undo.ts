// Whatever overwrites or removes the user's work does so as a step, which keeps what was there.

import { batch, computed, effect, signal } from "@preact/signals";
import { isSame, stable } from "../common/same";
import { change, navigate, setting, type Changes } from "../common/settings";
import { isUnsaved, keysUnder, moving, read, STEP, write, type Entries, type Move } from "./shelf";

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
  /** The keys whose values a renaming moved. */
  moves?: Move[];
}

const stepTexts = stable(() => keysUnder(STEP).map((id) => read(STEP + id) ?? ""));
/** The newest is first. They are shared by all tabs, and outlast a reload. */
export const steps = computed(() =>
  stepTexts.value.map((text) => JSON.parse(text) as Step).reverse(),
);

function openedNow(): Changes {
  return { example: setting("example"), file: setting("file") };
}

/** The notice of what this tab did last, until another model is opened. */
export const offer = signal<
  { text: string; verb: string; undo: () => void; at: Changes } | undefined
>(undefined);
effect(() => {
  if (offer.value && !isSame(offer.value.at, openedNow())) dismissOffer();
});

export function dismissOffer(): void {
  offer.value = undefined;
}

function makeOffer(text: string, undo: () => void, verb = "Undo"): void {
  offer.value = { text, verb, undo, at: openedNow() };
}

export function wordsOf({ text, isUndone }: Step): { text: string; verb: string } {
  return isUndone ? { text: `Undone: ${text}`, verb: "Redo" } : { text, verb: "Undo" };
}

function present(entries: Entries): Entries {
  return Object.fromEntries(Object.keys(entries).map((key) => [key, read(key) ?? null]));
}

/** As the newest, since what it holds was the user's text a moment ago. */
function keep(done: Omit<Step, "id" | "time">): void {
  const time = Date.now();
  const step = { ...done, time, id: `${time}.${Math.random().toString(36).slice(2)}` };
  const dropped = keysUnder(STEP).slice(0, 1 - MOST_STEPS);
  write({ ...without(dropped), [STEP + step.id]: JSON.stringify(step) });
  const { text, verb } = wordsOf(step);
  const warning = isUnsaved(STEP + step.id)
    ? ` The browser has no room for this step, so ${verb} works only until you reload.`
    : "";
  makeOffer(text + warning, toggle.bind(null, step), verb);
}

function without(ids: string[]): Entries {
  return Object.fromEntries(ids.map((id) => [STEP + id, null]));
}

/** Writes the entries. `then` opens whatever the user should see next. */
export function takeStep(
  about: Pick<Step, "text" | "renamed" | "moves">,
  entries: Entries,
  then?: () => void,
): void {
  const [before, openedBefore] = [present(entries), openedNow()];
  batch(() => {
    write(entries);
    then?.();
    keep({ ...about, isUndone: false, entries: before, opened: [openedBefore, openedNow()] });
  });
}

/** What was typed since a renaming goes with the file, unless another has taken its other name. */
function entriesToToggle({ entries, moves = [], isUndone }: Step): Entries {
  const due = isUndone ? moves : moves.map(([from, to]): Move => [to, from]);
  const isTaken = (key: string) => read(key) !== undefined;
  const canMove = due.some(([from]) => isTaken(from)) && !due.some(([, to]) => isTaken(to));
  return canMove ? moving(due) : entries;
}

/** Undoes a step, or does it again. What that overwrites is kept in turn, so it too loses nothing. */
export function toggle(step: Step): void {
  const entries = present(step.entries);
  const opened = step.opened[step.isUndone ? 1 : 0];
  batch(() => {
    write({ ...without([step.id]), ...entriesToToggle(step) });
    if (!isSame(opened, openedNow())) {
      const view = setting("view");
      if (step.renamed) change({ example: undefined, file: undefined, ...opened });
      else navigate({ ...opened, view });
    }
    keep({ ...step, entries, isUndone: !step.isUndone });
  });
}

export function forgetSteps(): void {
  write(without(keysUnder(STEP)));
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
