// A box of two or three axes, seen from a direction, without perspective.

import { clamp, formatAmong, padded, roundUp, tidy, type Range } from "../common/numbers";
import type { Palette } from "../common/theme";
import type { Size } from "./surface";

export type Point = [x: number, y: number];
type Corner = [x: number, y: number, z: number];

/** Radians about the vertical axis, and above the floor. */
export interface Direction {
  azimuth: number;
  elevation: number;
}

/** The range widened to round numbers, so that it seldom changes as a run goes on. */
export function roundedRange(range: Range): Range {
  const [low, high] = padded(range, 0);
  const step = roundUp(high / 24 - low / 24);
  return [tidy(Math.floor(low / step) * step), tidy(Math.ceil(high / step) * step)];
}

/** Half the height of a line of text. */
const HALF_LINE = 7;

/** Writes the text at its place, or as near to it as keeps all of it between 0 and `width`. */
function fillWithin(
  context: CanvasRenderingContext2D,
  text: string,
  x: number,
  y: number,
  width: number,
) {
  const length = Math.min(context.measureText(text).width, width);
  const before =
    length * (context.textAlign === "left" ? 0 : context.textAlign === "center" ? 0.5 : 1);
  context.fillText(text, clamp(x, before, width - length + before), y, width);
}

/** Inside, each axis runs from -1 to 1. The last is vertical, and a flat box has no second. */
export class Projection {
  readonly #isFlat: boolean;
  readonly #centre: Point;
  readonly #right: Corner;
  readonly #down: Corner;

  constructor(
    readonly ranges: Range[],
    { azimuth, elevation }: Direction,
    private readonly size: Size,
  ) {
    const { width, height } = size;
    this.#isFlat = ranges.length === 2;
    if (this.#isFlat) {
      this.#centre = [width / 2 + 24, height / 2 - 14];
      this.#right = [width / 2 - 40, 0, 0];
      this.#down = [0, 0, 24 - height / 2];
      return;
    }
    // The widest view of a cube is its floor's diagonal, and the tallest depends on the elevation.
    const [sin, cos] = [Math.sin(elevation), Math.cos(elevation)];
    const high = (height / 2 - 16) / (cos + Math.SQRT2 * Math.abs(sin));
    const wide = Math.min((width / 2 - 52) / Math.SQRT2, 1.35 * high);
    const tall = Math.min(high, 1.3 * wide);
    this.#centre = [width / 2, height / 2 - 8];
    this.#right = [wide * Math.cos(azimuth), -wide * Math.sin(azimuth), 0];
    this.#down = [-tall * sin * Math.sin(azimuth), -tall * sin * Math.cos(azimuth), -tall * cos];
  }

  /** Where a value lies along an axis, from -1 to 1. */
  along(axis: number, value: number): number {
    const [low, high] = this.ranges[axis] ?? [0, 1];
    // In halves, as the width of a range can overflow.
    return 2 * ((value / 2 - low / 2) / (high / 2 - low / 2)) - 1;
  }

  /** The pixel of a value for each axis. */
  place(a: number, b: number, c: number): Point {
    return this.#isFlat
      ? this.#pixel([this.along(0, a), 0, this.along(1, b)])
      : this.#pixel([this.along(0, a), this.along(1, b), this.along(2, c)]);
  }

