// What the browser tests are written with.

import type { Scene } from "./scene";

export { Dashboard } from "./dashboard";
export { inkOf } from "./ink";
export type { Scene } from "./scene";
export { until } from "./waiting";

/** By name. Each gets a scene of its own. */
export type Tests = Record<string, (scene: Scene) => Promise<void>>;

export function parseCsv(text: string): { header: string; rows: number[][] } {
  const [header = "", ...lines] = text.trimEnd().split("\n");
  return { header, rows: lines.map((line) => line.split(",").map(Number)) };
}
