// A logarithmic axis, for a chart whose values of x are logarithms already.

import type uPlot from "uplot";
import { formatAmong, formatNumber, roundUp } from "../common/numbers";

/** The pixels that a label needs. */
const ROOM = 46;

function wholeNumbers(low: number, high: number): number[] {
  const first = Math.ceil(low - 1e-9);
  return Array.from({ length: Math.floor(high + 1e-9) - first + 1 }, (_, i) => first + i);
}

/** The grid's lines, each with its label or none. */
function ticksOf(low: number, high: number, width: number): { at: number; label: string }[] {
  const decade = width / (high - low);
  if (high - low < 1) {
    const step = roundUp((2 * ROOM * (10 ** high - 10 ** low)) / width);
    return wholeNumbers(10 ** low / step, 10 ** high / step).map((count) => ({
      at: Math.log10(count * step),
      label: formatAmong(count * step, step),
    }));
  }
  const factors = decade > ROOM ? wholeNumbers(1, 9) : [1];
  const labelled = decade > 4 * ROOM ? [1, 2, 5] : [1];
  const every = Math.ceil(ROOM / decade);
  return wholeNumbers(Math.floor(low), high)
    .filter((power) => power % every === 0)
    .flatMap((power) =>
      factors.map((factor) => ({
        at: power + Math.log10(factor),
        label: labelled.includes(factor) ? formatNumber(factor * 10 ** power) : "",
      })),
    )
    .filter(({ at }) => at > low - 1e-9 && at < high + 1e-9);
}

export function decadeAxis(isHidden: boolean): uPlot.Axis {
  const ticks = ({ scales: { x }, width }: uPlot) => ticksOf(x?.min ?? 0, x?.max ?? 1, width);
  return {
    splits: (plot) => ticks(plot).map(({ at }) => at),
    values: (plot) => ticks(plot).map(({ label }) => (isHidden ? "" : label)),
  };
}
