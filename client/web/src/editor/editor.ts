// CodeMirror, set up for a model's text.

import { autocompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
import { xml } from "@codemirror/lang-xml";
import { yaml } from "@codemirror/lang-yaml";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, lintKeymap, setDiagnostics, type Diagnostic } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, Transaction, type Text } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { Problem } from "malkus/v1/model_pb";
import { blocks } from "../api/server";
import { isError } from "../model/check";
import { isSbml } from "../model/formats";
import { completeBlocks } from "./completion";
import { overrideMarks, setMarks, type Mark } from "./overrides";

const look = [
  EditorView.theme({
    "&": { height: "100%", color: "var(--ink)" },
    "&.cm-focused": { outline: "none" },
    ".cm-scroller": { font: "12.5px/1.65 var(--mono)", fontVariantLigatures: "none" },
    ".cm-content": { padding: "10px 0", caretColor: "var(--ink)" },
    ".cm-gutters": { background: "var(--card)", color: "var(--muted)", border: "none" },
    ".cm-activeLine": { background: "none" },
    "&.cm-focused .cm-activeLine": { background: "var(--wash)" },
    ".cm-tooltip, .cm-panels": {
      background: "var(--card)",
      color: "var(--ink)",
      border: "1px solid var(--line)",
    },
    ".cm-tooltip.cm-tooltip-autocomplete": {
      overflow: "hidden",
      borderRadius: "8px",
      boxShadow: "0 4px 16px #0003",
      "& > ul": { maxWidth: "min(520px, 88vw)", maxHeight: "15em", font: "12.5px var(--mono)" },
      "& > ul > li": { padding: "4px 10px" },
      "& > ul > li[aria-selected]": {
        background: "color-mix(in srgb, var(--accent) 16%, var(--card))",
        color: "var(--ink)",
      },
    },
    ".cm-completionMatchedText": { color: "var(--accent)", textDecoration: "none" },
    ".cm-completionDetail": { marginLeft: "12px", color: "var(--muted)", font: "12px Inter" },
    ".cm-textfield, .cm-button": { background: "var(--page)" },
    // The library draws these as data: images, which the page's security policy forbids.
    ".cm-lintRange": { backgroundImage: "none !important", textUnderlineOffset: "3px" },
    ".cm-lintRange-error": { textDecoration: "underline wavy var(--bad)" },
    ".cm-lintRange-warning": { textDecoration: "underline wavy var(--doubtful)" },
    ".cm-lint-marker": {
      content: "normal !important",
      width: "8px",
      height: "8px",
      margin: "4px",
      borderRadius: "50%",
    },
    ".cm-lint-marker-error": { background: "var(--bad)" },
    ".cm-lint-marker-warning": { background: "var(--doubtful)" },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: [tags.definition(tags.propertyName), tags.tagName], color: "var(--accent)" },
      { tag: tags.string, color: "var(--good)" },
      { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
      { tag: [tags.separator, tags.bracket, tags.punctuation], color: "var(--muted)" },
    ]),
  ),
];

const completion = autocompletion({
  icons: false,
  override: [(context) => completeBlocks(context, blocks.peek())],
});

/** The word at a problem's line and column. The column counts characters, not UTF-16 units. */
function locate(doc: Text, { line, column }: Problem): { from: number; to: number } {
  const { from, to, text } = doc.line(Math.min(Math.max(line, 1), doc.lines));
  if (column < 1) return { from, to };
  const offset = Array.from(text)
    .slice(0, column - 1)
    .join("").length;
  const word = /^(?:[\p{L}\p{N}_.]+|.?)/u.exec(text.slice(offset))?.[0] ?? "";
  return { from: from + offset, to: from + offset + word.length };
}

export class Editor {
  /** In a shadow root the library adopts a style sheet, where it would else need an inline one. */
  readonly element = document.createElement("div");
  readonly #view: EditorView;

  constructor(text: string, onEdit: (text: string) => void) {
    const state = EditorState.create({
      doc: text,
      extensions: [
        lintGutter(),
        lineNumbers(),
        history(),
        highlightActiveLine(),
        bracketMatching(),
        isSbml(text) ? xml() : [yaml(), completion],
        look,
        overrideMarks,
        EditorView.lineWrapping,
        // Tab is left to move the focus.
        keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap, ...lintKeymap]),
        EditorView.contentAttributes.of({ "aria-label": "Model text" }),
        EditorView.domEventHandlers({
          // A dropped file is opened by the page, and not pasted.
          drop: (event) => !!event.dataTransfer?.files.length,
          // Chromium would give text that replaces a selection an inline style, which is forbidden here.
          beforeinput: ({ inputType, data }, view) => {
            if (inputType !== "insertText" || !data || view.state.selection.main.empty)
              return false;
            view.dispatch(view.state.replaceSelection(data), {
              userEvent: "input.type",
              scrollIntoView: true,
            });
            return true;
          },
        }),
        EditorView.updateListener.of((update) => {
          const isOwn = update.transactions.some((each) => !each.annotation(Transaction.remote));
          if (update.docChanged && isOwn) onEdit(update.state.doc.toString());
        }),
      ],
    });
    const root = this.element.attachShadow({ mode: "open" });
    this.#view = new EditorView({ state, root, parent: root });
  }

  /** Follows a change that was made elsewhere. It can be undone, and leaves the cursor in place. */
  setText(text: string): void {
    const old = this.#view.state.doc.toString();
    if (text === old) return;
    let [from, tail] = [0, 0];
    const shortest = Math.min(old.length, text.length);
    while (from < shortest && old[from] === text[from]) ++from;
    while (from + tail < shortest && old.at(-1 - tail) === text.at(-1 - tail)) ++tail;
    this.#view.dispatch({
      changes: { from, to: old.length - tail, insert: text.slice(from, text.length - tail) },
      annotations: [Transaction.remote.of(true), isolateHistory.of("full")],
    });
  }

  mark(problems: Problem[], overridden: Mark[]): void {
    const { state } = this.#view;
    const diagnostics = problems.map((problem): Diagnostic => ({
      ...locate(state.doc, problem),
      severity: isError(problem) ? "error" : "warning",
      message: problem.message,
    }));
    this.#view.dispatch(setDiagnostics(state, diagnostics), { effects: setMarks.of(overridden) });
  }

  goTo(problem: Problem): void {
    const { from, to } = locate(this.#view.state.doc, problem);
    this.#view.dispatch({ selection: { anchor: from, head: to }, scrollIntoView: true });
    this.#view.focus();
  }
}
