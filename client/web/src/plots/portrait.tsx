// The trajectory among two or three of its columns, which the user can turn.

import { signal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { clamp } from "../common/numbers";
import { listSetting } from "../common/settings";
import { palette, type Palette } from "../common/theme";
import { SettingSelect } from "../controls/fields";
import type { Store } from "../run/history";
import type { Run, RunData } from "../run/run";
import { sampleAt, shownTime } from "../run/zoom";
import { Projection, roundedRange, type Direction, type Point } from "./projection";
import { clearCanvas, fillDisc, useCanvas, type Size } from "./surface";

const SHADES = 24;
const TAIL_ROWS = 24;
/** Rows that thinning has parted are joined only if they lie this close, in pixels. */
const LONGEST_CHORD = 14;
const RADIANS_PER_PIXEL = 0.008;
const KEY_STEPS: Record<string, Point | undefined> = {
  ArrowLeft: [-15, 0],
  ArrowRight: [15, 0],
  ArrowUp: [0, -15],
  ArrowDown: [0, 15],
};

/** How far the user has turned the portrait. */
const turned = signal<Direction>({ azimuth: 0, elevation: 0.28 });

function turn(right: number, down: number): void {
  const { azimuth, elevation } = turned.value;
  turned.value = {
    azimuth: azimuth + right * RADIANS_PER_PIXEL,
    elevation: clamp(elevation + down * RADIANS_PER_PIXEL, 0, Math.PI / 2),
  };
}

/** The corner that shows the trajectory at its widest, if its first two axes are correlated. */
function bestAzimuth({ history }: RunData, [x = 0, y = 0]: number[]): number {
  const [xMean, yMean] = [history.mean(x), history.mean(y)];
  let [xx, xy, yy] = [0, 0, 0];
  for (let row = 0; row < history.sample.length; ++row) {
    const dx = history.sample.value(x, row) - xMean;
    const dy = history.sample.value(y, row) - yMean;
    [xx, xy, yy] = [xx + dx * dx, xy + dx * dy, yy + dy * dy];
  }
  return xy < -0.3 * Math.sqrt(xx * yy) ? 0.5 : -0.5;
}

/** Draws frames. The path so far is kept as a picture, so that a frame only adds its new rows. */
class Painter {
  readonly #path = document.createElement("canvas");
  #view = "";
  #drawnRows = 0;
  #azimuth = 0;
  #judgedRows = 0;

  constructor(
    private readonly run: Run,
    private readonly data: RunData,
    private readonly axes: number[],
  ) {}

  paint(context: CanvasRenderingContext2D, size: Size): void {
    const { history, columns } = this.data;
    const { sample } = history;
    const colors = palette.value;
    const rows = Math.min(sample.rowAt(this.run.now.value) + 1, sample.length);
    const ranges = this.axes.map((column) => roundedRange(history.range(column)));
    // It is settled early, so that the picture does not swing round later.
    if (this.#judgedRows < 2000) {
      [this.#azimuth, this.#judgedRows] = [bestAzimuth(this.data, this.axes), history.rowCount];
    }
    const direction = { ...turned.value, azimuth: turned.value.azimuth + this.#azimuth };
    const projection = new Projection(ranges, direction, size);
    // A longer path is drawn fainter, so it is redrawn each time that it has doubled.
    const rowState = [sample.thinnings, Math.floor(Math.log2(rows))];
    const view = JSON.stringify([ranges, direction, size, colors.card, rowState]);
    const path = view === this.#view ? this.#path.getContext("2d") : clearCanvas(this.#path, size);
    if (!path) return;
    if (view !== this.#view) {
      [this.#view, this.#drawnRows] = [view, 0];
      const names = this.axes.map((column) => columns.names[column] ?? "");
      projection.drawBox(path, names, colors);
    }
    this.#extendPath(path, projection, rows, colors);
    const scale = devicePixelRatio;
    context.drawImage(this.#path, 0, 0, this.#path.width / scale, this.#path.height / scale);
    if (rows > 0) this.#drawHead(context, projection, colors);
  }

  #place(projection: Projection, sample: Store, row: number): Point {
    const [a = 0, b = 0, c = 0] = this.axes;
    return projection.place(sample.value(a, row), sample.value(b, row), sample.value(c, row));
  }

  #areJoined(sample: Store, row: number, from: Point, to: Point): boolean {
    const gap = sample.value(0, row) - sample.value(0, row - 1);
    return (
      gap < 1.5 * this.run.plan.dt || Math.hypot(to[0] - from[0], to[1] - from[1]) < LONGEST_CHORD
    );
  }

  /** Its colour gives the height. */
  #extendPath(
    path: CanvasRenderingContext2D,
    projection: Projection,
    rows: number,
    colors: Palette,
  ) {
    const { sample } = this.data.history;
    const shades = new Map<number, Path2D>();
    const vertical = this.axes.length - 1;
    let from = this.#place(projection, sample, Math.max(this.#drawnRows - 1, 0));
    for (let row = this.#drawnRows; row < rows; ++row) {
      const to = this.#place(projection, sample, row);
      const height = projection.along(vertical, sample.value(this.axes[vertical] ?? 0, row));
      const shade = Math.round(((height + 1) / 2) * SHADES);
      const segments = shades.get(shade) ?? new Path2D();
      shades.set(shade, segments);
      if (this.#areJoined(sample, row, from, to)) segments.moveTo(...from);
      else segments.moveTo(to[0] - 1, to[1]);
      segments.lineTo(...to);
      from = to;
    }
    // Hairlines are many times quicker to draw than wider ones.
    path.lineWidth = rows > 20_000 ? 1 / devicePixelRatio : rows > 2000 ? 1 : 1.5;
    path.globalAlpha = clamp(60 / Math.sqrt(rows), 0.35, 0.9);
    for (const [shade, segments] of shades) {
      path.strokeStyle = colors.ramp(shade / SHADES);
      path.stroke(segments);
    }
    path.globalAlpha = path.lineWidth = 1;
    this.#drawnRows = Math.max(this.#drawnRows, rows);
  }

  /** A dot at the time shown, with a fading tail. */
  #drawHead(context: CanvasRenderingContext2D, projection: Projection, colors: Palette): void {
    const sample = sampleAt(shownTime.value) ?? this.data.history.sample;
    const { before, after, share } = sample.around(shownTime.value);
    const [from, to] = [
      this.#place(projection, sample, before),
      this.#place(projection, sample, after),
    ];
    const part = this.#areJoined(sample, after, from, to) ? share : Math.floor(share);
    const head: Point = [from[0] + part * (to[0] - from[0]), from[1] + part * (to[1] - from[1])];
    context.strokeStyle = context.fillStyle = colors.highlight;
    context.lineWidth = 2;
    let later = head;
    for (let row = before; row >= Math.max(before - TAIL_ROWS, 0); --row) {
      const earlier = this.#place(projection, sample, row);
      if (row < before && !this.#areJoined(sample, row + 1, earlier, later)) break;
      context.globalAlpha = 1 - (before - row) / TAIL_ROWS;
      context.beginPath();
      context.moveTo(...later);
      context.lineTo(...earlier);
      context.stroke();
      later = earlier;
    }
    context.globalAlpha = 0.25;
    fillDisc(context, ...head, 8);
    context.globalAlpha = 1;
    fillDisc(context, ...head, 4);
  }
}

/** The columns that a portrait can have on its axes. */
export function portraitColumns({ columns }: RunData): number[] {
  return columns.panels.flatMap((panel) => panel.columns);
}

export function Portrait({ run, data }: { run: Run; data: RunData }) {
  const { names } = data.columns;
  const offered = portraitColumns(data);
  const chosen = listSetting("axes") ?? [];
  const axes = offered
    .slice(0, 3)
    .map((usual, axis) => offered.find((column) => names[column] === chosen[axis]) ?? usual);

  const painter = useMemo(() => new Painter(run, data, axes), [run, axes.join()]);
  const canvas = useCanvas(
    (context, size) => {
      painter.paint(context, size);
    },
    [painter],
  );
  const turns = axes.length === 3;
  const nameOf = (column: number) => names[column] ?? "";
  const withAxis = (axis: number) => (name: string) => ({
    axes: axes.map((column, i) => (i === axis ? name : nameOf(column))).join(),
  });
  return (
    <section class="card picture" aria-label="Phase portrait">
      <header>
        <h2>Phase portrait</h2>
        {axes.map((column, axis) => (
          <SettingSelect
            class="quiet"
            name="axes"
            label={`Axis ${axis + 1}`}
            value={nameOf(column)}
            options={offered.map(nameOf)}
            changes={withAxis(axis)}
          />
        ))}
      </header>
      <div class="stage">
        <canvas
          ref={canvas}
          class={turns ? "turns" : ""}
          role="img"
          aria-label={`The trajectory${turns ? ". Drag it or press the arrow keys to turn it" : ""}`}
          tabIndex={turns ? 0 : -1}
          onPointerDown={(event) => {
            event.currentTarget.setPointerCapture(event.pointerId);
          }}
          onPointerMove={(event) => {
            if (turns && event.buttons === 1) turn(event.movementX, event.movementY);
          }}
          onKeyDown={(event) => {
            const step = KEY_STEPS[event.key];
            if (!step) return;
            event.preventDefault();
            turn(...step);
          }}
        />
        <span class="hint above">
          {run.isThinned
            ? "Of so many rows, only the extremes are sent. A wider row spacing shows the path."
            : turns && "Drag to turn"}
        </span>
      </div>
    </section>
  );
}
