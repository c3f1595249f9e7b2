// Draws marks on a ring, each at an angle and of a size. Angle 0 is the bottom, as for a pendulum,
// and angles grow anticlockwise.

import { clamp, union } from "../common/numbers";
import type { Palette } from "../common/theme";
import type { RunData } from "../run/run";
import { sampleAt } from "../run/zoom";
import type { Point } from "./projection";
import { fillDisc, type Size } from "./surface";

export type Marks = "cups" | "discs";

interface Mark {
  angle: number;
  /** From 0 to 1, over all the sizes so far. */
  weight: number;
  /** The same, but raised where a rare peak would leave every other mark looking empty. */
  level: number;
  /** The change of the weight from this row to the next. */
  change: number;
}

const TURN = 2 * Math.PI;
/** Narrower marks become bars. */
const LEAST_WIDTH = 7;
/** How full a mark of the mean size looks. */
const USUAL_LEVEL = 0.42;

function marksAt({ columns, history }: RunData, t: number): Mark[] {
  const sample = sampleAt(t) ?? history.sample;
  const { before, after, share } = sample.around(t);
  const [low, high] = union([[0, 0], ...columns.sizes.map((column) => history.range(column))]);
  const scaled = (size: number) => (size - low) / (high - low || 1);
  const mean =
    columns.sizes.reduce((sum, column) => sum + history.mean(column), 0) / columns.sizes.length;
  const power = clamp(Math.log(USUAL_LEVEL) / Math.log(scaled(mean)) || 1, 0.3, 1);
  return columns.sizes.map((column, i) => {
    const first = scaled(sample.value(column, before));
    const change = scaled(sample.value(column, after)) - first;
    const weight = clamp(first + share * change, 0, 1);
    const spaced = (TURN * i) / columns.sizes.length;
    const isTurned = columns.angles.length === 1;
    const angles = columns.angles[isTurned ? 0 : i];
    let angle = Math.PI - spaced;
    if (angles !== undefined) {
      // By the shorter way, as angles may wrap.
      const step = sample.value(angles, after) - sample.value(angles, before);
      angle = sample.value(angles, before) + share * (step - TURN * Math.round(step / TURN));
      if (isTurned) angle += spaced;
    }
    return { angle, weight, level: weight ** power, change };
  });
}

