// Draws on a chart in the chart's own units. Widths are in CSS pixels.

import type { Range } from "../common/numbers";
import type { Scales } from "./chart";

type Values = readonly number[];

export interface Stroke {
  color: string;
  width?: number;
  isDashed?: boolean;
}

export class Pen {
  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly scales: Scales,
  ) {}

  line(x: Values, y: Values, { color, width = 1.5, isDashed = false }: Stroke): void {
    const { context } = this;
    context.strokeStyle = color;
    context.lineWidth = width * devicePixelRatio;
    context.lineJoin = "round";
    context.setLineDash(isDashed ? [4 * devicePixelRatio, 4 * devicePixelRatio] : []);
    context.stroke(this.#pathThrough(x, y));
  }

  /** The area between two curves. */
  band(x: Values, low: Values, high: Values, color: string, alpha: number): void {
    const outline = this.#pathThrough(
      [...x, ...[...x].reverse()],
      [...low, ...[...high].reverse()],
    );
    this.#fill(outline, color, alpha);
  }

  dots(x: Values, y: Values, color: string, radius: number, alpha = 1): void {
    const path = new Path2D();
    y.forEach((value, i) => {
      const [left, top] = [this.scales.x(x[i] ?? NaN), this.scales.y(value)];
      path.moveTo(left, top);
      path.arc(left, top, radius * devicePixelRatio, 0, 2 * Math.PI);
    });
    this.#fill(path, color, alpha);
  }

  #pathThrough(x: Values, y: Values): Path2D {
    const path = new Path2D();
    // A canvas draws nothing of a path whose points do not fit in single precision.
    const near = (pixels: number) => Math.min(Math.max(pixels, -1e7), 1e7);
    y.forEach((value, i) => {
      path.lineTo(near(this.scales.x(x[i] ?? NaN)), near(this.scales.y(value)));
    });
    return path;
  }

  #fill(path: Path2D, color: string, alpha: number): void {
    Object.assign(this.context, { fillStyle: color, globalAlpha: alpha });
    this.context.fill(path);
    this.context.globalAlpha = 1;
  }
}

/** The values whose x lies in the range. */
export function within([low, high]: Range, x: Values, y: Values): number[] {
  return y.filter((_, i) => (x[i] ?? NaN) >= low && (x[i] ?? NaN) <= high);
}
