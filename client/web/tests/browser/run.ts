import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Dashboard, parseCsv, until, type Tests } from "../harness";

const DECAY =
  "{inputs: {k: 1}, odes: {x: -k*x}, initial: {x: 1}, simulation: {t_end: 1, dt: 0.125}}";

/** The page shows five digits. */
function isShownAs(shown: number, value: number | undefined): boolean {
  return shown === Number(value?.toPrecision(5));
}

export const tests: Tests = {
  async "the waterwheel turns from the start, and stops and continues on one trajectory"(scene) {
    const app = await scene.open();
    await app.region("Ring").waitFor();
    for (const region of ["Ring", "Phase portrait", "Time series"]) {
      const before = await app.picture(region);
      await until(async () => (await app.picture(region)) !== before);
    }
    await app.press("Stop");
    await app.status("Run", "Stopped");
    const stoppedAt = await app.time();
    await app.press("Continue");
    await until(async () => (await app.time()) > stoppedAt);
    await app.press("Stop");
    await app.status("Run", "Stopped");

    // The motion is chaotic, so only the very same run has these bits.
    const native = parseCsv(scene.malkus("simulate", "waterwheel"));
    const saved = parseCsv(await app.downloadCsv());
    assert.deepEqual(saved, { ...native, rows: native.rows.slice(0, saved.rows.length) });
    assert.equal(saved.rows.at(-1)?.[0]?.toFixed(1), (await app.time()).toFixed(1));
    assert.ok(isShownAs(await app.reading("omega"), saved.rows.at(-1)?.[1]));

    await app.page.getByLabel("Speed").selectOption("Full speed");
    await app.press("Continue");
    await app.status("Run", "Finished · 50,001 rows");
    assert.ok(isShownAs(await app.reading("omega"), native.rows.at(-1)?.[1]));
    assert.deepEqual(parseCsv(await app.downloadCsv()), native);
  },

  async "a slider reruns the model, and a run goes on past its end"(scene) {
    const app = await scene.openEmpty();
    await app.run(DECAY);
    await until(async () => isShownAs(await app.reading("x"), Math.exp(-1)));
    await app.page.getByRole("slider", { name: "k", exact: true }).press("End");
    await until(async () => isShownAs(await app.reading("x"), Math.exp(-2)));
    await app.press("Continue");
    await until(async () => isShownAs(await app.reading("x"), Math.exp(-4)));
    const { rows } = parseCsv(await app.downloadCsv());
    assert.deepEqual(
      rows.map(([t]) => t),
      Array.from({ length: 17 }, (_, i) => i / 8),
    );
    // A signal in place of a number, with the later end: x = exp(-t^2/2).
    await app.enter("k", "t");
    await until(async () => isShownAs(await app.reading("x"), Math.exp(-2)));
  },

  async "the URL holds the example and its settings"(scene) {
    const app = await scene.open("example=food_web");
    await app.page.getByLabel("Model").selectOption("lorenz");
    await app.enter("rho", "14");
    await app.enter("End time", "3");
    await app.press("Remove y");
    await app.page.waitForURL(/#example=lorenz&set.rho=14&t_end=3&record=x,z$/);
    const other = new Dashboard(await scene.visit(app.page.url()), app.server);
    await other.status("Run", "301 rows");
    assert.deepEqual(
      parseCsv(await other.downloadCsv()),
      parseCsv(scene.malkus("simulate", "lorenz", "--set=rho=14", "--t-end=3", "--record=x,z")),
    );
    await app.page.goBack();
    await app.page.getByRole("heading", { name: "food_web" }).waitFor();
    await other.page.goto(`${app.server.url}#example=lorenz&set.rh=14`);
    await other.alert("set.rh").waitFor();
  },

  async "any model with arrays can have a ring, and the portrait turns by keyboard"(scene) {
    const app = await scene.open("example=epidemic", { reducedMotion: "reduce" });
    await app.status("Run", "Finished");
    assert.equal(await app.region("Ring").count(), 0);
    const before = await app.picture("Phase portrait");
    await app.region("Phase portrait").getByRole("img").press("ArrowLeft");
    await until(async () => (await app.picture("Phase portrait")) !== before);
    await app.page.getByLabel("Show arrays on a ring").check();
    assert.equal(await app.region("Ring").getByLabel("Sizes").inputValue(), "towns.ill");

    const fireflies = `
      odes: {turn: 1}
      children:
        fireflies:
          replicate: 5
          odes: {glow: sin(phase) - glow, phase: 1 + index}
      simulation: {t_end: 2}`;
    await app.run(fireflies);
    await app.status("Run", "Finished");
    assert.equal(await app.region("Ring").count(), 0);
    for (const angles of ["fireflies.phase", "turn"]) {
      await app.run(
        `${fireflies}\n      picture: {ring: {sizes: fireflies.glow, angles: ${angles}}}`,
      );
      const pickers = app.region("Ring").getByRole("combobox");
      await until(async () => (await pickers.first().inputValue()) === angles);
      assert.equal(await pickers.nth(1).inputValue(), "fireflies.glow");
      assert.equal(await pickers.nth(2).inputValue(), "discs");
    }
  },

  async "one angle turns a ring as an array of evenly spaced angles does"(scene) {
    const app = await scene.openEmpty({ reducedMotion: "reduce" });
    await app.run(`
      inputs: {m: [1, 2, 3, 4]}
      odes: {turn: 1}
      outputs: {each: "turn + [0, 1, 2, 3]*pi/2"}
      simulation: {t_end: 1, record: [turn]}
      picture: {ring: {sizes: m, angles: turn}}`);
    const angles = app.region("Ring").getByLabel("Angles");
    await app.status("Run", "Finished");
    const turned = await app.picture("Ring");
    await angles.selectOption("evenly spaced");
    await until(async () => (await app.picture("Ring")) !== turned);
    await angles.selectOption("each");
    await until(async () => (await app.picture("Ring")) === turned);
  },

  async "a failed run says when and why, and keeps its rows"(scene) {
    const app = await scene.openEmpty();
    // x = 1/(1 - t).
    await app.run("{odes: {x: x**2}, initial: {x: 1}, simulation: {t_end: 2, dt: 0.3}}");
    await app.alert(/The run failed at t = (1|1\.0000\d+|0\.9999\d+): .*\bx\b/).waitFor();
    assert.ok(isShownAs(await app.reading("x"), 10));
    assert.equal(parseCsv(await app.downloadCsv()).rows.length, 4);
    await app.enter("Row spacing", "-1");
    await app.alert(/dt/).waitFor();
    assert.ok(await app.page.getByRole("button", { name: "Download CSV" }).isDisabled());
  },

  async "a row wider than a message is put together"(scene) {
    const model =
      "{children: {c: {replicate: 40000, outputs: {u: index + t}}}, odes: {x: 1}, simulation: {t_end: 1, dt: 0.5, record: [c.u, x]}}";
    writeFileSync(join(scene.folder, "wide.yaml"), model);
    const app = await scene.openEmpty();
    await app.run(model);
    await app.status("Run", "3 rows");
    assert.deepEqual(
      parseCsv(await app.downloadCsv()),
      parseCsv(scene.malkus("simulate", "wide.yaml")),
    );
  },

  async "every view fits a narrow screen, in the system's theme or the chosen one"(scene) {
    const app = await scene.open("speed=0&t_end=20", {
      viewport: { width: 360, height: 640 },
      colorScheme: "dark",
    });
    const landmarks = {
      Run: "canvas",
      Edit: ".cm-line",
      Diagram: ".block",
      Fit: "form",
      Calibrate: "form",
      Sweep: "form",
      Control: ".plane",
    };
    for (const [view, landmark] of Object.entries(landmarks)) {
      await app.follow(view);
      await app.page.locator(landmark).first().waitFor();
      assert.equal(await app.page.evaluate(() => document.documentElement.scrollWidth), 360, view);
    }
    await app.press("Inputs and settings");
    await app.enter("gamma", "3");
    await app.press("Light theme");
    await app.page.reload();
    await app.page.getByRole("button", { name: "Dark theme" }).waitFor();
    assert.equal(
      await app.page.evaluate(() => getComputedStyle(document.body).colorScheme),
      "light",
    );
  },
};
