// What can be done with the file in the editor, and the steps that can be undone.

import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { withoutFolder } from "../common/paths";
import { saveFile } from "../common/save_file";
import { change } from "../common/settings";
import { Button } from "../controls/button";
import { Field } from "../controls/fields";
import { Failure } from "../controls/notices";
import { findings } from "../model/check";
import { converting, openAsYaml } from "../model/converting";
import { bytesOf, isSbml } from "../model/formats";
import * as library from "../model/library";
import { forgetSteps, steps, toggle, wordsOf } from "../model/undo";

interface DialogProps {
  title: string;
  close: () => void;
  children: ComponentChildren;
}

function Dialog({ title, close, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog class="card" ref={dialog} aria-label={title} onClose={close}>
      <h2>{title}</h2>
      {children}
    </dialog>
  );
}

function Renaming({ model, close }: { model: library.ModelName; close: () => void }) {
  const input = useRef<HTMLInputElement>(null);
  const failure = useSignal<string | undefined>(undefined);
  const name = library.fileNameOf(model);
  useLayoutEffect(() => input.current?.select(), []);
  const submit = (event: Event) => {
    event.preventDefault();
    try {
      library.rename(model, input.current?.value ?? "");
      close();
    } catch (error) {
      failure.value = (error as Error).message;
    }
  };
  return (
    <Dialog title={`Rename ${name}`} close={close}>
      <form onSubmit={submit}>
        {model.kind === "example" && (
          <p class="muted">This text becomes a file of yours, and the example is as it was.</p>
        )}
        <Field label="Name">
          <input ref={input} defaultValue={name} spellcheck={false} autocomplete="off" />
        </Field>
        <Failure text={failure.value} />
        <div class="actions">
          <button class="primary">OK</button>
          <button type="button" onClick={close}>
            Cancel
          </button>
        </div>
      </form>
    </Dialog>
  );
}

function History({ close }: { close: () => void }) {
  const forget = () => {
    if (!confirm("Forget these steps? What they replaced or removed is then gone.")) return;
    forgetSteps();
    close();
  };
  return (
    <Dialog title="History" close={close}>
      <ul class="steps">
        {steps.value.map((step) => {
          const { text, verb } = wordsOf(step);
          const undo = () => {
            toggle(step);
            close();
          };
          return (
            <li key={step.id}>
              <span>
                {text} <small>{new Date(step.time).toLocaleString()}</small>
              </span>
              <Button icon="restart" class="small" onClick={undo}>
                {verb}
              </Button>
            </li>
          );
        })}
      </ul>
      <div class="actions">
        <button onClick={close}>Close</button>
        <button onClick={forget}>Forget all</button>
      </div>
    </Dialog>
  );
}

/** The name of the file shown, among those that the model is made of. */
function FilePicker({ shown }: { shown: library.ModelName }) {
  const imports = findings.value?.bundle.parts.slice(1).map(({ model }) => model) ?? [];
  const names = [...new Set([library.opened.value, ...imports, shown].map(library.fileNameOf))];
  if (names.length === 1) return <code>{names[0]}</code>;
  return (
    <select
      class="quiet"
      aria-label="File"
      value={library.fileNameOf(shown)}
      onChange={({ currentTarget: { value, selectedIndex } }) => {
        change({ editing: selectedIndex > 0 ? value : undefined });
      }}
    >
      {names.map((name) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </select>
  );
}

export function FileBar({ model, text }: { model: library.ModelName; text: string }) {
  const dialog = useSignal<"rename" | "history" | undefined>(undefined);
  const close = () => (dialog.value = undefined);
  const save = () => {
    const name = withoutFolder(library.fileNameOf(model));
    // With the type of a text, a browser may add its own ending to the name.
    saveFile(name, new Blob([bytesOf(name, text)], { type: "application/octet-stream" }));
  };
  return (
    <header>
      <FilePicker shown={model} />
      {isSbml(library.text.value ?? "") && (
        <Button
          icon="arrow"
          class="small"
          disabled={converting.busy.value}
          onClick={() => void openAsYaml()}
        >
          Open as YAML
        </Button>
      )}
      {steps.value.length > 0 && (
        <Button icon="clock" class="small" onClick={() => (dialog.value = "history")}>
          History
        </Button>
      )}
      {library.isEdited(model) && (
        <Button icon="restart" class="small" onClick={library.revert.bind(null, model)}>
          Revert
        </Button>
      )}
      <Button icon="pen" class="small" onClick={() => (dialog.value = "rename")}>
        Rename
      </Button>
      {model.kind === "file" && (
        <Button icon="close" class="small" onClick={library.remove.bind(null, model)}>
          Remove
        </Button>
      )}
      <Button icon="download" class="small" onClick={save}>
        Save
      </Button>
      {dialog.value === "rename" && <Renaming model={model} close={close} />}
      {dialog.value === "history" && <History close={close} />}
    </header>
  );
}
