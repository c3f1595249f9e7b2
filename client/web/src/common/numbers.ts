// Numbers as the page shows them, and round values for axes and sliders.

export type Range = readonly [low: number, high: number];

export function clamp(value: number, low: number, high: number): number {
  return Math.min(Math.max(value, low), high);
}

/** The number that the whole text spells, if it is a finite one. */
export function parseNumber(text: string | undefined): number | undefined {
  const value = text?.trim() ? Number(text) : NaN;
  return Number.isFinite(value) ? value : undefined;
}

/** Drops the last digits, where sums of decimals leave their rounding: 0.1 + 0.2 is 0.3. */
export function tidy(value: number): number {
  return Number(value.toPrecision(14));
}

export function formatNumber(value: number, digits = 4): string {
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  const plain = size === 0 || (size >= 1e-4 && size < 10 ** Math.max(digits, 6));
  return (plain ? String(rounded) : rounded.toExponential().replace("e+", "e")).replace(/-/g, "−");
}

/** With as many digits as tell it from a value that lies `step` away. */
export function formatAmong(value: number, step: number): string {
  const digits = Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(step)) + 2;
  return formatNumber(value, Number.isFinite(digits) ? clamp(digits, 1, 15) : 4);
}

/** Such as "1 row" or "50,001 rows". */
export function counted(count: number | bigint, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${Number(count) === 1 ? "" : "s"}`;
}

/** The least of 1, 2 or 5 times a power of ten that is no less than the positive `value`. */
export function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return tidy(([1, 2, 5].find((factor) => factor * power >= value * (1 - 1e-12)) ?? 10) * power);
}

/** A range with room around it. Even a constant gets one that an axis can be drawn for. */
export function padded([low, high]: Range, share: number): Range {
  if (!(low <= high)) return [0, 1];
  const size = Math.max(Math.abs(low), Math.abs(high));
  if (size < 1e-290) return [-1, 1];
  const room = high - low > 1e-11 * size ? share * high - share * low : size / 10;
  return [Math.max(low - room, -Number.MAX_VALUE), Math.min(high + room, Number.MAX_VALUE)];
}

export function union(ranges: Iterable<Range>): Range {
  let [low, high] = [Infinity, -Infinity];
  for (const range of ranges) [low, high] = [Math.min(low, range[0]), Math.max(high, range[1])];
  return [low, high];
}

export function rangeOf(values: Iterable<number>): Range {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}
