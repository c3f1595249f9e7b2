// The components and wires, one level at a time.

import { useSignal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import { simulation } from "../api/server";
import { Task } from "../api/task";
import { linkTo, setting } from "../common/settings";
import { Equations } from "../controls/equations";
import { MOST_OPTIONS } from "../controls/fields";
import { Empty, Failure, Legend } from "../controls/notices";
import { Drawing } from "../diagram/drawing";
import { layOut, type Layout } from "../diagram/layout";
import { levelOf, type Level } from "../diagram/level";
import { CheckedModel } from "../model/checked_model";
import { baseName } from "../model/library";
import type { Plan } from "../run/plan";

/** A larger level is a tangle, and slow to lay out. */
const MOST_PARTS = 600;
/** Characters of TeX. More would hold up the page. */
const MOST_TEX = 50_000;
const SLIDER_PAUSE_MS = 200;

const layingOut = new Task();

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

/** The model with the values that are set for the run. If those are faulty, the run says so. */
async function withOverrides({ model, options }: Plan, signal: AbortSignal): Promise<CheckedModel> {
  if (!options.overrides?.set.length) return model;
  const request = { model: model.source, overrides: { set: options.overrides.set } };
  const response = await simulation.checkModel(request, { signal });
  return response.components.length > 0
    ? new CheckedModel(model.key, model.source, response)
    : model;
}

function LevelDrawing({ plan, path }: { plan: Plan; path: string }) {
  const layout = useSignal<Layout | undefined>(undefined);
  useEffect(() => {
    const work = async (signal: AbortSignal) => {
      const level = levelOf(await withOverrides(plan, signal), path);
      layout.value = level && (await layOut(level, signal));
    };
    const timer = setTimeout(() => void layingOut.start(work), layout.peek() ? SLIDER_PAUSE_MS : 0);
    return () => {
      clearTimeout(timer);
      layingOut.reset();
    };
  }, [plan]);
  return (
    <>
      <Failure text={layingOut.failure.value} />
      <div class="drawing">{layout.value && <Drawing {...layout.value} />}</div>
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

export function DiagramView({ plan }: { plan: Plan }) {
  const { model } = plan;
  const wanted = setting("inside") ?? "";
  const path = model.components.has(wanted) ? wanted : "";
  const level = useMemo(() => levelOf(model, path), [model, path]);
  if (!level) return <Empty title="This model is too large for a diagram" />;
  const steps = path === "" ? [] : path.split(".");
  const parts = level.blocks.length + level.ports.length + level.wires.length;
  const { description, diagram, clock } = model.components.get(path) ?? {};
  return (
    <>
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
        {parts > MOST_PARTS ? (
          <BlockList {...level} />
        ) : (
          <LevelDrawing key={`${model.key} ${path}`} plan={plan} path={path} />
        )}
      </section>
      <Definitions tex={diagram?.tex ?? []} />
    </>
  );
}
