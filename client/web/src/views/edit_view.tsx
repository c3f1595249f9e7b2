// The model's text and its problems, beside the run that it gives.

import type { Problem } from "malkus/v1/model_pb";
import { useLayoutEffect, useRef } from "preact/hooks";
import { counted } from "../common/numbers";
import { change, type Changes } from "../common/settings";
import { FileButton } from "../controls/button";
import { Failure, Status } from "../controls/notices";
import { Editor } from "../editor/editor";
import { findMarks } from "../editor/overrides";
import { errors, findings, isChecked, isError } from "../model/check";
import { converting } from "../model/converting";
import { isBinary } from "../model/formats";
import * as library from "../model/library";
import type { Part } from "../model/source";
import { TimeSeries } from "../plots/time_series";
import { isOutdated, pictured, run } from "../run/current";
import { overriding } from "../run/plan";
import { openFiles } from "./dropping";
import { FileBar } from "./file_bar";
import { RunStatus } from "./run_view";

/** They outlive the view, so that undo still works after a look at another view or file. */
const editors = new Map<string, Editor>();

function editorFor(model: library.ModelName): Editor {
  const key = library.keyOf(model);
  const editor =
    editors.get(key) ?? new Editor(library.textOf(model) ?? "", library.edit.bind(null, model));
  editors.set(key, editor);
  return editor;
}

function partWith({ file, line }: Problem): Part | undefined {
  return line > 0 ? findings.value?.bundle.parts.find(({ path }) => path === file) : undefined;
}

/** The settings that show the problem's file in the editor. */
export function settingsToEdit(problem: Problem | undefined): Changes {
  const part = problem && partWith(problem);
  const isImport = part && part !== findings.value?.bundle.parts[0];
  return { view: "edit", editing: isImport ? part.model.name : undefined };
}

/** The problem to select, once the editor shows its file. */
let sought: Problem | undefined;

function ProblemList({ editor, shown }: { editor: Editor; shown: Part | undefined }) {
  const { problems = [], omitted = 0 } = findings.value ?? {};
  const warnings = problems.length - errors.value.length;
  const counts = [
    errors.value.length > 0 && counted(errors.value.length, "error"),
    warnings > 0 && counted(warnings, "warning"),
    omitted > 0 && `${omitted} more`,
  ].filter(Boolean);
  const state = errors.value.length > 0 ? "failed" : warnings > 0 ? "interrupted" : "finished";
  const goTo = (problem: Problem) => {
    if (partWith(problem) === shown) editor.goTo(problem);
    else change(settingsToEdit((sought = problem)));
  };
  return (
    <div class="problems">
      <Status label="Problems" state={isChecked.value ? state : ""}>
        {isChecked.value ? counts.join(", ") || "No problems" : "Not checked yet"}
      </Status>
      <ul>
        {problems.map((problem) => (
          <li class={isError(problem) ? "bad" : "doubtful"}>
            <button disabled={!partWith(problem)} onClick={goTo.bind(null, problem)}>
              <b>
                {shown && partWith(problem) === shown
                  ? "Line "
                  : problem.file && `${partWith(problem)?.model.name ?? problem.file}, line `}
                {problem.line || "Model"}
              </b>
              <span>
                {problem.path && <code>{problem.path}: </code>}
                {problem.message}
              </span>
            </button>
          </li>
        ))}
      </ul>
      {problems.some((problem) => problem.missingFile) && (
        <FileButton label="Open a folder" onFiles={openFiles} isFolder />
      )}
    </div>
  );
}

function Preview() {
  const shown = pictured.value;
  return (
    <div class={isOutdated.value ? "preview stale" : "preview"}>
      <Failure text={run.value?.failure.value} />
      {shown?.data && <TimeSeries run={shown} data={shown.data} />}
    </div>
  );
}

function ModelText({ model, text }: { model: library.ModelName; text: string }) {
  const host = useRef<HTMLDivElement>(null);
  const [editor, found, overrides] = [editorFor(model), findings.value, overriding.value];
  const parts = found?.bundle.parts ?? [];
  const shown = parts.find((part) => library.keyOf(part.model) === library.keyOf(model));
  useLayoutEffect(() => {
    host.current?.replaceChildren(editor.element);
  }, [editor]);
  useLayoutEffect(() => {
    editor.setText(text);
    if (sought) editor.goTo(sought);
    sought = undefined;
  }, [editor, text]);
  // While the findings are of an older text, the marks that exist move with the edits.
  const isFoundHere = !shown || shown.text === text;
  useLayoutEffect(() => {
    if (!isFoundHere) return;
    const problems = found?.problems.filter((problem) => shown && partWith(problem) === shown);
    editor.mark(problems ?? [], shown ? findMarks(overrides, parts, shown) : []);
  }, [editor, found, overrides, isFoundHere]);
  return (
    <>
      <div class="text" ref={host} />
      <ProblemList editor={editor} shown={shown} />
    </>
  );
}

export function EditView() {
  const model = library.editing.value;
  const text = library.textOf(model) ?? "";
  return (
    <>
      <Failure text={converting.failure.value} />
      <div class="editing">
        <section class="card editor" aria-label="Editor">
          <FileBar model={model} text={text} />
          {isBinary(model.name) ? (
            <p class="empty muted">This file holds a table's numbers, and has no text to edit.</p>
          ) : (
            <ModelText model={model} text={text} />
          )}
        </section>
        <Preview />
      </div>
      <footer>{run.value && <RunStatus run={run.value} />}</footer>
    </>
  );
}
