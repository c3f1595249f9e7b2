// Whatever a user writes appears as text: on the page, and in the command line's reports and plots.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Page } from "playwright-core";
import { type Tests } from "../harness";

// It has no slash or comma, so that it can also be a file's name and a column's.
const MARKUP = `"'><script>throw 1<script><img id=injected src=x onerror=throw(1)>&amp;`;
const quoted = JSON.stringify(MARKUP);
const MODEL = `
name: ${quoted}
description: ${quoted}
inputs: {k: 1}
children:
  part: {description: ${quoted}, odes: {x: y, y: -x}, initial: {x: 1}, ports: {x: {unit: ${quoted}, description: ${quoted}}}}
outputs: {z: k*part.x}
ports:
  k: {description: ${quoted}, unit: ${quoted}}
simulation: {t_end: 20}
`;

function csvWith(heading: string): string {
  const rows = Array.from({ length: 400 }, (_, i) =>
    [i / 20, Math.cos(i / 20), Math.sin(i / 20)].join(),
  );
  return [`t,"${heading.replace(/"/g, '""')}",y`, ...rows].join("\n");
}

async function assertNothingInjected(page: Page): Promise<void> {
  const made = await page.evaluate(
    () => document.querySelectorAll("#injected, script:not([src]), parsererror").length,
  );
  assert.equal(made, 0);
}

export const tests: Tests = {
  async "on the page"(scene) {
    const app = await scene.open(`example=${encodeURIComponent(MARKUP)}`);
    const shows = async (selector: string) => {
      await app.page
        .locator(selector)
        .filter({ hasText: MARKUP })
        .first()
        .waitFor({ state: "attached" });
      await assertNothingInjected(app.page);
    };
    await shows("main h2");
    await app.drop({ [`${MARKUP}.yaml`]: MODEL });
    for (const selector of ["h1", ".about p", "option", "aside small", "figcaption"])
      await shows(selector);
    await app.follow("Diagram");
    await shows("svg title");
    await app.drop({ "faulty.yaml": `${quoted}: 1` });
    await app.status("Problems", "1 error");
    await assertNothingInjected(app.page);
    await app.drop({ [`${MARKUP}.csv`]: csvWith(MARKUP) });
    for (const selector of [".chip", ".fitted small"]) await shows(selector);
    await app.enter("States", "<b>bold</b>");
    await app.press("Fit the data");
    await app.alert("<b>bold</b>").waitFor();
  },

  async "in reports and plots"(scene) {
    writeFileSync(join(scene.folder, `${MARKUP}.yaml`), MODEL);
    writeFileSync(join(scene.folder, `${MARKUP}.csv`), csvWith(MARKUP));
    scene.malkus("simulate", `${MARKUP}.yaml`, "--plot=run.svg");
    scene.malkus("sweep", `${MARKUP}.yaml`, "--vary=k=1:2:3", "--plot=sweep.svg");
    scene.malkus("distill", `${MARKUP}.yaml`, "--states=part.x,part.y", "--report=distill.html");
    scene.malkus("fit", `${MARKUP}.csv`, "--report=fit.html");
    const addressOf = (name: string) => pathToFileURL(join(scene.folder, name)).href;
    const page = await scene.visit(addressOf("fit.html"));
    for (const name of ["run.svg", "sweep.svg", "distill.html", "fit.html"]) {
      await page.goto(addressOf(name));
      await assertNothingInjected(page);
      assert.doesNotMatch(readFileSync(join(scene.folder, name), "utf8"), /<script|<img/, name);
      const text = await page.evaluate(() => document.documentElement.textContent);
      // A plot shows only paths, which cannot hold markup.
      assert.ok(text.includes(name.endsWith(".svg") ? "part.x" : MARKUP), name);
    }
  },
};
