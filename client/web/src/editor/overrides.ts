// Marks the values in a model's text that the sidebar overrides.

import { yamlLanguage } from "@codemirror/lang-yaml";
import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, WidgetType, type DecorationSet } from "@codemirror/view";
import { pathFrom } from "../common/paths";
import { withoutIndex } from "../model/checked_model";
import type { Part } from "../model/source";

type Node = ReturnType<typeof yamlLanguage.parser.parse>["topNode"];

/** A setting, such as "set.pump.k" or "t_end", with its value. */
export type Override = [key: string, value: string];

export interface Mark {
  from: number;
  to: number;
  label: string;
}

/** A value in one of the model's files, with its key if it has one. */
class Entry {
  constructor(
    readonly part: Part,
    readonly whole: Node,
    private readonly value: Node | null,
  ) {}

  static rootOf(part: Part): Entry {
    const { topNode } = yamlLanguage.parser.parse(part.text);
    return new Entry(part, topNode, topNode.getChild("Document")?.lastChild ?? null);
  }

  get text(): string {
    return this.#textOf(this.value);
  }

  /** A mapping's entry, or a list's item, of that name. */
  get(name: string): Entry | undefined {
    for (let item = this.value?.firstChild; item; item = item.nextSibling) {
      const key = item.getChild("Key");
      if (this.#textOf(key ?? item) === name)
        return new Entry(this.part, item, key ? item.lastChild : null);
    }
    return undefined;
  }

  #textOf(node: Node | null): string {
    const text = node ? this.part.text.slice(node.from, node.to) : "";
    return text.trim().replace(/^(["'])(.*)\1$/, "$2");
  }
}

class Finder {
  readonly #roots = new Map<Part, Entry>();

  constructor(private readonly parts: Part[]) {}

  /** The entry that gives the setting's value. If none does, that of the nearest child. */
  *entriesOf(key: string): Generator<Entry> {
    const root = this.#root(this.parts[0]?.path);
    const [kind = "", ...path] = withoutIndex(key).split(".");
    const simulation = root?.get("simulation");
    const own =
      path.length === 0 ? simulation?.get(kind) : simulation?.get(kind)?.get(path.join("."));
    if (own) yield own;
    if (root && path.length > 0)
      yield* this.#within(root, kind === "set" ? ["inputs", "parameters"] : ["initial"], path);
  }

  *#within(component: Entry, sections: string[], path: string[]): Generator<Entry> {
    const [first = "", ...rest] = path;
    const own = sections.map((name) => component.get(name)?.get(path.join("."))).find(Boolean);
    if (own) yield own;
    const child = own || rest.length === 0 ? undefined : component.get("children")?.get(first);
    if (!child) return;
    const bodies = [child, this.#used(child)];
    const found = bodies.flatMap((body) => (body ? [...this.#within(body, sections, rest)] : []));
    yield* found;
    // So that the model's own text shows it too, if the value is written elsewhere or nowhere.
    if (!found.some(({ part }) => part === child.part)) yield child.get("use") ?? child;
  }

  /** The submodel or the import that a child is an instance of. */
  #used(child: Entry): Entry | undefined {
    let scope = this.#root(child.part.path);
    for (const name of child.get("use")?.text.split(".") ?? [""]) {
      const imported = scope?.get("imports")?.get(name);
      scope = imported
        ? (this.#root(pathFrom(imported.part.path, imported.text)) ?? imported)
        : scope?.get("submodels")?.get(name);
    }
    return scope;
  }

  #root(path: string | undefined): Entry | undefined {
    const part = this.parts.find((each) => each.path === path);
    if (part && !this.#roots.has(part)) this.#roots.set(part, Entry.rootOf(part));
    return part && this.#roots.get(part);
  }
}

/** The marks in one of the model's parts. */
export function findMarks(overrides: Override[], parts: Part[], shown: Part): Mark[] {
  const finder = new Finder(parts);
  return overrides.flatMap(([key, value]) =>
    [...finder.entriesOf(key)]
      .filter(({ part }) => part === shown)
      .map(({ whole: { from, to } }) => ({
        from,
        to: from + (shown.text.slice(from, to).split("\n")[0]?.trimEnd().length ?? 0),
        label: `${key.replace(/^(set|init)\./, "")} = ${value} in the sidebar`,
      })),
  );
}

class Label extends WidgetType {
  constructor(readonly text: string) {
    super();
  }

  override eq(other: Label): boolean {
    return other.text === this.text;
  }

  toDOM(): HTMLElement {
    const label = document.createElement("span");
    label.className = "cm-override";
    label.textContent = this.text;
    return label;
  }
}

export const setMarks = StateEffect.define<Mark[]>();

export const overrideMarks = [
  StateField.define<DecorationSet>({
    create: () => Decoration.none,
    update(decorations, { changes, effects }) {
      const marks = effects.find((effect) => effect.is(setMarks))?.value;
      const ranges = marks?.flatMap(({ from, to, label }) => [
        Decoration.mark({ class: "cm-overridden" }).range(from, to),
        Decoration.widget({ widget: new Label(label), side: 1 }).range(to),
      ]);
      return ranges ? Decoration.set(ranges, true) : decorations.map(changes);
    },
    provide: (field) => EditorView.decorations.from(field),
  }),
  EditorView.theme({
    ".cm-overridden": { textDecoration: "underline dotted var(--doubtful)" },
    ".cm-override": {
      marginLeft: "6px",
      padding: "1px 6px",
      borderRadius: "8px",
      background: "color-mix(in srgb, var(--doubtful) 14%, transparent)",
      color: "var(--doubtful)",
      fontSize: "11px",
    },
  }),
];
