// The model drawn over the measurements, or the differences between them.

import { useSignal } from "@preact/signals";
import type { Curve } from "malkus/v1/calibration_pb";
import { clamp, counted, padded, rangeOf, union, type Range } from "../common/numbers";
import { setting } from "../common/settings";
import { palette } from "../common/theme";
import { SettingSelect } from "../controls/fields";
import { Legend } from "../controls/notices";
import { Chart, NO_LINES, ShowAll, type Frame } from "../plots/chart";
import { Pen, within, type Stroke } from "../plots/pen";

const MOST_PLOTTED = 12;
const PLOTS = ["curves", "residuals"];

interface Props {
  /** At the sidebar's values. */
  guessed: Curve[];
  /** At the best values that a search has found. */
  found: Curve[];
  /** Of a long record, the curves hold only some. */
  measurementCount: number;
}

interface PanelProps {
  shown: Curve;
  guess: Curve | undefined;
  hasDataset: boolean;
  isThinned: boolean;
}

/** A search that is under way sends the model at the measurements' times only. */
function courseOf({ t, fitted, curveT, curve }: Curve): [number[], number[]] {
  return curve.length > 0 ? [curveT, curve] : [t, fitted];
}

/** The more dots there are, the smaller. */
function radiusFor(count: number): number {
  return clamp(22 / Math.sqrt(count), 1, 3);
}

function curvesFrame({ shown, guess, isThinned }: PanelProps, xRange: Range): Frame {
  const colors = palette.value;
  const measured = within(xRange, shown.t, shown.measured);
  const [low, high] = rangeOf(measured);
  // A model that runs away leaves the plot, and does not flatten the data.
  const room = (high - low || Infinity) * (shown === guess ? 2 : 0.5);
  const [least, most] = rangeOf(within(xRange, ...courseOf(shown)));
  return {
    xRange,
    yRange: union([
      [low, high],
      measured.length > 1
        ? [Math.max(least, low - room), Math.min(most, high + room)]
        : [least, most],
    ]),
    draw(context, scales) {
      const pen = new Pen(context, scales);
      // A line through some of the rows would have waves that the model does not.
      const trace = (curve: Curve, stroke: Stroke) => {
        if (isThinned) pen.dots(curve.t, curve.fitted, stroke.color, 1);
        else pen.line(...courseOf(curve), stroke);
      };
      if (guess) trace(guess, { color: colors.highlight, isDashed: true });
      if (shown !== guess && shown.low.length > 0 && !isThinned)
        pen.band(shown.curveT, shown.low, shown.high, colors.series(0), 0.22);
      pen.dots(shown.t, shown.measured, colors.muted, radiusFor(measured.length), 0.8);
      if (shown !== guess) trace(shown, { color: colors.series(0), width: 2 });
    },
  };
}

function residualsFrame({ t, measured, fitted }: Curve, isGuess: boolean, xRange: Range): Frame {
  const colors = palette.value;
  const residuals = measured.map((value, i) => value - (fitted[i] ?? NaN));
  const [, most] = rangeOf(within(xRange, t, residuals).map(Math.abs));
  return {
    xRange,
    yRange: [-most, most],
    draw(context, scales) {
      const pen = new Pen(context, scales);
      pen.line(xRange, [0, 0], { color: colors.axis, width: 1 });
      pen.dots(t, residuals, isGuess ? colors.highlight : colors.series(0), radiusFor(t.length));
    },
  };
}

function Panel(props: PanelProps) {
  const { shown, guess, hasDataset } = props;
  const zoom = useSignal<Range | undefined>(undefined);
  const isResiduals = setting("calibrate.plot") === "residuals";
  const frame = () => {
    // The room is for the first dot and the last.
    const xRange = padded(union([rangeOf(shown.t), rangeOf(shown.curveT)]), 0.012);
    const inside = isResiduals
      ? residualsFrame(shown, shown === guess, zoom.value ?? xRange)
      : curvesFrame(props, zoom.value ?? xRange);
    return { ...inside, xRange };
  };
  const what = isResiduals ? "measured less the model" : "measured and of the model";
  return (
    <figure class="panel">
      <figcaption>
        <code>{shown.column}</code>
        {hasDataset && <span class="muted">{shown.dataset}</span>}
      </figcaption>
      <Chart label={`${shown.column}, ${what}`} lines={NO_LINES} frame={frame} zoom={zoom} />
      <ShowAll zoom={zoom} />
    </figure>
  );
}

export function Curves({ guessed, found, measurementCount }: Props) {
  const curves = found.length > 0 ? found : guessed;
  const dotCount = curves.reduce((sum, { t }) => sum + t.length, 0);
  const isThinned = dotCount < measurementCount;
  const datasets = [...new Set(curves.map(({ dataset }) => dataset))];
  const plot = PLOTS.find((each) => each === setting("calibrate.plot")) ?? "curves";
  const legend = {
    measured: "measured",
    ...(guessed.length > 0 && { "line dashed highlight": "guess" }),
    ...(found.length > 0 && { "line series-0": "fit" }),
    ...(!isThinned &&
      found.some(({ low }) => low.length > 0) && { "band series-0": "its 95 % band" }),
  };
  return (
    <section class="card time-series curves" aria-label="Model over the measurements">
      <header>
        <SettingSelect
          class="quiet"
          name="calibrate.plot"
          label="Plot"
          value={plot}
          options={PLOTS}
        />
        {plot === "curves" && <Legend items={legend} />}
      </header>
      <div class="panels">
        {curves.slice(0, MOST_PLOTTED).map((shown) => (
          <Panel
            key={`${shown.dataset}/${shown.column}`}
            shown={shown}
            guess={guessed.find(
              (each) => each.dataset === shown.dataset && each.column === shown.column,
            )}
            hasDataset={datasets.length > 1}
            isThinned={isThinned}
          />
        ))}
      </div>
      {isThinned && (
        <p class="muted">
          The plots have {dotCount.toLocaleString("en")} of the{" "}
          {counted(measurementCount, "measurement")}, so they may hide quick changes. The estimates
          use them all.
        </p>
      )}
      {curves.length > MOST_PLOTTED && (
        <p class="muted">{curves.length - MOST_PLOTTED} more curves are not plotted.</p>
      )}
    </section>
  );
}
