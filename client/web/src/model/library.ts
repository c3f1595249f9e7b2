// The models that the page can open: the server's examples and the user's files. Every edit is kept
// in the browser under its model's name, so neither a reload nor another model loses it.

import { computed, effect } from "@preact/signals";
import { examples } from "../api/server";
import { freeName, normalPath, stemOf, withoutFolder } from "../common/paths";
import { stable } from "../common/same";
import { advance, change, navigate, setting, type Changes } from "../common/settings";
import { isBinary } from "./formats";
import { followOtherTabs, keysUnder, moving, read, unsaved, write, type Entries } from "./shelf";
import { steps, takeStep } from "./undo";

/** A newcomer sees this one first. */
const OPENING_EXAMPLE = "waterwheel";

const NEW_MODEL = `inputs: {k: 0.5}
odes:
  x: -k*x
initial: {x: 1}
simulation: {t_end: 10}
`;

export interface ModelName {
  kind: "example" | "file";
  name: string;
}

/** Of a file's text as it was opened. One that was written in the page has only edits. */
function originalKey(name: string): string {
  return `file.${name}`;
}

function editsKey({ kind, name }: ModelName): string {
  return `edited-${kind}.${name}`;
}

export function file(name: string): ModelName {
  return { kind: "file", name };
}

export function keyOf({ kind, name }: ModelName): string {
  return `${kind}/${name}`;
}

export function fileNameOf({ kind, name }: ModelName): string {
  return kind === "file" ? name : `${name}.yaml`;
}

function originalOf({ kind, name }: ModelName): string | undefined {
  return kind === "file"
    ? read(originalKey(name))
    : examples.value.find((example) => example.name === name)?.source;
}

export function textOf(model: ModelName): string | undefined {
  return read(editsKey(model)) ?? originalOf(model);
}

/** Whether it differs from an original that it could go back to. */
export function isEdited(model: ModelName): boolean {
  return originalOf(model) !== undefined && textOf(model) !== originalOf(model);
}

export const fileNames = stable(() =>
  [...new Set([originalKey(""), editsKey(file(""))].flatMap(keysUnder))].sort(),
);

/** The names of the texts that the browser had no room for. */
export const unsavedNames = computed(() => [
  ...new Set(unsaved.value.map((key) => key.slice(key.indexOf(".") + 1))),
]);

export const opened = stable((): ModelName => {
  const name = setting("file");
  if (name !== undefined) return file(name);
  return { kind: "example", name: setting("example") ?? OPENING_EXAMPLE };
});
export const openedKey = computed(() => keyOf(opened.value));
/** Undefined if the URL names a model that this browser or server lacks. */
export const text = computed(() => textOf(opened.value));
export const baseName = computed(() => stemOf(fileNameOf(opened.value)));

/** What the editor shows: the open model, or a file that it imports. */
export const editing = stable(() => {
  const name = setting("editing");
  return name !== undefined && fileNames.value.includes(name) ? file(name) : opened.value;
});

/** The last step that can bring back a file that is gone. */
export function stepThatTook(model: ModelName) {
  const keys = model.kind === "file" ? [originalKey(model.name), editsKey(model)] : [];
  return steps.value.find(({ entries }) => keys.some((key) => typeof entries[key] === "string"));
}

export function edit(model: ModelName, newText: string): void {
  write({ [editsKey(model)]: newText === originalOf(model) ? null : newText });
}

/** Another model starts without the settings of this one, unless they are among those given. */
export function open(model: ModelName, settings: Changes = { view: setting("view") }): void {
  if (keyOf(model) === openedKey.peek()) advance(settings);
  else navigate({ [model.kind]: model.name, ...settings });
}

/** Adds a file under this name, or under "NAME-2.yaml" if another text has it. Returns its name. */
export function addFile(name: string, content: string): string {
  const free = freeName(name, (other) => (textOf(file(other)) ?? content) === content);
  if (textOf(file(free)) === undefined) write({ [originalKey(free)]: content });
  return free;
}

export function openNew(): void {
  const model = file(freeName("untitled.yaml", (name) => textOf(file(name)) === undefined));
  edit(model, NEW_MODEL);
  open(model, { view: "edit" });
}

export function revert(model: ModelName): void {
  takeStep({ text: `Reverted ${fileNameOf(model)}.` }, { [editsKey(model)]: null });
}

export function remove({ name }: ModelName): void {
  const entries = { [originalKey(name)]: null, [editsKey(file(name))]: null };
  takeStep({ text: `Removed ${name}.` }, entries, () => {
    if (setting("file") === name) navigate({ view: setting("view") });
  });
}

/** An example becomes a file, and is itself as it was. Throws a sentence if the name will not do. */
export function rename(model: ModelName, typed: string): void {
  const path = normalPath(typed.trim());
  if (/^\.*$/.test(withoutFolder(path))) throw new Error("A file needs a name.");
  const name = withoutFolder(path).includes(".") ? path : `${path}.yaml`;
  if (keyOf(file(name)) === keyOf(model)) return;
  if (textOf(file(name)) !== undefined) throw new Error(`There is already a file named ${name}.`);
  if (isBinary(name) !== isBinary(model.name))
    throw new Error("Only a workbook or an array can end in .xlsx or .npy, and it must.");
  const moves = [[editsKey(model), editsKey(file(name))] as const];
  if (model.kind === "file") moves.push([originalKey(model.name), originalKey(name)]);
  const entries = moving(moves);
  if (model.kind === "example") entries[editsKey(file(name))] = textOf(model) ?? null;
  const text = `Renamed ${fileNameOf(model)} to ${name}.`;
  takeStep({ text, renamed: [keyOf(model), name], moves }, entries, () => {
    if (keyOf(model) === openedKey.peek()) change({ example: undefined, file: name });
    else change({ editing: name });
  });
}

/** New versions take their names, for the files that import them. Edits to the old ones move aside. */
export function receive(files: Map<string, string>, then: () => void): void {
  const [asides, entries]: [Entries, Entries] = [{}, {}];
  const notes: string[] = [];
  const isFree = (name: string) =>
    textOf(file(name)) === undefined && !files.has(name) && !(editsKey(file(name)) in asides);
  for (const [name, content] of files) {
    const [old, edits] = [textOf(file(name)), read(editsKey(file(name)))];
    entries[originalKey(name)] = content;
    entries[editsKey(file(name))] = null;
    if (old === undefined || old === content) continue;
    if (edits === undefined) {
      notes.push(`Replaced ${name}.`);
      continue;
    }
    const aside = freeName(name, isFree);
    asides[editsKey(file(aside))] = edits;
    notes.push(`Replaced ${name}. Your edited version is kept as ${aside}.`);
  }
  if (notes.length > 0) {
    // If room is short, the edits get it: the new files are on the user's disk.
    takeStep({ text: notes.join(" ") }, { ...asides, ...entries }, then);
  } else {
    write(entries);
    then();
  }
}

export function keepInStep(): void {
  followOtherTabs((entries) => {
    takeStep({ text: "Another tab has replaced a text that there was no room for." }, entries);
  });
  // Follows a file that another tab has renamed, or that an old link names.
  effect(() => {
    if (opened.value.kind !== "file" || text.value !== undefined) return;
    const successors = steps.value.map(({ renamed, isUndone }) => {
      const [from, to] = renamed ?? [];
      if (!isUndone) return from === openedKey.value ? to : undefined;
      return to === opened.value.name ? /^file\/(.*)/s.exec(from ?? "")?.[1] : undefined;
    });
    const name = successors.find((each) => each !== undefined && fileNames.value.includes(each));
    if (name !== undefined) change({ file: name });
  });
}
