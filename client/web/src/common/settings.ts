// The page's settings live in the URL's fragment, so a link brings them along and no server sees them.

import { batch, computed, signal, type ReadonlySignal } from "@preact/signals";
import { parseNumber } from "./numbers";

export type Changes = Record<string, string | undefined>;

const fragment = signal(location.hash.slice(1));
const settings = computed(() => new URLSearchParams(fragment.value));
const byKey = new Map<string, ReadonlySignal<string | undefined>>();
let pendingWrite: number | undefined;

addEventListener("hashchange", () => {
  clearTimeout(pendingWrite);
  fragment.value = location.hash.slice(1);
});

/** Whatever reads a setting follows that one alone. */
export function setting(key: string): string | undefined {
  const value = byKey.get(key) ?? computed(() => settings.value.get(key) ?? undefined);
  byKey.set(key, value);
  return value.value;
}

/** The settings "PREFIX.NAME", as pairs of name and value. */
export function settingsUnder(prefix: string): [string, string][] {
  return [...settings.value]
    .filter(([key]) => key.startsWith(`${prefix}.`))
    .map(([key, value]) => [key.slice(prefix.length + 1), value]);
}

/** The items of a list such as "x, A[0,1]". */
export function listSetting(key: string): string[] | undefined {
  return setting(key)
    ?.split(/,(?![^[]*\])/)
    .map((item) => item.trim())
    .filter((item) => item !== "");
}

/** The value of a setting that must be a number. Throws a sentence for the user if it is none. */
export function numberSetting(key: string, label: string): number | undefined {
  const value = parseNumber(setting(key));
  if (value !== undefined || setting(key) === undefined) return value;
  throw new Error(`${label} must be a number, and "${setting(key) ?? ""}" is none.`);
}

export function countSetting(key: string, label: string, most: number): number | undefined {
  const value = numberSetting(key, label);
  if (value === undefined || (Number.isInteger(value) && value >= 0 && value <= most)) return value;
  throw new Error(`${label} must be a whole number, up to ${most}.`);
}

function withChanges(base: string, changes: Changes): string {
  const next = new URLSearchParams(base);
  for (const [key, value] of Object.entries(changes)) {
    if (value === undefined) next.delete(key);
    else next.set(key, value);
  }
  return next.toString().replace(/%2C/g, ",");
}

function writeUrl(): void {
  clearTimeout(pendingWrite);
  history.replaceState(null, "", `#${fragment.peek()}`);
}

/** An undefined value restores the default. */
export function change(changes: Changes): void {
  batch(() => {
    fragment.value = withChanges(fragment.peek(), changes);
    // A finger on a slider need not leave the field, whose text is then the older wish.
    if (Object.hasOwn(changes, typed.peek()?.key ?? "")) typed.value = undefined;
  });
  // Browsers refuse history calls at the rate of a dragged slider.
  clearTimeout(pendingWrite);
  pendingWrite = window.setTimeout(writeUrl, 150);
}

/** The address of the page with these changes. */
export function linkTo(changes: Changes): string {
  return `#${withChanges(fragment.value, changes)}`;
}

function push(next: string): void {
  writeUrl();
  if (next !== fragment.peek()) history.pushState(null, "", `#${next}`);
  fragment.value = next;
}

/** Changes settings, as a step that the Back button undoes. */
export function advance(changes: Changes): void {
  push(withChanges(fragment.peek(), changes));
}

/** Replaces every setting, as such a step. */
export function navigate(all: Changes): void {
  push(withChanges("", all));
}

/** What the user has typed into a setting's field, and not yet entered. */
export const typed = signal<{ key: string; text: string } | undefined>(undefined);

/** Whether a field shows something other than its setting. */
export const isTyping = computed(
  () => !!typed.value && typed.value.text.trim() !== (setting(typed.value.key) ?? ""),
);

/** Whatever acts on the settings calls this first, since a tap on a button need not leave the field. */
export function commitTyped(): void {
  const entry = typed.peek();
  if (entry) change({ [entry.key]: entry.text.trim() || undefined });
}
