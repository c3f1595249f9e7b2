// Completes the names of the standard blocks, their inputs under `with`, and their ports in paths.

import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { ensureSyntaxTree, syntaxTree } from "@codemirror/language";
import type { EditorState } from "@codemirror/state";
import { PortKind, type BuiltinModel, type PortSummary } from "malkus/v1/model_pb";

type Node = ReturnType<typeof syntaxTree>["topNode"];

/** Between two keys, a longer pause would be felt. */
const MOST_PARSING_MS = 100;

/** The mappings of a YAML text, which may be half written. */
class Outline {
  constructor(private readonly state: EditorState) {}

  /** The mappings around a position, from the innermost. */
  around(position: number): Node[] {
    const tree = ensureSyntaxTree(this.state, this.state.doc.length, MOST_PARSING_MS);
    const mappings = [];
    let node: Node | null = (tree ?? syntaxTree(this.state)).resolveInner(position, -1);
    if (node.name === "Comment") return [];
    for (; node; node = node.parent) if (node.name.endsWith("Mapping")) mappings.push(node);
    return mappings;
  }

  text(node: Node | null | undefined): string {
    return node ? this.state.sliceDoc(node.from, node.to).replace(/^["']|["']$/g, "") : "";
  }

  key(pair: Node | null | undefined): string {
    return this.text(pair?.getChild("Key"));
  }

  value(mapping: Node | undefined, key: string): Node | undefined {
    const pair = mapping?.getChildren("Pair").find((each) => this.key(each) === key);
    return pair?.getChild(":")?.nextSibling ?? undefined;
  }

  blockOf(child: Node | undefined, blocks: BuiltinModel[]): BuiltinModel | undefined {
    const use = this.text(this.value(child, "use"));
    return blocks.find(({ name }) => name === use);
  }
}

function portOption({ name, kind, value, description }: PortSummary): Completion {
  const note = kind === PortKind.OUTPUT ? "output" : value ? `default ${value}` : "needed";
  // Outputs are what a path mostly reads, and an input with no default must be given.
  const boost = kind === PortKind.OUTPUT ? 2 : value ? 0 : 1;
  return { label: name, detail: `${description} (${note})`, boost };
}

/** The inputs that the child's `with` still lacks, if the word is one of its keys. */
function inputsAt(state: EditorState, from: number, to: number, blocks: BuiltinModel[]) {
  const rest = /^\w*(\s*:)?/.exec(state.sliceDoc(to, state.doc.lineAt(to).to));
  const end = to + (rest?.[0].length ?? 0);
  // A word is no key until it has its colon, so the text is read as if it had.
  const outline = new Outline(state.update({ changes: { from, to: end, insert: "_: " } }).state);
  const [given, child] = outline.around(from + 1);
  const pairs = given?.getChildren("Pair") ?? [];
  if (outline.key(given?.parent) !== "with" || !pairs.some((pair) => pair.from === from)) return [];
  const taken = pairs.map((pair) => outline.key(pair));
  return (outline.blockOf(child, blocks)?.ports ?? [])
    .filter(({ name, kind }) => kind === PortKind.INPUT && !taken.includes(name))
    .map((port) => ({ ...portOption(port), apply: rest?.[1] ? port.name : `${port.name}: ` }));
}

/** The ports of the child at a path such as "loop.pid", in the nearest component that has it. */
function portsOf(state: EditorState, position: number, path: string, blocks: BuiltinModel[]) {
  const lookUp = (outline: Outline, at: number) => {
    const descend = (parent: Node | undefined, name: string) =>
      outline.value(outline.value(parent, "children"), name);
    const children = outline.around(at).map((each) => path.split(".").reduce(descend, each));
    return outline.blockOf(children.find(Boolean), blocks)?.ports.map(portOption);
  };
  const found = lookUp(new Outline(state), position);
  const { from, to, text } = state.doc.lineAt(position);
  const bracket = /^[^#{["]*[{["]/.exec(text)?.[0].length;
  if (found || bracket === undefined || /\s#/.test(state.sliceDoc(from, position)))
    return found ?? [];
  // What is still open on this line swallows the children below it.
  const cut = state.update({ changes: { from: from + bracket - 1, to, insert: "_" } }).state;
  return lookUp(new Outline(cut), from + bracket) ?? [];
}

export function completeBlocks(
  { state, pos, explicit }: CompletionContext,
  blocks: BuiltinModel[],
): CompletionResult | null {
  // No path is longer, and a model may be one line of megabytes.
  const line = state.sliceDoc(Math.max(state.doc.lineAt(pos).from, pos - 200), pos);
  const [, before = "", typed = ""] = /^(.*?)([\p{L}\p{N}_.]*)$/u.exec(line) ?? [];
  const dot = typed.lastIndexOf(".");
  let [word, options]: [string, Completion[]] = [typed, []];
  if (/(^|[\s{,])["']?use["']?: +["']?$/.test(before) && !/(^|\s)#/.test(before)) {
    options = blocks.map(({ name, description }) => ({ label: name, detail: description }));
  } else if (dot > 0) {
    word = typed.slice(dot + 1);
    options = portsOf(state, pos, typed.slice(0, dot), blocks);
  } else if (/[{,] *$/.test(before) || (before.trim() === "" && (explicit || typed !== ""))) {
    options = inputsAt(state, pos - typed.length, pos, blocks);
  }
  // After a whole name, Enter must start a new line.
  const isWhole = options.some(({ label, apply }) => (apply ?? label) === word);
  return options.length === 0 || (isWhole && !explicit)
    ? null
    : { from: pos - word.length, options };
}
