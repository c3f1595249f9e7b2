// Pictures are true, and a phone can read them.

import assert from "node:assert/strict";
import type { Locator } from "playwright-core";
import { parseCsv, until, type Dashboard, type Tests } from "../harness";

const PHONE = { viewport: { width: 360, height: 640 } };

function plotOf(app: Dashboard): Locator {
  return app.region("Time series").locator(".u-over").first();
}

async function pointAt(app: Dashboard, share: number): Promise<void> {
  const { x = 0, y = 0, width = 0, height = 0 } = (await plotOf(app).boundingBox()) ?? {};
  await app.page.mouse.move(x + share * width, y + height / 2);
}

async function dragAcross(app: Dashboard, from: number, to: number): Promise<void> {
  await pointAt(app, from);
  await app.page.mouse.down();
  await pointAt(app, to);
  await app.page.mouse.up();
}

function fetched({ page }: Dashboard): Promise<void> {
  return page.locator("[aria-label='Time series'][aria-busy=false]").waitFor();
}

export const tests: Tests = {
  async "a zoom into a long run shows the run's own rows"(scene) {
    const app = await scene.open("example=lorenz&t_end=10000");
    await app.status("Run", "Finished");
    for (let zooms = 0; zooms < 2; ++zooms) await dragAcross(app, 0.5, 0.52);
    await fetched(app);
    const csv = scene.malkus("simulate", "lorenz", "--t-end=10000").split("\n");
    const times = new Set<number>();
    // The window is about 4 long. Of its 400 rows, the page had kept a dozen.
    for (let share = 0.3; share < 0.4; share += 0.01) {
      await pointAt(app, share);
      const t = await app.time();
      times.add(t);
      const [row] = parseCsv(`\n${csv[1 + Math.round(t * 100)] ?? ""}`).rows;
      assert.equal(await app.reading("x"), Number(row?.[1]?.toPrecision(5)));
    }
    assert.ok(times.size >= 10, [...times].join());
  },

  async "a zoom into a run that the server thinned does too"(scene) {
    const app = await scene.openEmpty();
    await app.run("{outputs: {y: sin(t)}, simulation: {t_end: 2e5, dt: 0.01}}");
    await app.status("Run", "Finished");
    for (let zooms = 0; zooms < 3; ++zooms) await dragAcross(app, 0.1, 0.13);
    await fetched(app);
    const values = new Set<number>();
    for (const share of [0.2, 0.3, 0.4, 0.5]) {
      await pointAt(app, share);
      values.add(await app.reading("y"));
      assert.ok(Math.abs((await app.reading("y")) - Math.sin(await app.time())) < 1e-4);
    }
    assert.equal(values.size, 4);
  },

  async "a speed that only rises has no peaks"(scene) {
    const app = await scene.open("example=falling_object&view=sweep");
    await app.press("Sweep");
    await app.status("Sweep", "Finished");
    const canvas = app.region("Bifurcation diagram").locator("canvas");
    // Peaks are blue, and last values are green.
    const [blue, green] = await canvas.evaluate((element: HTMLCanvasElement) => {
      const { data = [] } =
        element.getContext("2d")?.getImageData(0, 0, element.width, element.height) ?? {};
      const count = (channel: number, other: number) =>
        Array.from(data).filter(
          (value, i) =>
            i % 4 === channel &&
            (data[i - channel + 3] ?? 0) > 99 &&
            value > (data[i - channel + other] ?? 0) + 25 &&
            value > (data[i - channel] ?? 0) + 99,
        ).length;
      return [count(2, 1), count(1, 2)];
    });
    assert.ok(blue === 0 && green > 300, `${blue} blue, ${green} green`);
  },

  async "a long equation breaks before a sign, and never after it"(scene) {
    const app = await scene.openEmpty(PHONE);
    const terms = Array.from({ length: 14 }, (_, i) => `${i % 2 ? 0.3 : 3e-9}*x**${i + 2}`);
    await app.run(`{odes: {x: ${terms.join(" - ")}}, simulation: {t_end: 1}}`);
    await app.follow("Diagram");
    await app.equations();
    const lines = await app.page.locator(".katex-html > .base").evaluateAll((bases) => {
      const texts = [""];
      let right = -Infinity;
      for (const base of bases) {
        if (base.getBoundingClientRect().left < right - 1) texts.push("");
        right = base.getBoundingClientRect().right;
        texts.push(`${texts.pop() ?? ""}${base.textContent}`);
      }
      return texts;
    });
    assert.ok(lines.length > 2);
    for (const line of lines.slice(1)) assert.match(line, /^−(0\.3|3×10).*[^−×]$/);
  },

  async "the diagram has the wires of a nested component's parameter, time, start and event"(
    scene,
  ) {
    const app = await scene.openEmpty();
    await app.run(`
      time: s
      parameters: {peak: 2, start: 1, top: 3}
      children:
        farm:
          children: {sun: {inputs: [hour, most], outputs: {light: most*hour}}}
          directed_wires: [[s, sun.hour], [peak, sun.most]]
          odes: {x: 1}
          initial: {x: start}
          events: [{when: x > top, set: {x: 0}}]`);
    await app.follow("Diagram");
    await app.follow("Open farm");
    await app.page.getByRole("link", { name: "Open sun" }).waitFor();
    const diagram = app.region("Diagram");
    assert.equal(await diagram.locator(".wire").count(), 4);
    assert.equal(await diagram.locator(".pill.parameter, .pill.time").count(), 4);
  },

  async "on a phone, fingers zoom and the names of axes are whole"(scene) {
    const app = await scene.open("example=pid_control", {
      ...PHONE,
      hasTouch: scene.browser === "chromium",
    });
    await app.status("Run", "Finished");
    await app.page.evaluate(() => {
      const { prototype } = CanvasRenderingContext2D;
      const { fillText } = Object.getOwnPropertyDescriptors(prototype);
      prototype.fillText = function (text, x, y, most) {
        const size = this.measureText(text);
        const isWhole = [x - size.actualBoundingBoxLeft, x + size.actualBoundingBoxRight].every(
          (end) => {
            const at = this.getTransform().transformPoint({ x: end, y });
            return Math.min(at.x, at.y, this.canvas.width - at.x, this.canvas.height - at.y) > -1;
          },
        );
        if (/[a-z]\./.test(text)) document.body.classList.add(isWhole ? "whole" : "cut");
        fillText.value?.call(this, text, x, y, most);
      };
    });
    for (let turns = 0; turns < 12; ++turns)
      await app.region("Phase portrait").getByRole("img").press("ArrowLeft");
    assert.equal(await app.page.evaluate(() => document.body.className), "whole");

    // Only Chromium lets a test touch the screen.
    if (scene.browser !== "chromium") return;
    await plotOf(app).scrollIntoViewIfNeeded();
    const { x = 0, y = 0, width = 0 } = (await plotOf(app).boundingBox()) ?? {};
    const devtools = await app.page.context().newCDPSession(app.page);
    const swipe = async (...fingers: [from: number, to: number][]) => {
      for (let step = 0; step <= 8; ++step) {
        const touchPoints = fingers.map(([from, to], id) => ({
          id,
          x: x + width * (from + ((to - from) * step) / 8),
          y: y + 20,
        }));
        await devtools.send("Input.dispatchTouchEvent", {
          type: step > 0 ? "touchMove" : "touchStart",
          touchPoints,
        });
      }
      await devtools.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    };
    const timeAt = async (share: number) => {
      await pointAt(app, share);
      return app.time();
    };
    await swipe([0.25, 0.75]);
    await until(async () => Math.abs((await timeAt(0.1)) - 6) < 0.2);
    // The times 9 and 11 stay under the fingers.
    await swipe([0.4, 0.1], [0.6, 0.9]);
    await until(async () => Math.abs((await timeAt(0.1)) - 9) < 0.2);
    await app.press("Show all");
    await until(async () => Math.abs((await timeAt(0.1)) - 2) < 0.2);
  },
};
