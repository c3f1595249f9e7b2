// The components and wires, one level at a time.

import { useSignal } from "@preact/signals";

import type { Component } from "malkus/v1/model_pb";
import { useEffect, useMemo } from "preact/hooks";
import { simulation } from "../api/server";
import { Task } from "../api/task";
import { linkTo, setting } from "../common/settings";
import { MOST_OPTIONS } from "../controls/fields";
import { Empty, Failure } from "../controls/notices";
import { Drawing } from "../diagram/drawing";
import { layOut, type Layout } from "../diagram/layout";
import { CheckedModel } from "../model/checked_model";
import { baseName } from "../model/library";
import { textOfDefinition, wiringOf, type Wiring } from "../model/wiring";
import type { Plan } from "../run/plan";

/** A larger level is a tangle, and slow to lay out. */
const MOST_PARTS = 600;

const SLIDER_PAUSE_MS = 200;

const layingOut = new Task();

/** The model with the values that are set for the run. If those are faulty, the run says so. */
async function withOverrides({ model, options }: Plan, signal: AbortSignal): Promise<CheckedModel> {
  if (!options.overrides?.set.length) return model;
  const request = { model: model.source, overrides: { set: options.overrides.set } };
  const response = await simulation.checkModel(request, { signal });
  return response.model ? new CheckedModel(model.key, model.source, response) : model;
}

function Level({ plan, path }: { plan: Plan; path: string }) {
  const layout = useSignal<Layout | undefined>(undefined);
  useEffect(() => {
    const work = async (signal: AbortSignal) => {
      const wiring = wiringOf(await withOverrides(plan, signal), path);
      layout.value = wiring && (await layOut(wiring, signal));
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

function BlockList({ wiring: { blocks } }: { wiring: Wiring }) {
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
function Definitions({ child, body }: { child: Component; body: Component }) {
  const lines = [
    ...body.odes.map((ode) => [`d ${ode.name} / dt`, `= ${textOfDefinition(ode)}`]),
    ...body.outputs
      .filter((definition) => textOfDefinition(definition) !== "")
      .map((definition) => [definition.name, `= ${textOfDefinition(definition)}`]),
    ...child.with.map((fed) => [`with ${fed.name}`, `= ${textOfDefinition(fed)}`]),
    ...body.events.map(({ trigger, set, stop }) => {
      const effects = set.map((target) => `${target.name} ← ${textOfDefinition(target)}`);
      return [
        trigger.case ?? "",
        `${trigger.value ?? ""}: ${[...effects, ...(stop ? ["stop"] : [])].join(", ")}`,
      ];
    }),
  ];
  return lines.length === 0 ? null : (
    <section class="card" aria-label="Equations">
      <h2>Equations</h2>
      <dl class="definitions">
        {lines.slice(0, MOST_OPTIONS).map(([name, text]) => (
          <>
            <dt>{name}</dt>
            <dd>{text}</dd>
          </>
        ))}
      </dl>
      {lines.length > MOST_OPTIONS && <small>and {lines.length - MOST_OPTIONS} more</small>}
    </section>
  );
}

export function DiagramView({ plan }: { plan: Plan }) {
  const { model } = plan;
  const wanted = setting("inside") ?? "";
  const path = model.written(wanted) ? wanted : "";
  const written = model.written(path);
  const wiring = useMemo(() => wiringOf(model, path), [model, path]);
  if (!wiring || !written) return <Empty title="This model is too large for a diagram" />;
  const steps = path === "" ? [] : path.split(".");
  const parts = wiring.blocks.length + wiring.ports.length + wiring.wires.length;
  const { description } = model.summary.components.find((part) => part.path === path) ?? {};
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
          <ul class="legend">
            {["input", "output", "variable"].map((kind) => (
              <li>
                <i class={`swatch ${kind}`} />
                {kind}
              </li>
            ))}
            <li>
              <i class="swatch line" />
              value
            </li>
            <li>
              <i class="swatch line variable" />
              joined variables
            </li>
          </ul>
        </header>
        {path !== "" && description && <p class="muted">{description}</p>}
        {parts > MOST_PARTS ? (
          <BlockList wiring={wiring} />
        ) : (
          <Level key={`${model.key} ${path}`} plan={plan} path={path} />
        )}
      </section>
      <Definitions {...written} />
    </>
  );
}
