// A fit's equations, its verdict, and the surrogate drawn over the data.

import { useSignal } from "@preact/signals";
import {
  Validation_Verdict as Verdict,
  type Comparison,
  type FitResult,
} from "malkus/v1/identification_pb";
import { counted, rangeOf, union, type Range } from "../common/numbers";
import { Equations } from "../controls/equations";
import { Icon } from "../controls/icon";
import { Legend } from "../controls/notices";
import { addFile, file, open } from "../model/library";
import { Chart, ShowAll, type Frame, type Line } from "../plots/chart";
import { settingsOfDataFit, type Fitted } from "./fitting";

const MOST_PLOTTED = 12;
const LEGEND = { "line thick": "data", "line series-0": "surrogate, run from the first row" };
const LINES: Line[] = [
  { color: (colors) => colors.axis, width: 4, alpha: 0.75 },
  { color: (colors) => colors.series(0), width: 1.5 },
];

function Judgement({ validation, warnings, notes }: FitResult) {
  const verdict = validation?.verdict ? Verdict[validation.verdict].toLowerCase() : "unknown";
  return (
    <section class="card verdict" aria-label="Verdict">
      <header>
        <h2>Verdict</h2>
        <strong class={`badge ${verdict}`}>{verdict}</strong>
      </header>
      <ul>
        {validation?.reasons.map((reason) => (
          <li>{reason}</li>
        ))}
        {warnings
          .filter((warning) => !validation?.reasons.includes(warning))
          .map((warning) => (
            <li class="warning">{warning}</li>
          ))}
        {notes.map((note) => (
          <li class="muted">{note}</li>
        ))}
      </ul>
    </section>
  );
}

function frameOf({ t, data, surrogate }: Comparison, state: number): Frame {
  const [measured, simulated] = [data[state]?.values ?? [], surrogate[state]?.values ?? []];
  // A surrogate that runs away leaves the plot, and does not flatten the data.
  const [low, high] = rangeOf(measured);
  const [least, most] = rangeOf(simulated);
  const near = [
    Math.max(least, low - (high - low) / 2),
    Math.min(most, high + (high - low) / 2),
  ] as const;
  return { xRange: rangeOf(t), yRange: union([[low, high], near]), x: t, y: [measured, simulated] };
}

function Overlay({ comparison }: { comparison: Comparison }) {
  // Unmeasured states have no data to be compared with.
  const states = comparison.data.map((column) => column.name);
  const plotted = states.slice(0, MOST_PLOTTED);
  const zoom = useSignal<Range | undefined>(undefined);
  return (
    <section class="card time-series overlay" aria-label="Surrogate over the data">
      <header>
        <h2>Surrogate over the data</h2>
        <Legend items={LEGEND} />
      </header>
      <div class="panels stacked">
        {plotted.map((state, i) => (
          <figure class="panel">
            <figcaption>
              <code>{state}</code>
            </figcaption>
            <Chart
              label={`${state} of the data and of the surrogate`}
              lines={LINES}
              frame={() => frameOf(comparison, i)}
              hideX={i + 1 < plotted.length}
              zoom={zoom}
            />
          </figure>
        ))}
      </div>
      <ShowAll zoom={zoom} />
    </section>
  );
}

export function Result({ subject, name, result }: Fitted) {
  const { equations, validation, rowsUsed, candidateCount, surrogateYaml } = result;
  const openSurrogate = () => {
    const surrogate = file(addFile(`${name}-surrogate.yaml`, surrogateYaml));
    open(surrogate, { view: "run", ...settingsOfDataFit() });
  };
  return (
    <>
      <div class="findings">
        <section class="card fitted" aria-label="Equations">
          <header>
            <h2>Equations</h2>
            <button class="primary" onClick={openSurrogate}>
              Open as a model
              <Icon name="arrow" />
            </button>
          </header>
          <Equations lines={equations.map((equation) => equation.tex)} />
          <small>
            Fitted to {counted(rowsUsed, "row")} of {subject}, among{" "}
            {counted(candidateCount, "candidate term")}.
          </small>
        </section>
        <Judgement {...result} />
      </div>
      {validation?.comparison && <Overlay comparison={validation.comparison} />}
    </>
  );
}
