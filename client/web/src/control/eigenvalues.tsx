// The eigenvalues at an equilibrium, in the complex plane and as a table.

import type { Eigenvalue, Linearization } from "malkus/v1/control_pb";
import { formatNumber, rangeOf, roundUp } from "../common/numbers";

/** The picture's size, and the room around what it shows. */
const [WIDTH, HEIGHT, MARGIN] = [300, 170, 14];

/** Whether its mode grows. A map's must lie inside the unit circle, and others left of the axis. */
function grows({ real, imaginary }: Eigenvalue, isMap: boolean): boolean {
  return isMap ? Math.hypot(real, imaginary) > 1 : real > 0;
}

function Plane({ eigenvalues, isMap }: { eigenvalues: Eigenvalue[]; isMap: boolean }) {
  const [least, most] = rangeOf([0, ...eigenvalues.map(({ real }) => real)]);
  const [, highest] = rangeOf([0, ...eigenvalues.map(({ imaginary }) => imaginary)]);
  const size = Math.max(-least, most, highest) || 1;
  // A map has one scale for both axes, so that its circle is round.
  const top = isMap ? Math.max(size, 1) : roundUp(highest || size);
  const wide = (top * (WIDTH - 2 * MARGIN)) / (HEIGHT - 2 * MARGIN);
  const reach = roundUp(Math.max(-least, most) || size);
  const [left, right] = isMap ? [-wide, wide] : [-reach, most > reach / 4 ? reach : reach / 4];
  const x = (real: number) => MARGIN + ((WIDTH - 2 * MARGIN) * (real - left)) / (right - left);
  const y = (imaginary: number) => HEIGHT / 2 - ((HEIGHT / 2 - MARGIN) * imaginary) / top;
  const [realTick, imaginaryTick] = isMap
    ? [top > 2 ? -roundUp(top / 2) : -1, top > 2 ? roundUp(top / 3) : 1]
    : [left, top];
  const cross = (value: Eigenvalue) =>
    `M${x(value.real)},${y(value.imaginary)}m-3.5-3.5l7 7m-7 0l7-7`;
  return (
    <svg class="plane" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role="img" aria-label="Complex plane">
      {isMap ? (
        <circle class="stable" cx={x(0)} cy={y(0)} r={x(1) - x(0)} />
      ) : (
        <rect class="stable" width={x(0)} height={HEIGHT} />
      )}
      <path
        class="axes"
        d={`M0,${y(0)}H${WIDTH}M${x(0)},0V${HEIGHT}M${x(realTick)},${y(0)}v4M${x(0)},${y(imaginaryTick)}h4`}
      />
      <text x={x(realTick) - (isMap ? 4 : 8)} y={y(0) + 16} text-anchor={isMap ? "end" : "start"}>
        {formatNumber(realTick)}
      </text>
      <text x={x(0) + 7} y={y(imaginaryTick) + (isMap ? -4 : 4)}>
        {imaginaryTick === 1 ? "" : formatNumber(imaginaryTick)}i
      </text>
      {eigenvalues.map((value) => (
        <path class={grows(value, isMap) ? "mode growing" : "mode"} d={cross(value)} />
      ))}
    </svg>
  );
}

interface Mode {
  value: Eigenvalue;
  count: number;
}

function textOf({ real, imaginary }: Eigenvalue): string {
  return formatNumber(real) + (imaginary > 0 ? ` ± ${formatNumber(imaginary)}i` : "");
}

/** One for each conjugate pair, and for each run of eigenvalues that are the same to ten digits. */
function modesOf(eigenvalues: Eigenvalue[]): Mode[] {
  const modes: Mode[] = [];
  const keyOf = ({ real, imaginary }: Eigenvalue) =>
    real.toPrecision(10) + imaginary.toPrecision(10);
  for (const value of eigenvalues.filter(({ imaginary }) => imaginary >= 0)) {
    const last = modes.at(-1);
    if (last && keyOf(last.value) === keyOf(value)) ++last.count;
    else modes.push({ value, count: 1 });
  }
  return modes;
}

/** A map's z stands for the s with z = exp(s·period), which tells frequency and damping. */
function Row({ value, count, period }: Mode & { period: number | undefined }) {
  const { real, imaginary } = value;
  const [rate, turning] = period
    ? [Math.log(Math.hypot(real, imaginary)) / period, Math.atan2(imaginary, real) / period]
    : [real, imaginary];
  const frequency = Math.hypot(rate, turning);
  const hasBoth = frequency > 0 && frequency < Infinity;
  return (
    <tr class={grows(value, !!period) ? "growing" : ""}>
      <th scope="row">
        {textOf(value)}
        {count > 1 && <small> {count} times</small>}
      </th>
      <td>{frequency < Infinity ? formatNumber(frequency) : "∞"}</td>
      <td>{hasBoth ? formatNumber(-rate / frequency, 3) : ""}</td>
    </tr>
  );
}

export function Eigenvalues({ of, lacksSampler }: { of: Linearization; lacksSampler: boolean }) {
  const { eigenvalues, sampleTime, stable } = of;
  return (
    <section class="card eigenvalues" aria-label="Eigenvalues">
      <header>
        <h2>Eigenvalues</h2>
        <span class={stable ? "badge good" : "badge bad"}>{stable ? "stable" : "not stable"}</span>
      </header>
      {sampleTime !== undefined && (
        <small>Of the map over a period of {formatNumber(sampleTime, 6)}</small>
      )}
      {lacksSampler && <small>Of the model as it is, with no sampler in its loop</small>}
      <Plane eigenvalues={eigenvalues} isMap={sampleTime !== undefined} />
      <div class="numbers">
        <table>
          <thead>
            <tr>
              <th>eigenvalue</th>
              <th>frequency</th>
              <th>damping</th>
            </tr>
          </thead>
          <tbody>
            {modesOf(eigenvalues).map((mode) => (
              <Row {...mode} period={sampleTime} />
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}
