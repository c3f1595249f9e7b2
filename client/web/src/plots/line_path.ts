import type uPlot from "uplot";

/**
 * A series as a line through at most four of its points in each column of pixels: the first, the
 * lowest, the highest and the last (Jugel and others, M4). They keep their own x, where uPlot's
 * thinning would put all four at one, and turn a smooth curve into stairs. A column that the line
 * crosses again and again is filled, which looks the same and is far quicker to draw.
 */
export const linePath: uPlot.Series.PathBuilder = (plot, series) => {
  const [xs, ys] = [plot.data[0], plot.data[series] as ArrayLike<number>];
  const scaleOf = (name: string) => {
    const { min = 0, max = 1 } = plot.scales[name] ?? {};
    const [from, to] = [plot.valToPos(min, name, true), plot.valToPos(max, name, true)];
    return (value = NaN) => from + ((value - min) / (max - min)) * (to - from);
  };
  const [x, y] = [scaleOf("x"), scaleOf("y")];
  const [stroke, fill] = [new Path2D(), new Path2D()];
  for (let first = 0, end = 0; first < ys.length; first = end) {
    const left = Math.floor(x(xs[first]));
    let [low, high, travel] = [first, first, 0];
    for (end = first + 1; end < ys.length && x(xs[end]) < left + 1; ++end) {
      const value = ys[end] ?? NaN;
      if (value < (ys[low] ?? NaN)) low = end;
      if (value > (ys[high] ?? NaN)) high = end;
      travel += Math.abs(value - (ys[end - 1] ?? NaN));
    }
    const [top, bottom] = [y(ys[high]), y(ys[low])];
    if (bottom - top > 4 && travel > 2 * ((ys[high] ?? NaN) - (ys[low] ?? NaN))) {
      fill.rect(left, top, 1, bottom - top);
      stroke.lineTo(x(xs[first]), y(ys[first]));
      stroke.moveTo(x(xs[end - 1]), y(ys[end - 1]));
      continue;
    }
    for (const row of new Set([first, Math.min(low, high), Math.max(low, high), end - 1])) {
      stroke.lineTo(x(xs[row]), y(ys[row]));
    }
  }
  return { stroke, fill };
};
