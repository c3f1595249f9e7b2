// The user's texts, in the browser's local storage. Every tab follows what any of them writes.

import { batch, computed, signal } from "@preact/signals";
import { loadAll, store } from "../common/storage";

/** The keys of the steps that can be undone. They sort by age, and give way if room is short. */
export const STEP = "step.";

/** Values by key. Null removes the key. */
export type Entries = Record<string, string | null>;

const stored = signal(loadAll());
/** What the browser had no room for, and only this tab holds. */
const refused = signal(new Map<string, string>());
const all = computed(() => new Map([...stored.value, ...refused.value]));

/** The keys of the files and edits that a reload would lose. */
export const unsaved = computed(() =>
  [...refused.value.keys()].filter((key) => !key.startsWith(STEP)),
);
addEventListener("beforeunload", (event) => {
  if (unsaved.peek().length > 0) event.preventDefault();
});

export function isUnsaved(key: string): boolean {
  return refused.value.has(key);
}

/** `overwrite` gets what another tab has written in place of texts that only this one holds. */
export function followOtherTabs(overwrite: (entries: Entries) => void): void {
  const reload = () => {
    const [before, after] = [stored.peek(), loadAll()];
    stored.value = after;
    const keys = unsaved.peek().filter((key) => before.get(key) !== after.get(key));
    if (keys.length > 0)
      overwrite(Object.fromEntries(keys.map((key) => [key, after.get(key) ?? null])));
  };
  addEventListener("storage", reload);
  // A page that the Back button revives has missed those events.
  addEventListener("pageshow", reload);
}

export function read(key: string): string | undefined {
  return all.value.get(key);
}

/** The rest of each key that starts so. */
export function keysUnder(prefix: string): string[] {
  const keys = [...all.value.keys()].filter((key) => key.startsWith(prefix));
  return keys.map((key) => key.slice(prefix.length)).sort();
}

export type Move = readonly [from: string, to: string];

export function moving(moves: Move[]): Entries {
  return Object.fromEntries(
    moves.flatMap(([from, to]) => [
      [from, null],
      [to, read(from) ?? null],
    ]),
  );
}

/** The oldest steps make room for it, but only if that helps. */
function storeInto(kept: Map<string, string>, key: string, value: string): boolean {
  // To write it again might undo what another tab has typed since.
  if (kept.get(key) === value) return true;
  const steps = [...kept.keys()].filter((other) => other.startsWith(STEP) && other !== key).sort();
  for (let evicted = 0; evicted <= steps.length; ++evicted) {
    if (store(key, value)) {
      for (const step of steps.slice(0, evicted)) kept.delete(step);
      kept.set(key, value);
      return true;
    }
    const oldest = steps[evicted];
    if (oldest !== undefined) store(oldest, undefined);
  }
  for (const step of steps) store(step, kept.get(step));
  return false;
}

export function write(entries: Entries): void {
  const [kept, held] = [new Map(stored.peek()), new Map(refused.peek())];
  // Removals go first, since they make room, also for what was refused before.
  for (const [key, value] of Object.entries(entries)) {
    if (value !== null) {
      held.set(key, value);
    } else {
      store(key, undefined);
      kept.delete(key);
      held.delete(key);
    }
  }
  for (const [key, value] of held) {
    const isDue = key in entries || !key.startsWith(STEP);
    if (isDue && storeInto(kept, key, value)) held.delete(key);
  }
  batch(() => {
    stored.value = kept;
    refused.value = held;
  });
}
