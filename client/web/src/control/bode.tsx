// The Bode plot, and the margins of a loop.

import { useSignal } from "@preact/signals";
import type { BodeResponse } from "malkus/v1/control_pb";
import { useMemo } from "preact/hooks";
import { formatNumber, rangeOf, union, type Range } from "../common/numbers";
import { palette } from "../common/theme";
import { Chart, NO_LINES, type Frame } from "../plots/chart";
import { Pen } from "../plots/pen";

/** Past the crossovers, a delay's phase falls so far that the rest would look flat. */
const MOST_DEGREES = 900;
/** A gain of 1e-14, which terms of about 1 leave when they cancel. */
const ROUNDING_DECIBELS = -280;
const DEGREE_STEPS = [0.01, 0.1, 1, 5, 15, 45, 90, 180, 360, 720];
const DECIBEL_STEPS = [0.01, 0.1, 1, 2, 5, 10, 20, 40, 100, 200, 500, 1000];

/** One of the two curves, against the logarithm of the frequency. */
interface Trace {
  x: number[];
  y: number[];
  yRange: Range;
  /** Where the curve must not be at the other's crossover: 0 dB, or −180° give or take whole turns. */
  critical: number | undefined;
  /** The margin's frequency, and the curve's value there. */
  margin: [x: number, y: number] | undefined;
}

function nearest(values: number[], wanted: number): number {
  const distances = values.map((value) => Math.abs(value - wanted));
  return distances.indexOf(rangeOf(distances)[0]);
}

function tracesOf(bode: BodeResponse, isLoop: boolean): [magnitude: Trace, phase: Trace] {
  // A logarithmic axis has no place for a zero, or for an undamped pole.
  const hasLogarithm = (value = 0) => value > 0 && value < Infinity;
  const rows = bode.omega.flatMap((omega, i) =>
    hasLogarithm(omega) && hasLogarithm(bode.magnitude[i]) ? [i] : [],
  );
  const x = rows.map((i) => Math.log10(bode.omega[i] ?? NaN));
  const decibels = rows.map((i) => 20 * Math.log10(bode.magnitude[i] ?? NaN));
  const degrees = rows.map((i) => bode.phase[i] ?? NaN);
  const placeOf = (omega = 0) => (hasLogarithm(omega) ? Math.log10(omega) : undefined);
  const [gainAt, phaseAt] = [placeOf(bode.gainMarginOmega), placeOf(bode.phaseMarginOmega)];
  const [gainMargin = 0, phaseMargin = 0] = [bode.gainMarginDb, bode.phaseMarginDegrees];
  const crossover = phaseAt ?? gainAt;
  const near = crossover === undefined ? -180 : (degrees[nearest(x, crossover)] ?? 0) - phaseMargin;
  const critical = 360 * Math.round((near + 180) / 360) - 180;
  const [low, high] = rangeOf(degrees);
  const floor = Math.max(low, Math.min(high - MOST_DEGREES, isLoop ? critical - 180 : Infinity));
  const including = (range: Range, value: number) =>
    isLoop ? union([range, [value, value]]) : range;
  return [
    {
      x,
      y: decibels,
      yRange: including(rangeOf(decibels), 0),
      critical: isLoop ? 0 : undefined,
      margin: gainAt === undefined ? undefined : [gainAt, -gainMargin],
    },
    {
      x,
      y: degrees,
      yRange: including([floor, high], critical),
      critical: isLoop ? critical : undefined,
      margin: phaseAt === undefined ? undefined : [phaseAt, critical + phaseMargin],
    },
  ];
}

function frameOf({ x, y, yRange, critical, margin }: Trace, other: Trace, pointed?: number): Frame {
  const colors = palette.value;
  const xRange = rangeOf(x);
  const guide = { color: colors.axis, width: 1, isDashed: true };
  // Rounding in a flat curve must not look like a resonance.
  const [middle, half] = [(yRange[0] + yRange[1]) / 2, Math.max((yRange[1] - yRange[0]) / 2, 0.5)];
  return {
    xRange,
    yRange: [middle - half, middle + half],
    marker: pointed,
    draw(context, scales) {
      const pen = new Pen(context, scales);
      if (critical !== undefined) pen.line(xRange, [critical, critical], guide);
      if (other.margin)
        pen.line([other.margin[0], other.margin[0]], [middle - 2 * half, middle + 2 * half], guide);
      pen.line(x, y, { color: colors.series(0), width: 2 });
      if (!margin || critical === undefined) return;
      pen.line([margin[0], margin[0]], [margin[1], critical], {
        color: colors.series(1),
        width: 3,
      });
      pen.dots([margin[0]], [margin[1]], colors.series(1), 3.5);
    },
  };
}

export function BodePlot({ bode, title, isLoop }: BodeProps & { title: string; isLoop: boolean }) {
  const pointed = useSignal<number | undefined>(undefined);
  const [magnitude, phase] = useMemo(() => tracesOf(bode, isLoop), [bode, isLoop]);
  const row = pointed.value === undefined ? -1 : nearest(magnitude.x, pointed.value);
  const x = magnitude.x[row];
  const panel = (name: string, unit: string, trace: Trace, other: Trace, ySteps: number[]) => (
    <figure class="panel">
      <figcaption>
        <span>{name}</span>
        <span class="muted">[{unit}]</span>
        <span class="reading">
          {x !== undefined &&
            `${formatNumber(trace.y[row] ?? NaN)} at ω = ${formatNumber(10 ** x)}`}
        </span>
      </figcaption>
      <Chart
        label={`${name} against frequency`}
        lines={NO_LINES}
        frame={() => frameOf(trace, other, x)}
        hideX={trace === magnitude}
        onPoint={(at) => (pointed.value = at)}
        inDecades
        ySteps={ySteps}
      />
    </figure>
  );
  return (
    <section class="card time-series bode" aria-label="Bode plot">
      <header>
        <h2>{title}</h2>
      </header>
      {rangeOf(magnitude.y)[1] < ROUNDING_DECIBELS && (
        <p class="muted">The response is so small that it may be nothing but rounding.</p>
      )}
      <div class="panels stacked">
        {panel("Magnitude", "dB", magnitude, phase, DECIBEL_STEPS)}
        {panel("Phase", "degrees", phase, magnitude, DEGREE_STEPS)}
      </div>
      <small>ω, in radians per unit of time</small>
    </section>
  );
}

interface BodeProps {
  bode: BodeResponse;
}

export function Margins({ bode }: BodeProps) {
  const stable = bode.linearization?.stable;
  const margin = (name: string, unit: string, value?: number, omega = Infinity) => (
    <div>
      <dt>{name}</dt>
      <dd>
        <b>{value === undefined ? "none" : formatNumber(value) + unit}</b>{" "}
        <small>
          {value === undefined
            ? "no crossover"
            : `at ω = ${omega < Infinity ? formatNumber(omega) : "∞"}`}
        </small>
      </dd>
    </div>
  );
  return (
    <section class="card margins" aria-label="Margins">
      <header>
        <h2>Margins</h2>
        <span class={stable ? "badge good" : "badge bad"}>
          closed loop {stable ? "stable" : "not stable"}
        </span>
      </header>
      <dl>
        {margin("Gain margin", " dB", bode.gainMarginDb, bode.gainMarginOmega)}
        {margin("Phase margin", "°", bode.phaseMarginDegrees, bode.phaseMarginOmega)}
      </dl>
    </section>
  );
}
