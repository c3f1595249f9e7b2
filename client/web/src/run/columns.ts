// Which of a run's columns each picture shows.

import { withoutIndex } from "../model/checked_model";
import type { Plan } from "./plan";

const MOST_PANELS = 12;
const MOST_LINES = 32;
const MOST_MARKS = 1000;

/** One plot against time: a scalar, or elements of an array. */
export interface Panel {
  path: string;
  columns: number[];
  /** The array's elements, drawn or not. */
  size: number;
}

export interface Columns {
  names: string[];
  /** Time and the plotted paths come first, and take this many. */
  recordedCount: number;
  panels: Panel[];
  omittedPanels: number;
  angles: number[];
  sizes: number[];
}

/** At most that many, evenly spread. */
function spread(first: number, count: number, most: number): number[] {
  const length = Math.min(count, most);
  return Array.from({ length }, (_, i) => first + Math.floor((i * count) / length));
}

export function findColumns(names: string[], { ring, plotted }: Plan): Columns {
  const arrayAt = (path = "") => {
    // A single value counts as an array of one.
    const first = Math.max(names.lastIndexOf(`${path}[0]`), names.lastIndexOf(path));
    let count = first > 0 ? 1 : 0;
    while (count > 0 && names[first + count] === `${path}[${count}]`) ++count;
    return { first, count, isExtra: count > 0 && !plotted.includes(path) };
  };
  const [angles, sizes] = [arrayAt(ring?.angles), arrayAt(ring?.sizes)];
  const extras = [angles, sizes].filter((array) => array.isExtra);
  const recordedCount = Math.min(names.length, ...extras.map((array) => array.first));

  const panels: Panel[] = [];
  let omittedPanels = 0;
  for (let first = 1, end = 1; first < recordedCount; first = end) {
    const name = names[first] ?? "";
    const path = withoutIndex(name);
    while (end < recordedCount && withoutIndex(names[end] ?? "") === path) ++end;
    const size = end - first;
    if (panels.length === MOST_PANELS) ++omittedPanels;
    else
      panels.push({ path: size > 1 ? path : name, columns: spread(first, size, MOST_LINES), size });
  }
  return {
    names,
    recordedCount,
    panels,
    omittedPanels,
    angles: spread(angles.first, angles.count, MOST_MARKS),
    sizes: spread(sizes.first, sizes.count, MOST_MARKS),
  };
}
