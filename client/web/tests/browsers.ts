// Runs the tests of the folder "browser" against the built server. They share one start of each browser,
// which costs more than most of them do. The program's arguments choose those that have all of them in
// their name, as "firefox" and "typo" do.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import type { Tests } from "./harness";
import { BROWSERS, type BrowserName } from "./harness/browsers";
import { PAGE } from "./harness/proxy";
import { Scene } from "./harness/scene";
import { ROUTES, type Route } from "./harness/server";
import { Windows } from "./harness/windows";

/** Between them, every test meets both browsers, TLS and the proxy. */
const USUAL_ROUTE: Record<BrowserName, Route> = { chromium: "http", firefox: "proxy" };

const folder = new URL("browser/", import.meta.url);
const topics = await Promise.all(
  readdirSync(folder)
    .filter((file) => file.endsWith(".mjs"))
    .map(async (file) => ({
      topic: file.replace(".mjs", ""),
      ...((await import(new URL(file, folder).href)) as {
        tests: Tests;
        testsOfEveryRoute?: Tests;
      }),
    })),
);

function chosenFor(browser: BrowserName) {
  const by = (routes: readonly Route[], topic: string, tests: Tests) =>
    Object.entries(tests).flatMap(([name, body]) =>
      (PAGE ? (["proxy"] as const) : routes).map((route) => ({
        name: `${browser}, ${route}, ${topic}: ${name}`,
        route,
        body,
      })),
    );
  return topics
    .flatMap(({ topic, tests, testsOfEveryRoute = {} }) => [
      ...by([USUAL_ROUTE[browser]], topic, tests),
      ...by(ROUTES, topic, testsOfEveryRoute),
    ])
    .filter(({ name }) => process.argv.slice(2).every((word) => name.includes(word)));
}

const browsers = (Object.keys(BROWSERS) as BrowserName[]).filter(
  (each) => chosenFor(each).length > 0,
);
assert.ok(browsers.length > 0, "no test has those words in its name");
for (const browser of browsers) {
  test(browser, async (suite) => {
    const launched = await BROWSERS[browser]();
    const windows = new Windows(launched);
    try {
      for (const { name, route, body } of chosenFor(browser))
        await suite.test(name, () => new Scene(windows, browser, route).play(body));
    } finally {
      await launched.close();
    }
  });
}
