// A sweep of one input, drawn as a bifurcation diagram or as bands.

import { useSignal } from "@preact/signals";
import { clamp, counted, parseNumber, roundUp, tidy, type Range } from "../common/numbers";
import { change, setting } from "../common/settings";
import { palette } from "../common/theme";
import { Choice } from "../controls/choice";
import { Field, SettingField, SettingSelect } from "../controls/fields";
import { JobForm, JobStatus, Outcome } from "../controls/job_form";
import { Empty, Legend, Notice } from "../controls/notices";
import { Chart, NO_LINES, ShowAll, type Frame } from "../plots/chart";
import { usualNumber, type Plan } from "../run/plan";
import { bandChoices, banding, SPREADS, type BandChoices } from "../sweep/banding";
import { BandsOutcome, NormalFields } from "../sweep/bands";
import {
  sweepChoices,
  sweeping,
  USUAL_RUNS,
  type Bifurcation,
  type SweepChoices,
} from "../sweep/sweeping";

const PLOTS = ["peaks", "bands"];
const OF_THE_VARIED = ["from", "to", "mean", "deviation"].map((name) => `sweep.${name}`);
const LEGEND = {
  "series-0": "peaks",
  "series-2": "last value, of a run without peaks",
  "line highlight": "current value; click to set it",
};

function frameOf({ runs, runCount, range, heightRange, varied }: Bifurcation, plan: Plan): Frame {
  const colors = palette.value;
  const [chosen, port] = [setting(`set.${varied}`), plan.model.ports.get(varied)];
  return {
    xRange: range,
    yRange: heightRange,
    marker: chosen === undefined ? port && usualNumber(port) : parseNumber(chosen),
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
  const { varied, column, range, runs, runCount, failures } = diagram;
  const zoom = useSignal<Range | undefined>(undefined);
  const pick = (value: number) => {
    const [low, high] = zoom.value ?? range;
    const step = roundUp((high - low) / 2000);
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
          zoom={zoom}
        />
        <ShowAll zoom={zoom} />
      </section>
      <footer>
        <JobStatus label="Sweep" job={sweeping}>
          {runs.length < runCount && `${runs.length.toLocaleString("en")} of `}
          {counted(runCount, "run")}
        </JobStatus>
      </footer>
    </>
  );
}

function Introduction() {
  return (
    <Empty title="See where order turns into chaos">
      <p>
        A sweep runs the model for many values of one input, and plots the peaks that each run
        reaches once it has settled. A cycle gives a few points, and chaos a band.
      </p>
    </Empty>
  );
}

/** Without `bands`, those for peaks. */
function Fields({ choices, bands }: { choices: SweepChoices; bands?: BandChoices }) {
  return (
    <>
      <Choice label="Plot" name="sweep.plot" options={PLOTS} />
      <Field label="Vary">
        <SettingSelect
          name="sweep.vary"
          label="Vary"
          value={choices.varied}
          options={choices.inputs.map((port) => port.path)}
          changes={() => Object.fromEntries(OF_THE_VARIED.map((key) => [key, undefined]))}
        />
      </Field>
      {bands && <Choice label="Values" name="sweep.spread" options={SPREADS} />}
      {bands?.isNormal ? (
        <NormalFields {...bands} />
      ) : (
        <>
          <SettingField label="From" name="sweep.from" usual={String(choices.first)} isNumber />
          <SettingField label="To" name="sweep.to" usual={String(choices.last)} isNumber />
        </>
      )}
      <SettingField label="Runs" name="sweep.runs" usual={String(USUAL_RUNS)} isNumber />
      <Choice
        label={bands ? "Bands of" : "Peaks of"}
        name="sweep.column"
        value={choices.column}
        options={choices.columns}
      />
      {bands ? (
        <SettingField label="Until time" name="sweep.until" usual={String(bands.until)} isNumber />
      ) : (
        <SettingField
          label="After time"
          name="sweep.after"
          usual={String(choices.after)}
          isNumber
        />
      )}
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
  return setting("sweep.plot") === "bands" ? (
    <>
      <JobForm label="Sweep" job={banding} verb="Sweep">
        <Fields choices={choices} bands={bandChoices(plan, choices.varied)} />
      </JobForm>
      <BandsOutcome />
    </>
  ) : (
    <>
      <JobForm label="Sweep" job={sweeping} verb="Sweep">
        <Fields choices={choices} />
      </JobForm>
      <Outcome job={sweeping} empty={<Introduction />}>
        {({ result }) => <Diagram diagram={result} plan={plan} />}
      </Outcome>
    </>
  );
}
