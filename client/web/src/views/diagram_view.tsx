// The components and wires, one level at a time.

import { useMemo } from "preact/hooks";
import { simulation } from "../api/server";
import { linkTo, setting } from "../common/settings";
import { Equations } from "../controls/equations";
import { MOST_OPTIONS } from "../controls/fields";
import { useFollowing } from "../controls/job_form";
import { Empty, Failure, Legend } from "../controls/notices";
import { Drawing } from "../diagram/drawing";
import { layOut, type Layout } from "../diagram/layout";
import { levelOf, type Level } from "../diagram/level";
import { Job, type Call } from "../jobs/job";
import { CheckedModel } from "../model/checked_model";
import { baseName, openedKey } from "../model/library";
import { isOvertaken } from "../run/current";
import { plan, type Plan } from "../run/plan";
import { Overtaken } from "./run_view";

/** A larger level is a tangle, and slow to lay out. */
const MOST_PARTS = 600;
/** Characters of TeX. More would hold up the page. */
const MOST_TEX = 50_000;

function legendOf({ ports, blocks }: Level): Record<string, string> {
  const isSampled = ports.some((port) => port.sampled) || blocks.some((block) => block.period);
  return {
    input: "input",
    output: "output",
    variable: "variable",
    ...(ports.some((port) => port.unknown) && { unknown: "unknown" }),
    ...(isSampled && { sampled: "sampled" }),
    line: "value",
    "line variable": "joined variables",
  };
}

function pathShown(model: CheckedModel | undefined): string {
  const wanted = setting("inside") ?? "";
  return model?.components.has(wanted) ? wanted : "";
}

const layingOut = new Job({
  request() {
    const { model, options } = plan.value ?? {};
    return model && { model, set: options?.overrides?.set ?? [], path: pathShown(model) };
  },
  async perform({ model, set, path }, { signal, show }: Call<Layout>) {
    const request = { model: model.source, overrides: { set } };
    const response = set.length > 0 ? await simulation.checkModel(request, { signal }) : undefined;
    // If the values that are set are faulty, the run says so.
    const isValid = response && response.components.length > 0;
    const level = levelOf(
      isValid ? new CheckedModel(model.key, model.source, response) : model,
      path,
    );
    if (level) show(await layOut(level, signal));
  },
  subject: () => `${openedKey.value} ${pathShown(plan.value?.model)}`,
});

function LevelDrawing() {
  useFollowing(layingOut);
  const layout = layingOut.shown.value?.result;
  return (
    <>
      <Failure text={layingOut.failure.value} />
      <div class={layingOut.isOutdated.value ? "drawing stale" : "drawing"}>
        {layout && <Drawing {...layout} />}
      </div>
    </>
  );
}

function BlockList({ blocks }: Level) {
  return (
    <>
      <p class="muted">This level has too many parts and wires to draw.</p>
      <div class="chips">
        {blocks.slice(0, MOST_OPTIONS).map(({ name, path }) => (
          <a class="chip" href={linkTo({ inside: path })}>
            <code>{name}</code>
          </a>
        ))}
      </div>
    </>
  );
}

/** What the component itself says, and what its parent feeds it. */
function Definitions({ tex }: { tex: string[] }) {
  let room = MOST_TEX;
  const lines = tex
    .filter(({ length }) => length < room && (room -= length))
    .slice(0, MOST_OPTIONS);
  return tex.length === 0 ? null : (
    <section class="card" aria-label="Equations">
      <h2>Equations</h2>
      <Equations lines={lines} />
      {tex.length > lines.length && <small>and {tex.length - lines.length} more</small>}
    </section>
  );
}

export function DiagramView({ plan: { model } }: { plan: Plan }) {
  const path = pathShown(model);
  const level = useMemo(() => levelOf(model, path), [model, path]);
  if (!level) return <Empty title="This model is too large for a diagram" />;
  const steps = path === "" ? [] : path.split(".");
  const parts = level.blocks.length + level.ports.length + level.wires.length;
  const { description, diagram, clock } = model.components.get(path) ?? {};
  return (
    <div class={isOvertaken.value ? "outcome stale" : "outcome"}>
      <section class="card diagram" aria-label="Diagram">
        <header>
          <nav class="crumbs" aria-label="Level">
            {[baseName.value, ...steps].map((name, depth) => (
              <a
                href={linkTo({ inside: steps.slice(0, depth).join(".") || undefined })}
                aria-current={depth === steps.length ? "location" : undefined}
              >
                {name}
              </a>
            ))}
          </nav>
          <Legend items={legendOf(level)} />
        </header>
        {path !== "" && description && <p class="muted">{description}</p>}
        {clock && <p class="muted">Sampled every {clock.period}</p>}
        {parts > MOST_PARTS ? <BlockList {...level} /> : <LevelDrawing />}
      </section>
      <Definitions tex={diagram?.tex ?? []} />
      {isOvertaken.value && (
        <footer>
          <Overtaken label="Diagram" />
        </footer>
      )}
    </div>
  );
}
