// A sweep of one input, with its bifurcation diagram filling in.

import { clamp, counted, parseNumber, roundUp, tidy } from "../common/numbers";
import { change, setting } from "../common/settings";
import { palette } from "../common/theme";
import { Field, MOST_OPTIONS, SettingText } from "../controls/fields";
import { Empty, Failure, Notice, Progress, TaskButton } from "../controls/notices";
import { Chart, type Frame, type Line } from "../plots/chart";
import type { Plan } from "../run/plan";
import {
  bifurcation,
  sweep,
  sweepChoices,
  sweeping,
  USUAL_RUNS,
  type Bifurcation,
} from "../sweep/sweeping";

const NO_LINES: Line[] = [];

function frameOf({ runs, runCount, range, heightRange, varied }: Bifurcation, plan: Plan): Frame {
  const colors = palette.value;
  return {
    xRange: range,
    yRange: heightRange,
    marker: parseNumber(setting(`set.${varied}`)) ?? plan.model.ports.get(varied)?.number,
    draw(context, { x, y }) {
      const pixel = devicePixelRatio;
      const width = clamp((x(range[1]) - x(range[0])) / runCount, pixel, 2.5 * pixel);
      for (const { value, heights, isSettled } of runs) {
        const left = x(value) - width / 2;
        context.globalAlpha = clamp(3 / Math.sqrt(heights.length), 0.3, 1);
        context.fillStyle = heights.length === 0 ? colors.bad : colors.series(isSettled ? 2 : 0);
        if (heights.length === 0) context.fillRect(left, 0, width, 18 * pixel);
        for (const height of heights)
          context.fillRect(left, y(height) - 0.75 * pixel, width, 1.5 * pixel);
      }
    },
  };
}

function Diagram({ diagram, plan }: { diagram: Bifurcation; plan: Plan }) {
  const { varied, column, range, runs, runCount, failures, isComplete } = diagram;
  const pick = (value: number) => {
    const step = roundUp((range[1] - range[0]) / 2000);
    if (step > 0) change({ [`set.${varied}`]: String(tidy(Math.round(value / step) * step)) });
  };
  return (
    <>
      {failures.length > 0 && (
        <Notice kind="doubtful">
          {counted(failures.length, "run")} failed, marked in red along the top. The run with{" "}
          {failures[0]}
        </Notice>
      )}
      <section class="card bifurcation" aria-label="Bifurcation diagram">
        <header>
          <h2>
            <code>{column}</code> against <code>{varied}</code>
          </h2>
          <ul class="legend">
            <li>
              <i class="swatch series-0" />
              peaks
            </li>
            <li>
              <i class="swatch series-2" />
              last value, of a run without peaks
            </li>
            <li>
              <i class="swatch line highlight" />
              current value; click to set it
            </li>
          </ul>
        </header>
        <Chart
          label={`Peaks of ${column} against ${varied}`}
          lines={NO_LINES}
          frame={() => frameOf(diagram, plan)}
          onPick={pick}
        />
      </section>
      <footer>
        <p class={`status ${isComplete ? "finished" : ""}`} role="status" aria-label="Sweep">
          <i class="swatch" />
          {isComplete ? "Finished · " : sweeping.busy.value ? "Running · " : "Stopped · "}
          {isComplete || `${runs.length.toLocaleString("en")} of `}
          {counted(runCount, "run")}
        </p>
      </footer>
    </>
  );
}

function Choice({ label, value, paths, onChoose }: ChoiceProps) {
  return (
    <Field label={label}>
      <select
        value={value}
        onChange={(event) => {
          onChoose(event.currentTarget.value);
        }}
      >
        {paths.slice(0, MOST_OPTIONS).map((path) => (
          <option>{path}</option>
        ))}
      </select>
    </Field>
  );
}

interface ChoiceProps {
  label: string;
  value: string;
  paths: string[];
  onChoose: (path: string) => void;
}

export function SweepView({ plan }: { plan: Plan }) {
  const choices = sweepChoices(plan);
  if (!choices) {
    return (
      <Empty title="Nothing to sweep">
        <p>A sweep needs an input or a parameter whose value is a number.</p>
      </Empty>
    );
  }
  const diagram = bifurcation.value?.modelKey === plan.model.key ? bifurcation.value : undefined;
  const submit = (event: Event) => {
    event.preventDefault();
    void sweep(plan);
  };
  return (
    <>
      <form class="card options" aria-label="Sweep" onSubmit={submit}>
        <div class="row">
          <Choice
            label="Vary"
            value={choices.varied}
            paths={choices.inputs.map((port) => port.path)}
            onChoose={(path) => {
              change({ "sweep.vary": path, "sweep.from": undefined, "sweep.to": undefined });
            }}
          />
          <Field label="From">
            <SettingText name="sweep.from" usual={String(choices.first)} isNumber />
          </Field>
          <Field label="To">
            <SettingText name="sweep.to" usual={String(choices.last)} isNumber />
          </Field>
          <Field label="Runs">
            <SettingText name="sweep.runs" usual={String(USUAL_RUNS)} isNumber />
          </Field>
          <Choice
            label="Peaks of"
            value={choices.column}
            paths={choices.columns}
            onChoose={(path) => {
              change({ "sweep.column": path });
            }}
          />
          <Field label="After time">
            <SettingText name="sweep.after" usual={String(choices.after)} isNumber />
          </Field>
        </div>
        <div class="actions">
          <TaskButton task={sweeping} label="Sweep" disabled={false} />
          <Progress task={sweeping} />
        </div>
      </form>
      <Failure text={sweeping.failure.value} />
      {diagram ? (
        <Diagram diagram={diagram} plan={plan} />
      ) : (
        <Empty title="See where order turns into chaos">
          <p>
            A sweep runs the model for many values of one input, and plots the peaks that each run
            reaches once it has settled. A cycle gives a few points, and chaos a band.
          </p>
        </Empty>
      )}
    </>
  );
}
