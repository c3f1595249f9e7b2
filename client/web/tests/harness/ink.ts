import type { Locator } from "playwright-core";

/** In shares of the plot's area, from its left and from its bottom. NaN if there is no such pixel. */
export interface Extent {
  left: number;
  right: number;
  bottom: number;
  top: number;
  /** Of the area, how much they cover. */
  share: number;
}

/** Where a chart has pixels of one of the theme's colours, such as "series-0", up to a share of its width. */
export function inkOf(chart: Locator, color: string, upTo = 1): Promise<Extent> {
  return chart.evaluate(
    (host, [name, reach]) => {
      const canvas = host.querySelector("canvas");
      const area = host.querySelector(".u-over")?.getBoundingClientRect();
      const hex = getComputedStyle(host).getPropertyValue(`--${name}`).trim();
      const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
      const [xs, ys]: [number[], number[]] = [[], []];
      if (canvas && area && area.width > 0) {
        const { left, top } = canvas.getBoundingClientRect();
        const [width, height] = [Math.floor(area.width), Math.floor(area.height)];
        const image = canvas
          .getContext("2d")
          ?.getImageData(area.left - left, area.top - top, width, height);
        const data = image?.data ?? [];
        for (let i = 0; i < data.length; i += 4) {
          const isAlike = wanted.every((value, c) => Math.abs((data[i + c] ?? 0) - value) < 8);
          if (!isAlike || (data[i + 3] ?? 0) < 180 || (i / 4) % width > reach * width) continue;
          xs.push((((i / 4) % width) + 0.5) / width);
          ys.push(1 - (Math.floor(i / 4 / width) + 0.5) / height);
        }
      }
      const ends = (values: number[]) => [
        values.sort((a, b) => a - b)[0] ?? NaN,
        values.at(-1) ?? NaN,
      ];
      const [[left = NaN, right = NaN], [bottom = NaN, top = NaN]] = [ends(xs), ends(ys)];
      return {
        left,
        right,
        bottom,
        top,
        share: xs.length / ((area?.width ?? 0) * (area?.height ?? 0)),
      };
    },
    [color, upTo] as const,
  );
}
