// A plot with two axes, on uPlot.

import { useSignal, type Signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { formatAmong, padded, type Range } from "../common/numbers";
import { palette, type Palette } from "../common/theme";
import { decadeAxis } from "./decades";
import { listen } from "./gestures";
import { linePath } from "./line_path";
import { useDrawing, useSize } from "./surface";

export interface Line {
  color: (colors: Palette) => string;
  width?: number;
  alpha?: number;
}

export const NO_LINES: Line[] = [];

/** From values to the canvas's pixels. */
export interface Scales {
  x: (value: number) => number;
  y: (value: number) => number;
}

export interface Frame {
  xRange: Range;
  yRange: Range;
  /** Ascending. */
  x?: ArrayLike<number>;
  /** One for each line, which may end before `x` does. */
  y?: ArrayLike<number>[];
  /** Where a vertical line is drawn. */
  marker?: number | undefined;
  /** Draws more, inside the axes. */
  draw?: (context: CanvasRenderingContext2D, scales: Scales) => void;
}

interface Props {
  label: string;
  /** Keep this one array for as long as the lines are the same. */
  lines: Line[];
  /** It is called again whenever a signal that it reads changes. */
  frame: () => Frame;
  hideX?: boolean;
  /** Each x is the logarithm of what the axis shows. */
  inDecades?: boolean;
  /** The distances that the ticks of y may have. */
  ySteps?: number[];
  onPoint?: (x: number | undefined) => void;
  onPick?: (x: number) => void;
  /** The part of `xRange` that is shown. With it, the user can drag or pinch to zoom. */
  zoom?: Zoom;
}

export type Zoom = Signal<Range | undefined>;

/** A zoom goes no deeper than this share of its values, which have few digits left by then. */
const NARROWEST = 1e-10;

/** uPlot finds ticks for moderate numbers only, so it gets others divided by a power of ten. */
function unitFor([low, high]: Range): number {
  const size = Math.max(Math.abs(low), Math.abs(high));
  return size > 1e14 || size < 1e-9 ? 10 ** Math.floor(Math.log10(size)) : 1;
}

class Plotter {
  readonly #plot: uPlot;
  #frame: Frame = { xRange: [0, 1], yRange: [0, 1] };
  /** The range of x before any zoom. */
  #whole: Range = [0, 1];
  #units = { x: 1, y: 1 };

  constructor(host: HTMLElement, props: () => Props, colors: Palette) {
    const { lines, hideX = false, inDecades, ySteps } = props();
    const axis = (name: "x" | "y"): uPlot.Axis => ({
      stroke: colors.muted,
      font: colors.font,
      grid: { stroke: colors.grid, width: 1 },
      ticks: { show: false },
      values: (_plot, ticks, _axis, _space, step) =>
        ticks.map((tick) =>
          hideX && name === "x"
            ? ""
            : formatAmong(tick * this.#units[name], step * this.#units[name]),
        ),
    });
    const scale = (name: "x" | "y"): uPlot.Scale => ({
      time: false,
      range: () => {
        const [low, high] = this.#frame[`${name}Range`];
        return [low / this.#units[name], high / this.#units[name]];
      },
    });
    const options: uPlot.Options = {
      width: 0,
      height: 0,
      padding: [8, 18, hideX ? 2 : 0, 0],
      pxAlign: false,
      legend: { show: false },
      select: { show: true, left: 0, top: 0, width: 0, height: 0 },
      cursor: { show: false },
      scales: { x: scale("x"), y: scale("y") },
      axes: [
        {
          ...axis("x"),
          size: hideX ? 4 : 24,
          gap: 6,
          space: (_plot, _axis, low, high) => 60 + 7 * formatAmong(high, (high - low) / 100).length,
          ...(inDecades && decadeAxis(hideX)),
        },
        {
          ...axis("y"),
          size: (_plot, labels?: string[]) => widthFor(labels),
          gap: 8,
          space: (_plot, _axis, _low, _high, height) => (height < 100 ? 14 : 32),
          ...(ySteps && { incrs: ySteps }),
        },
      ],
      series: [
        {},
        ...lines.map(({ color, width = 1.5, alpha = 1 }) => {
          const stroke = color(colors);
          return { stroke, fill: stroke, width, alpha, points: { show: false }, paths: linePath };
        }),
      ],
      hooks: {
        draw: [
          () => {
            this.#drawMore(colors);
          },
        ],
      },
    };
    this.#plot = new uPlot(options, [[], ...lines.map(() => [])], host);
    this.#listen(props);
  }

  #listen(props: () => Props): void {
    const plot = this.#plot;
    const valueAt = (share: number) =>
      plot.posToVal(share * plot.over.clientWidth, "x") * this.#units.x;
    const zoomTo = (range: Range | undefined) => {
      const { zoom } = props();
      if (zoom) zoom.value = range;
    };
    listen(plot.over, {
      point: (at) => props().onPoint?.(at === undefined ? at : valueAt(at)),
      pick: (at) => props().onPick?.(valueAt(at)),
      mark: ([from, to] = [0, 0]) => {
        const { clientWidth: width, clientHeight: height } = plot.over;
        if (props().zoom)
          plot.setSelect({ left: from * width, width: (to - from) * width, top: 0, height }, false);
      },
      zoom: ([from, to]) => {
        const [least, most] = this.#whole;
        const [low, high] = [Math.max(valueAt(from), least), Math.min(valueAt(to), most)];
        if (low === least && high === most) zoomTo(undefined);
        else if (high - low > NARROWEST * Math.max(-low, high)) zoomTo([low, high]);
      },
      reset: () => {
        zoomTo(undefined);
      },
    });
  }

  show(frame: Frame, zoom: Range | undefined, width: number, height: number): void {
    this.#whole = frame.xRange;
    const xRange = padded(zoom ?? frame.xRange, 0);
    this.#frame = { ...frame, xRange, yRange: padded(frame.yRange, 0.07) };
    this.#units = { x: unitFor(this.#frame.xRange), y: unitFor(this.#frame.yRange) };
    const scaled = (values: ArrayLike<number>, unit: number) =>
      (unit === 1 ? values : Float64Array.from(values, (value) => value / unit)) as Float64Array;
    const { x = [], y = [] } = frame;
    const plot = this.#plot;
    // A batch draws at once, before the arrays can change.
    plot.batch(() => {
      if (plot.width !== width || plot.height !== height) plot.setSize({ width, height });
      plot.setData([scaled(x, this.#units.x), ...y.map((line) => scaled(line, this.#units.y))]);
    });
  }

  destroy(): void {
    this.#plot.destroy();
  }

  #drawMore(colors: Palette): void {
    const { ctx: context, bbox: box } = this.#plot;
    const { xRange, yRange, marker, draw } = this.#frame;
    const share = (value: number, [low, high]: Range) => (value - low) / (high - low);
    const scales: Scales = {
      x: (value) => box.left + box.width * share(value, xRange),
      y: (value) => box.top + box.height * (1 - share(value, yRange)),
    };
    context.save();
    context.beginPath();
    context.rect(box.left - 1, box.top, box.width + 2, box.height);
    context.clip();
    if (marker !== undefined) {
      context.fillStyle = colors.highlight;
      context.fillRect(Math.round(scales.x(marker)), box.top, devicePixelRatio, box.height);
    }
    draw?.(context, scales);
    context.restore();
  }
}

/** Stacked plots line up as long as their labels are of a usual length. */
function widthFor(labels: string[] | undefined): number {
  return Math.max(58, 14 + 7 * Math.max(0, ...(labels ?? []).map((label) => label.length)));
}

export function Chart(props: Props) {
  const [host, size] = useSize<HTMLDivElement>();
  const plotter = useSignal<Plotter | undefined>(undefined);
  const latest = useRef(props);
  latest.current = props;
  const colors = palette.value;
  useLayoutEffect(() => {
    const made = host.current && new Plotter(host.current, () => latest.current, colors);
    plotter.value = made ?? undefined;
    return () => {
      plotter.value = undefined;
      made?.destroy();
    };
  }, [props.lines, props.hideX, colors]);
  useDrawing(() => {
    const { width, height } = size.value;
    if (width > 0) plotter.value?.show(props.frame(), props.zoom?.value, width, height);
  }, [props.frame, props.zoom]);
  return <div class="chart" role="img" aria-label={props.label} ref={host} />;
}

export function ShowAll({ zoom }: { zoom: Zoom }) {
  return zoom.value ? (
    <button class="small unzoom" onClick={() => (zoom.value = undefined)}>
      Show all
    </button>
  ) : null;
}
