// The model's text and its problems, beside the run that it gives.

import type { Problem } from "malkus/v1/model_pb";
import { useLayoutEffect, useRef } from "preact/hooks";
import { counted } from "../common/numbers";
import { saveFile } from "../common/save_file";
import { Button } from "../controls/button";
import { Failure, Status } from "../controls/notices";
import { Editor } from "../editor/editor";
import { errors, findings, isError } from "../model/check";
import * as library from "../model/library";
import { TimeSeries } from "../plots/time_series";
import { isOutdated, pictured, run } from "../run/current";
import { RunStatus } from "./run_view";

/** It outlives the view, so that undo still works after a look at another. */
let kept: { key: string; editor: Editor } | undefined;

function editorFor(key: string, text: string): Editor {
  if (kept?.key !== key) {
    kept?.editor.destroy();
    kept = { key, editor: new Editor(text, library.edit) };
  }
  return kept.editor;
}

function isInOpenFile(problem: Problem): boolean {
  return problem.line > 0 && problem.file === library.fileName.value;
}

function ProblemList({ editor }: { editor: Editor }) {
  const { problems = [], omitted = 0 } = findings.value ?? {};
  const warnings = problems.length - errors.value.length;
  const counts = [
    errors.value.length > 0 && counted(errors.value.length, "error"),
    warnings > 0 && counted(warnings, "warning"),
    omitted > 0 && `${omitted} more`,
  ].filter(Boolean);
  const isChecked = findings.value?.text === library.text.value;
  const state = errors.value.length > 0 ? "failed" : warnings > 0 ? "interrupted" : "finished";
  return (
    <div class="problems">
      <Status label="Problems" state={isChecked ? state : ""}>
        {isChecked ? counts.join(", ") || "No problems" : "Not checked yet"}
      </Status>
      <ul>
        {problems.map((problem) => (
          <li class={isError(problem) ? "bad" : "doubtful"}>
            <button
              disabled={!isInOpenFile(problem)}
              onClick={() => {
                editor.goTo(problem);
              }}
            >
              <b>
                {isInOpenFile(problem) ? "Line " : problem.file && `${problem.file}, line `}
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
    </div>
  );
}

function remove(): void {
  if (confirm(`Remove ${library.fileName.value} from this browser?`)) library.removeOpenedFile();
}

function Preview() {
  const shown = pictured.value;
  return (
    <div class={errors.value.length > 0 || isOutdated.value ? "preview stale" : "preview"}>
      <Failure text={run.value?.failure.value} />
      {shown?.data && <TimeSeries run={shown} data={shown.data} />}
    </div>
  );
}

export function EditView({ text }: { text: string }) {
  const host = useRef<HTMLDivElement>(null);
  const editor = editorFor(library.openedKey.value, text);
  const [name, found] = [library.fileName.value, findings.value];
  useLayoutEffect(() => host.current?.replaceChildren(editor.element), [editor]);
  useLayoutEffect(() => {
    editor.setText(text);
  }, [editor, text]);
  useLayoutEffect(() => {
    if (found) editor.mark(found.problems.filter(isInOpenFile), found.text);
  }, [editor, found]);
  const save = () => {
    saveFile(name, new Blob([text], { type: "application/yaml" }));
  };
  return (
    <>
      <div class="editing">
        <section class="card editor" aria-label="Editor">
          <header>
            <code>{name}</code>
            {library.isEdited.value && (
              <Button icon="restart" class="small" onClick={library.revert}>
                Revert
              </Button>
            )}
            {library.opened.value.kind === "file" && (
              <Button icon="close" class="small" onClick={remove}>
                Remove
              </Button>
            )}
            <Button icon="download" class="small" onClick={save}>
              Save
            </Button>
          </header>
          <div class="text" ref={host} />
          <ProblemList editor={editor} />
        </section>
        <Preview />
      </div>
      <footer>{run.value && <RunStatus run={run.value} />}</footer>
    </>
  );
}