export class RingPainter {
  readonly #centre: Point;
  readonly #radius: number;
  readonly #width: number;
  readonly #marks: Mark[];

  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly size: Size,
    private readonly colors: Palette,
    data: RunData,
    t: number,
  ) {
    this.#marks = marksAt(data, t);
    const room = Math.min(size.width, size.height - 30) / 2;
    const widthShare = Math.min((0.68 * TURN) / this.#marks.length, 0.36);
    this.#radius = Math.max((room - 10) / (1 + Math.max(0.6 * widthShare, 0.12)), 1);
    this.#width = widthShare * this.#radius;
    this.#centre = [size.width / 2, size.height / 2 + 6];
  }

  /** Drops fall by the `clock`, in seconds. */
  paint(marks: Marks, clock: number): void {
    this.#drawFrame(marks === "cups");
    if (this.#width < LEAST_WIDTH) {
      this.#drawBars();
    } else if (marks === "discs") {
      for (const mark of this.#marks) this.#drawDisc(mark);
    } else {
      for (const mark of this.#marks) this.#drawCup(mark);
      this.#drawFlows(clock);
    }
    this.#drawCentreOfMass();
  }

  #at(angle: number, radius = this.#radius): Point {
    return [this.#centre[0] + radius * Math.sin(angle), this.#centre[1] + radius * Math.cos(angle)];
  }

  #drawFrame(isWheel: boolean): void {
    const { context, colors } = this;
    const [x, y] = this.#centre;
    context.lineCap = context.lineJoin = "round";
    context.strokeStyle = context.fillStyle = colors.axis;
    context.lineWidth = isWheel ? 2.5 : 1;
    context.beginPath();
    context.arc(x, y, this.#radius, 0, TURN);
    context.stroke();
    if (!isWheel) return;
    context.lineWidth = 1;
    context.globalAlpha = 0.6;
    context.beginPath();
    context.arc(x, y, 0.22 * this.#radius, 0, TURN);
    const stride = Math.ceil(this.#marks.length / 32);
    for (const { angle } of this.#marks.filter((_, i) => i % stride === 0)) {
      context.moveTo(x, y);
      context.lineTo(...this.#at(angle));
    }
    context.stroke();
    context.globalAlpha = 1;
    fillDisc(context, x, y, 8);
    context.fillStyle = colors.card;
    fillDisc(context, x, y, 3);
  }

  /** A stream pours into each cup that is filling, and drops leave each that is draining. */
  #drawFlows(clock: number): void {
    const { context, colors } = this;
    const width = this.#width;
    const fastest = Math.max(...this.#marks.map((mark) => Math.abs(mark.change)));
    context.fillStyle = colors.water;
    this.#marks.forEach(({ angle, level, change }, i) => {
      const [x, y] = this.#at(angle);
      if (change > 0.05 * fastest) {
        const top = Math.max(y - 2.2 * width, 0);
        const stream = context.createLinearGradient(0, top, 0, y - width / 2);
        stream.addColorStop(0, `${colors.water}00`);
        stream.addColorStop(1, colors.water);
        context.globalAlpha = 0.85;
        context.fillStyle = stream;
        context.fillRect(x - 0.07 * width, top, 0.14 * width, y + (0.5 - level) * width - top);
        context.fillStyle = colors.water;
      } else if (change < 0) {
        for (const lead of [0, 0.5]) {
          // The golden ratio keeps neighbours from dripping in step.
          const age = (1.4 * clock + 0.618 * i + lead) % 1;
          const fall = Math.min(width * (0.62 + 1.3 * age ** 2), this.size.height - y);
          context.globalAlpha = (1 - age ** 2) * Math.min(1.6 * level, 0.8);
          fillDisc(context, x, y + fall, width * (0.03 + 0.07 * level));
        }
      }
    });
    context.globalAlpha = 1;
  }

  /** It hangs upright wherever it is. */
  #drawCup({ angle, level }: Mark): void {
    const { context, colors } = this;
    const [x, y] = this.#at(angle);
    const half = this.#width / 2;
    const cup = new Path2D();
    cup.moveTo(x - half, y - half);
    cup.arcTo(x - 0.76 * half, y + half, x, y + half, 0.3 * half);
    cup.arcTo(x + 0.76 * half, y + half, x + half, y - half, 0.3 * half);
    cup.lineTo(x + half, y - half);
    context.fillStyle = `${colors.card}d8`;
    context.fill(cup);
    context.fillStyle = `${colors.water}14`;
    context.fill(cup);
    context.save();
    context.clip(cup);
    context.fillStyle = colors.water;
    context.fillRect(x - half, y + half - 2 * half * level, 2 * half, 2 * half * level);
    context.restore();
    context.strokeStyle = colors.muted;
    context.lineWidth = clamp(half / 9, 1, 1.6);
    context.stroke(cup);
  }

  /** Its area gives its size. */
  #drawDisc({ angle, level }: Mark): void {
    const { context, colors } = this;
    const centre = this.#at(angle);
    context.fillStyle = colors.grid;
    fillDisc(context, ...centre, 0.6 * this.#width);
    context.fillStyle = colors.water;
    fillDisc(context, ...centre, 0.6 * this.#width * Math.sqrt(level));
  }

  #drawBars(): void {
    const { context } = this;
    context.beginPath();
    for (const { angle, level } of this.#marks) {
      context.moveTo(...this.#at(angle));
      context.lineTo(...this.#at(angle, this.#radius * (1 - 0.45 * level)));
    }
    context.lineCap = "butt";
    context.lineWidth = Math.max(this.#width, 1);
    context.strokeStyle = this.colors.water;
    context.stroke();
  }

  #drawCentreOfMass(): void {
    const total = this.#marks.reduce((sum, mark) => sum + mark.weight, 0);
    if (!(total > 0)) return;
    let [x, y] = [0, 0];
    for (const { angle, weight } of this.#marks) {
      const [markX, markY] = this.#at(angle);
      [x, y] = [x + (markX * weight) / total, y + (markY * weight) / total];
    }
    const { context } = this;
    context.fillStyle = this.colors.highlight;
    context.globalAlpha = 0.25;
    fillDisc(context, x, y, 8);
    context.globalAlpha = 1;
    fillDisc(context, x, y, 4);
  }
}
