// A sweep of one input, with its bifurcation diagram filling in.

import { clamp, counted, parseNumber, roundUp, tidy } from "../common/numbers";
import { change, setting } from "../common/settings";
import { palette } from "../common/theme";
import { Field, SettingField, SettingSelect } from "../controls/fields";
import { Empty, Legend, Notice, Status } from "../controls/notices";
import { TaskForm } from "../controls/task_form";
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
const LEGEND = {
  "series-0": "peaks",
  "series-2": "last value, of a run without peaks",
  "line highlight": "current value; click to set it",
};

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
          <Legend items={LEGEND} />
        </header>
        <Chart
          label={`Peaks of ${column} against ${varied}`}
          lines={NO_LINES}
          frame={() => frameOf(diagram, plan)}
          onPick={pick}
        />
      </section>
      <footer>
        <Status label="Sweep" state={isComplete ? "finished" : ""}>
          {isComplete ? "Finished · " : sweeping.busy.value ? "Running · " : "Stopped · "}
          {isComplete || `${runs.length.toLocaleString("en")} of `}
          {counted(runCount, "run")}
        </Status>
      </footer>
    </>
  );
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
  return (
    <>
      <TaskForm label="Sweep" task={sweeping} verb="Sweep" start={() => sweep(plan)}>
        <Field label="Vary">
          <SettingSelect
            name="sweep.vary"
            label="Vary"
            value={choices.varied}
            options={choices.inputs.map((port) => port.path)}
            changes={() => ({ "sweep.from": undefined, "sweep.to": undefined })}
          />
        </Field>
        <SettingField label="From" name="sweep.from" usual={String(choices.first)} isNumber />
        <SettingField label="To" name="sweep.to" usual={String(choices.last)} isNumber />
        <SettingField label="Runs" name="sweep.runs" usual={String(USUAL_RUNS)} isNumber />
        <Field label="Peaks of">
          <SettingSelect
            name="sweep.column"
            label="Peaks of"
            value={choices.column}
            options={choices.columns}
          />
        </Field>
        <SettingField
          label="After time"
          name="sweep.after"
          usual={String(choices.after)}
          isNumber
        />
      </TaskForm>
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