  /** The floor and the two far walls, with each axis's name and ticks. */
  drawBox(context: CanvasRenderingContext2D, names: string[], colors: Palette): void {
    // A side is far where going that way moves up the screen.
    const [farX, farY] = [this.#down[0] > 0 ? -1 : 1, this.#down[1] > 0 ? -1 : 1];
    const wallY = this.#isFlat ? 0 : farY;
    const line = (from: Corner, to: Corner) => {
      context.moveTo(...this.#pixel(from));
      context.lineTo(...this.#pixel(to));
    };
    context.beginPath();
    const lines = (axis: number) => [
      -1,
      ...this.#ticks(axis).map((tick) => this.along(axis, tick)),
      1,
    ];
    for (const x of lines(0)) {
      line([x, wallY, -1], [x, wallY, 1]);
      line([x, -1, -1], [x, 1, -1]);
    }
    for (const y of this.#isFlat ? [] : lines(1)) {
      line([farX, y, -1], [farX, y, 1]);
      line([-1, y, -1], [1, y, -1]);
    }
    for (const z of lines(this.ranges.length - 1)) {
      line([-1, wallY, z], [1, wallY, z]);
      line([farX, -1, z], [farX, 1, z]);
    }
    context.strokeStyle = colors.grid;
    context.stroke();

    const [leftX, leftY] =
      this.#right[0] * farX < this.#right[1] * farY ? [farX, -farY] : [-farX, farY];
    const edges: ((at: number) => Corner)[] = this.#isFlat
      ? [(at) => [at, 0, -1], (at) => [-1, 0, at]]
      : [(at) => [at, -farY, -1], (at) => [-farX, at, -1], (at) => [leftX, leftY, at]];
    edges.forEach((edge, axis) => {
      context.beginPath();
      line(edge(-1), edge(1));
      context.strokeStyle = colors.axis;
      context.stroke();
      this.#label(context, edge, axis, names[axis] ?? "", colors);
    });
  }

  /** Round values. They stand back from the corners, where the labels of two axes would meet. */
  #ticks(axis: number): number[] {
    const [low, high] = this.ranges[axis] ?? [0, 1];
    const step = roundUp(high / 6 - low / 6);
    const ticks = Array.from({ length: 7 }, (_, i) => tidy((Math.ceil(low / step) + i) * step));
    return ticks.filter((tick) => Math.abs(this.along(axis, tick)) < (this.#isFlat ? 1 : 0.88));
  }

  #label(
    context: CanvasRenderingContext2D,
    edge: (at: number) => Corner,
    axis: number,
    name: string,
    colors: Palette,
  ): void {
    const [low, high] = this.ranges[axis] ?? [0, 1];
    const { width, height } = this.size;
    const isVertical = axis === this.ranges.length - 1;
    const side = this.#isFlat ? 0 : Math.sign(this.#pixel(edge(0))[0] - this.#centre[0]);
    const [from, to] = [this.#pixel(edge(-1)), this.#pixel(edge(1))];
    context.textBaseline = "middle";
    context.textAlign = isVertical || side < 0 ? "right" : side > 0 ? "left" : "center";
    context.font = colors.font;
    context.fillStyle = colors.muted;
    const length = Math.hypot(to[0] - from[0], to[1] - from[1]);
    const ticks = this.#ticks(axis);
    const stride = Math.ceil((ticks.length * (isVertical ? 20 : 38)) / length);
    for (const tick of length < 50 ? [] : ticks.filter((_, i) => i % stride === 0)) {
      const [x, y] = this.#pixel(edge(this.along(axis, tick)));
      const text = formatAmong(tick, (high - low) / 10);
      fillWithin(context, text, x + (isVertical ? -6 : 4 * side), y + (isVertical ? 0 : 11), width);
    }
    const [x, y] = this.#pixel(edge(0));
    context.font = `600 ${colors.font}`;
    context.fillStyle = colors.ink;
    context.save();
    if (isVertical) {
      context.translate(Math.max(x - 48, HALF_LINE), height);
      context.rotate(-Math.PI / 2);
      context.textAlign = "center";
      fillWithin(context, name, height - y, 0, height);
    } else {
      // A name that finds no room beside its axis goes below it, clear of the numbers.
      const room = side < 0 ? x - 30 : width - x - 30;
      const isBelow = side !== 0 && context.measureText(name).width > room;
      const down = isBelow ? Math.max(from[1], to[1]) + (side < 0 ? 22 : 36) : y + 26;
      fillWithin(context, name, x + 30 * side, Math.min(down, height - HALF_LINE), width);
    }
    context.restore();
  }

  #pixel([x, y, z]: Corner): Point {
    return [
      this.#centre[0] + this.#right[0] * x + this.#right[1] * y,
      this.#centre[1] + this.#down[0] * x + this.#down[1] * y + this.#down[2] * z,
    ];
  }
}
