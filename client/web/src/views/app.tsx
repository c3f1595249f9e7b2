// The frame of the page: the choice of model and view, and what concerns every view.

import { connection } from "../api/connection";
import { examples } from "../api/server";
import { counted } from "../common/numbers";
import { linkTo, setting } from "../common/settings";
import { isDark, toggleTheme } from "../common/theme";
import { Button, FileButton } from "../controls/button";
import { Empty, Failure, Notice } from "../controls/notices";
import { checking, errors, model } from "../model/check";
import * as library from "../model/library";
import { changeUndoably, dismissOffer, offer, toggle, wordsOf } from "../model/undo";
import { ignoredSettings, plan } from "../run/plan";
import { CalibrateView } from "./calibrate_view";
import { ControlView } from "./control_view";
import { DiagramView } from "./diagram_view";
import { isDragging, openFiles, refusal } from "./dropping";
import { EditView, settingsToEdit } from "./edit_view";
import { FitView } from "./fit_view";
import { RunView } from "./run_view";
import { Sidebar } from "./sidebar";
import { SweepView } from "./sweep_view";
import { TokenPrompt } from "./token_prompt";

const VIEWS = ["run", "edit", "diagram", "fit", "calibrate", "sweep", "control"] as const;
type View = (typeof VIEWS)[number];

function ModelPicker() {
  const own = library.fileNames.value.map(library.file);
  const builtIn = examples.value.map(({ name }) => ({ kind: "example" as const, name }));
  const options = (models: library.ModelName[]) =>
    models.map((option) => (
      <option key={library.keyOf(option)} value={library.keyOf(option)}>
        {option.name}
      </option>
    ));
  return (
    <select
      class="models"
      aria-label="Model"
      value={library.openedKey.value}
      onChange={({ currentTarget }) => {
        const chosen = [...own, ...builtIn].find(
          (option) => library.keyOf(option) === currentTarget.value,
        );
        if (chosen) library.open(chosen);
      }}
    >
      {own.length > 0 && <optgroup label="Your files">{options(own)}</optgroup>}
      <optgroup label="Examples">{options(builtIn)}</optgroup>
    </select>
  );
}

function TopBar({ view }: { view: View }) {
  return (
    <header class="top">
      <span class="brand">
        <img src="icon.svg" alt="" />
        <span class="label">Malkus</span>
      </span>
      <ModelPicker />
      <nav aria-label="Views">
        {VIEWS.map((name) => (
          <a href={linkTo({ view: name })} aria-current={name === view ? "page" : undefined}>
            {name.charAt(0).toUpperCase() + name.slice(1)}
          </a>
        ))}
      </nav>
      <Button icon="plus" aria-label="New" title="A new model" onClick={library.openNew}>
        <span class="label">New</span>
      </Button>
      <FileButton label="Open a file" onFiles={openFiles} />
      <Button
        icon={isDark.value ? "sun" : "moon"}
        aria-label={isDark.value ? "Light theme" : "Dark theme"}
        onClick={toggleTheme}
      />
    </header>
  );
}

function UndoOffer() {
  if (!offer.value) return null;
  const { text, verb, undo } = offer.value;
  return (
    <div class="notice offer" role="status" aria-label="Last step">
      <span>{text}</span>
      <Button icon="restart" class="small" onClick={undo}>
        {verb}
      </Button>
      <Button icon="close" class="small" aria-label="Dismiss" onClick={dismissOffer} />
    </div>
  );
}

function Notices({ view }: { view: View }) {
  const [ignored, unsaved] = [ignoredSettings.value, library.unsavedNames.value];
  const isLost = connection.value === "lost";
  const forget = () => {
    const changes = Object.fromEntries(ignored.map((key) => [key, undefined]));
    changeUndoably(`Forgot ${ignored.join(", ")}.`, changes);
  };
  return (
    <>
      {isLost && (
        <Notice kind="bad">
          <b>The connection to the server is lost.</b> The page keeps trying, and your edits are
          kept.
        </Notice>
      )}
      <UndoOffer />
      <Failure text={checking.failure.value} />
      {refusal.value && (
        <Notice kind="bad">
          {refusal.value}{" "}
          <button class="link" onClick={() => (refusal.value = undefined)}>
            Dismiss
          </button>
        </Notice>
      )}
      {unsaved.length > 0 && (
        <Notice kind="doubtful">
          This browser has no room to keep <code>{unsaved.join(", ")}</code>. Before you reload,
          save what you need, or remove another file.
        </Notice>
      )}
      {errors.value.length > 0 && view !== "edit" && (
        <Notice kind="bad">
          The model has {counted(errors.value.length, "error")}.
          {model.value && " This is the last version that had none."}{" "}
          <a href={linkTo(settingsToEdit(errors.value[0]))}>Go to the editor</a>
        </Notice>
      )}
      {ignored.length > 0 && (
        <Notice kind="doubtful">
          These settings do not fit the model, and have no effect: <code>{ignored.join(", ")}</code>
          .{" "}
          <button class="link" onClick={forget}>
            Forget them
          </button>
        </Notice>
      )}
    </>
  );
}

function Missing({ model }: { model: library.ModelName }) {
  const { kind, name } = model;
  const step = library.stepThatTook(model);
  if (kind === "example" && examples.value.length === 0) return null;
  return (
    <Empty title={`There is no ${kind} named ${name}`}>
      {step ? (
        <p>
          {wordsOf(step).text}{" "}
          <button class="link" onClick={toggle.bind(null, step)}>
            Bring it back
          </button>
        </p>
      ) : (
        <p>
          {kind === "file" &&
            "A link holds a file's name, but the file stays in its owner's browser. "}
          Choose a model above, or drop one on the page.
        </p>
      )}
    </Empty>
  );
}

function Content({ view }: { view: View }) {
  if (view === "fit") return <FitView />;
  if (library.text.value === undefined) return <Missing model={library.opened.value} />;
  if (view === "edit") return <EditView />;
  if (!plan.value) return null;
  if (view === "diagram") return <DiagramView plan={plan.value} />;
  if (view === "calibrate") return <CalibrateView plan={plan.value} />;
  if (view === "control") return <ControlView plan={plan.value} />;
  return view === "sweep" ? <SweepView plan={plan.value} /> : <RunView />;
}

export function App() {
  const view = VIEWS.find((name) => name === setting("view")) ?? "run";
  return (
    <>
      <TopBar view={view} />
      <main>
        <Notices view={view} />
        <Content view={view} />
      </main>
      <div class="side">
        <div class="about">
          <h1>
            {library.baseName.value}
            {library.isEdited(library.opened.value) && <span class="badge">edited</span>}
          </h1>
          <p>{model.value?.description}</p>
        </div>
        {plan.value && <Sidebar plan={plan.value} />}
      </div>

      {connection.value.endsWith("token") && <TokenPrompt />}
      {isDragging.value && (
        <div class="drop">
          Drop a model to run it, or data to {view === "calibrate" ? "calibrate it" : "fit them"}
        </div>
      )}
    </>
  );
}
