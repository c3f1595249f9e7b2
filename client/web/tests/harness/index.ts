// Runs tests against the built server, in Chromium and in Firefox.

import { test } from "node:test";
import { BROWSERS, type BrowserName } from "./browsers";
import { PAGE } from "./proxy";
import { Scene } from "./scene";
import { ROUTES, type Route } from "./server";

export { Dashboard } from "./dashboard";
export { inkOf } from "./ink";
export type { Scene } from "./scene";
export { until } from "./waiting";

/** Between them, every test meets both browsers, TLS and the proxy. */
const USUAL_ROUTE: Record<BrowserName, Route> = { chromium: "http", firefox: "proxy" };

export function parseCsv(text: string): { header: string; rows: number[][] } {
  const [header = "", ...lines] = text.trimEnd().split("\n");
  return { header, rows: lines.map((line) => line.split(",").map(Number)) };
}

/**
 * Runs the tests one after another in each browser, each in a scene of its own. The program's
 * arguments choose those that have all of them in their name, as "firefox" and "typo" do.
 */
export function browserTests(
  tests: Record<string, (scene: Scene) => Promise<void>>,
  { byEveryRoute = false } = {},
): void {
  for (const browser of Object.keys(BROWSERS) as BrowserName[]) {
    const routes = PAGE ? (["proxy"] as const) : byEveryRoute ? ROUTES : [USUAL_ROUTE[browser]];
    const chosen = Object.entries(tests)
      .flatMap(([name, body]) =>
        routes.map((route) => ({ name: `${browser}, ${route}: ${name}`, route, body })),
      )
      .filter(({ name }) => process.argv.slice(2).every((word) => name.includes(word)));
    if (chosen.length === 0) continue;
    test(browser, async (suite) => {
      const launched = await BROWSERS[browser]();
      try {
        for (const { name, route, body } of chosen) {
          await suite.test(name, async () => {
            const scene = new Scene(launched, browser, route);
            await body(scene).finally(() => scene.close());
          });
        }
      } finally {
        await launched.close();
      }
    });
  }
}
