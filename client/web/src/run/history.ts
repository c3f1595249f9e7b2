// What the page keeps of a run, in memory that does not grow with its length.

import type { Rows } from "../api/trajectory";
import { clamp, rangeOf, type Range } from "../common/numbers";

/** Each store takes 16 MB at most. */
const MOST_VALUES = 1 << 21;
/** Many times the pixels across a plot, and still quick to draw. */
const MOST_ROWS = 1 << 16;
const LEAST_ROWS = 256;
/** A plot's pixels, of which each should have a group of rows to itself. */
const PLOT_WIDTH = 2000;

/** Writes what stands for the rows from `first` up to `end` at row `to`. Returns how many it wrote. */
type Reduce = (columns: Float64Array[], first: number, end: number, to: number) => number;

const keepFirst: Reduce = (columns, first, _end, to) => {
  for (const column of columns) column[to] = column[first] ?? NaN;
  return 1;
};

/** Each column's least and greatest value, in the order in which they came. */
const keepExtremes: Reduce = (columns, first, end, to) => {
  if (end - first === 1) return keepFirst(columns, first, end, to);
  for (const column of columns) {
    let lowAt = first;
    let highAt = first;
    for (let row = first; row < end; ++row) {
      const value = column[row] ?? NaN;
      if (value < (column[lowAt] ?? NaN)) lowAt = row;
      if (value > (column[highAt] ?? NaN)) highAt = row;
    }
    const later = column[Math.max(lowAt, highAt)] ?? NaN;
    column[to] = column[Math.min(lowAt, highAt)] ?? NaN;
    column[to + 1] = later;
  }
  return 2;
};

/**
 * Some columns of a run, and its time. Rows are added as they come. Once it is full, all but the
 * newest are grouped by their number in the run, in groups large enough to fit half of the room.
 */
export class Store {
  length = 0;
  /** Counts the times that rows have moved. */
  thinnings = 0;
  /** So many of the newest rows are never thinned, for whatever scrolls or is animated. */
  readonly exactRows: number;
  /** How many of the run's rows each group stands for. */
  #groupSize = 1;
  readonly #capacity: number;
  readonly #columns: Map<number, Float64Array>;
  readonly #rowNumbers: Float64Array;

  constructor(
    columns: number[],
    private readonly reduce: Reduce,
  ) {
    const kept = [...new Set([0, ...columns])];
    this.#capacity = clamp(Math.floor(MOST_VALUES / (kept.length + 1)), LEAST_ROWS, MOST_ROWS);
    this.exactRows = this.#capacity >> 2;
    this.#columns = new Map(kept.map((column) => [column, new Float64Array(this.#capacity)]));
    this.#rowNumbers = new Float64Array(this.#capacity);
  }

  /** Whether a plot of so many of the run's rows looks the same from those that are kept. */
  resolves(rows: number): boolean {
    return this.#groupSize === 1 || rows / this.#groupSize >= PLOT_WIDTH;
  }

  /** Valid until rows are added. */
  column(column: number): Float64Array {
    return this.#columns.get(column)?.subarray(0, this.length) ?? new Float64Array();
  }

  value(column: number, row: number): number {
    return this.#columns.get(column)?.[row] ?? NaN;
  }

  /** The last row at or before that time, or else the first. */
  rowAt(t: number): number {
    let [low, high] = [0, this.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.value(0, middle) <= t) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** The rows on either side of a time, and how far it lies from the first to the second. */
  around(t: number): { before: number; after: number; share: number } {
    const after = Math.min(this.rowAt(t) + 1, this.length - 1);
    const before = Math.max(after - 1, 0);
    const [from, to] = [this.value(0, before), this.value(0, after)];
    return { before, after, share: to > from ? clamp((t - from) / (to - from), 0, 1) : 0 };
  }

  /** Adds the rows from `first` on, of which the first has that number in the run. */
  add({ count, values }: Rows, first: number, number: number): void {
    while (first < count) {
      if (this.length === this.#capacity) this.#thin(number);
      const added = Math.min(count - first, this.#capacity - this.length);
      for (const [column, kept] of this.#columns) {
        const from = column * count + first;
        for (let row = 0; row < added; ++row) kept[this.length + row] = values[from + row] ?? NaN;
      }
      for (let row = 0; row < added; ++row) this.#rowNumbers[this.length + row] = number + row;
      [this.length, first, number] = [this.length + added, first + added, number + added];
    }
  }

  #thin(rowsSoFar: number): void {
    // Groups of a power of two nest, so thinning twice is thinning once with the larger group.
    const groupsWanted = this.#capacity / (this.reduce === keepFirst ? 2 : 4);
    const size = (this.#groupSize = 2 ** Math.ceil(Math.log2(rowsSoFar / groupsWanted)));
    const groupOf = (row: number) => Math.floor((this.#rowNumbers[row] ?? NaN) / size);
    const columns = [...this.#columns.values(), this.#rowNumbers];
    const old = this.length - this.exactRows;
    let to = 0;
    for (let first = 0, end = 0; first < old; first = end) {
      const group = groupOf(first);
      while (end < old && groupOf(end) === group) ++end;
      to += this.reduce(columns, first, end, to);
    }
    for (const column of columns) column.copyWithin(to, old, this.length);
    this.length = to + this.exactRows;
    ++this.thinnings;
  }
}

export class History {
  /** For plots against time. It loses no peak. */
  readonly envelope: Store;
  /** For whatever sets columns against each other. Each of its rows is one of the run's. */
  readonly sample: Store;
  rowCount = 0;
  lastTime = -Infinity;
  readonly #totals: Map<number, { range: Range; sum: number }>;

  constructor(plotted: number[], others: number[]) {
    this.envelope = new Store(plotted, keepExtremes);
    this.sample = new Store([...plotted, ...others], keepFirst);
    this.#totals = new Map(
      [...plotted, ...others].map((column) => [column, { range: rangeOf([]), sum: 0 }]),
    );
  }

  /** Of all the rows so far. */
  range(column: number): Range {
    return this.#totals.get(column)?.range ?? rangeOf([]);
  }

  mean(column: number): number {
    return (this.#totals.get(column)?.sum ?? NaN) / this.rowCount;
  }

  /** Rows that are no later than the last are skipped: a run that is taken up again repeats them. */
  add(rows: Rows): void {
    const { count, values } = rows;
    let first = 0;
    while (first < count && (values[first] ?? NaN) <= this.lastTime) ++first;
    if (first === count) return;
    this.envelope.add(rows, first, this.rowCount);
    this.sample.add(rows, first, this.rowCount);
    for (const [column, totals] of this.#totals) {
      let [low, high] = totals.range;
      let sum = 0;
      for (let row = first; row < count; ++row) {
        const value = values[column * count + row] ?? NaN;
        if (value < low) low = value;
        if (value > high) high = value;
        sum += value;
      }
      totals.range = [low, high];
      totals.sum += sum;
    }
    this.rowCount += count - first;
    this.lastTime = values[count - 1] ?? NaN;
  }
}
