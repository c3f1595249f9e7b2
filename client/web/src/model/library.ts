// The models that the page can open: the server's examples and the user's files. Every edit is kept
// in the browser under its model's name, so neither a reload nor another model loses it.

import { computed, signal } from "@preact/signals";
import { examples } from "../api/server";
import { navigate, setting } from "../common/settings";
import { loadAll, store } from "../common/storage";

/** A newcomer sees this one first. */
const OPENING_EXAMPLE = "waterwheel";

export interface ModelName {
  kind: "example" | "file";
  name: string;
}

/** Texts by name, each under a key of its own so that two tabs do not overwrite each other's. */
class Shelf {
  readonly texts;

  constructor(readonly prefix: string) {
    this.texts = signal(loadAll(prefix));
  }

  put(name: string, text: string | undefined): void {
    const texts = new Map(this.texts.peek());
    if (text === undefined) texts.delete(name);
    else texts.set(name, text);
    this.texts.value = texts;
    const key = this.prefix + name;
    const others = refusedKeys.peek().filter((other) => other !== key);
    refusedKeys.value = store(key, text) ? others : [...others, key];
  }
}

const files = new Shelf("file.");
const edits = { example: new Shelf("edited-example."), file: new Shelf("edited-file.") };

const refusedKeys = signal<string[]>([]);
/** The browser has refused to keep some file or edit, which a reload would lose. */
export const unsaved = computed(() => refusedKeys.value.length > 0);
export const fileNames = computed(() => [...files.texts.value.keys()].sort());

export const opened = computed((): ModelName => {
  const file = setting("file");
  if (file !== undefined) return { kind: "file", name: file };
  return { kind: "example", name: setting("example") ?? OPENING_EXAMPLE };
});

export function keyOf({ kind, name }: ModelName): string {
  return `${kind}/${name}`;
}

function originalOf({ kind, name }: ModelName): string | undefined {
  return kind === "file"
    ? files.texts.value.get(name)
    : examples.value.find((example) => example.name === name)?.source;
}

export function textOf(model: ModelName): string | undefined {
  return edits[model.kind].texts.value.get(model.name) ?? originalOf(model);
}

export const openedKey = computed(() => keyOf(opened.value));
/** Undefined if the URL names a model that this browser or server lacks. */
export const text = computed(() => textOf(opened.value));
export const isEdited = computed(() => text.value !== originalOf(opened.value));
export const fileName = computed(() => {
  const { kind, name } = opened.value;
  return kind === "file" ? name : `${name}.yaml`;
});
export const baseName = computed(() => fileName.value.replace(/\.[^.]*$/, ""));

export function edit(newText: string): void {
  const model = opened.value;
  edits[model.kind].put(model.name, newText === originalOf(model) ? undefined : newText);
}

export function revert(): void {
  edits[opened.value.kind].put(opened.value.name, undefined);
}

export function open({ kind, name }: ModelName, view = setting("view")): void {
  navigate({ [kind]: name, view });
}

/** Adds a file under this name, or under "NAME-2.yaml" if another text has it. Returns its name. */
export function addFile(name: string, content: string): string {
  for (let copy = 1; ; ++copy) {
    const candidate = copy === 1 ? name : name.replace(/(\.[^.]*)?$/, `-${copy}$1`);
    const taken = textOf({ kind: "file", name: candidate });
    if (taken === undefined) files.put(candidate, content);
    if (taken === undefined || taken === content) return candidate;
  }
}

/** A new version takes the name, for the files that import it. Edits to the old one move aside. */
export function replaceFile(name: string, content: string): void {
  const edited = edits.file.texts.value.get(name);
  edits.file.put(name, undefined);
  files.put(name, content);
  if (edited !== undefined) addFile(name, edited);
}

export function removeOpenedFile(): void {
  const { name } = opened.value;
  navigate({ view: setting("view") });
  edits.file.put(name, undefined);
  files.put(name, undefined);
}
