import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inkOf, until, type Dashboard, type Scene, type Tests } from "../harness";

// x = x(0) + a*b*t, so the least squares are those of a straight line.
const RAMP = "{inputs: {a: 1, b: 1}, odes: {x: a*b}, simulation: {t_end: 19}}";
const TIMES = Array.from({ length: 20 }, (_, i) => i);
const HEIGHTS = TIMES.map((t) => 5 + 2 * t + (((t * t * 7) % 11) - 5) / 10);
const rows = (heading: string) => [heading, ...TIMES.map((t) => [t, HEIGHTS[t]].join())].join("\n");

const mean = (values: number[]) => values.reduce((sum, value) => sum + value) / values.length;
const SLOPE = mean(HEIGHTS.map((x, t) => x * (t - 9.5))) / mean(TIMES.map((t) => (t - 9.5) ** 2));
const START = mean(HEIGHTS) - 9.5 * SLOPE;

function tick(app: Dashboard, path: string): Promise<void> {
  return app.page.getByRole("checkbox", { name: path, exact: true }).check();
}

/** The value, and the ends of its interval. */
async function estimate(app: Dashboard, path: string): Promise<number[]> {
  const heading = app.page.getByRole("rowheader", { name: path, exact: true });
  const cells = app.region("Estimates").getByRole("row").filter({ has: heading }).getByRole("cell");
  await cells.first().waitFor();
  const text = (await cells.allTextContents()).join(" ").replace(/−/g, "-");
  return text.match(/-?\d[\d.e-]*/g)?.map(Number) ?? [];
}

function assertNear(actual: number[], expected: number[], tolerance: number): void {
  const isNear = expected.every((value, i) => Math.abs((actual[i] ?? NaN) - value) <= tolerance);
  assert.ok(isNear, `${actual.join()} against ${expected.join()}`);
}

/** Written by openpyxl, with a sheet for each name. */
function workbook(scene: Scene, sheets: Record<string, unknown[][]>): Buffer {
  const path = join(scene.folder, "book.xlsx");
  const script = `
import json, sys, openpyxl
book = openpyxl.Workbook(write_only=True)
for name, rows in json.load(sys.stdin).items():
    sheet = book.create_sheet(name)
    for row in rows:
        sheet.append(row)
book.save(sys.argv[1])`;
  execFileSync("/usr/bin/python3", ["-c", script, path], { input: JSON.stringify(sheets) });
  return readFileSync(path);
}

export const tests: Tests = {
  async "the curve closes on the data, and the estimates go into the model"(scene) {
    const app = await scene.open("file=none&view=calibrate");
    await app.drop({ "ramp.yaml": `${RAMP} # for log.csv`, "log.csv": rows("time,height [m]") });
    await app.alert("No column is named after a variable").waitFor();
    await app.page.getByLabel("Role of height").selectOption("measures");
    await app.page.getByLabel("What height measures").fill("x");
    await app.page.keyboard.press("Tab");
    const chart = app.region("Model over the measurements").getByRole("img");
    // The guess ends at 19, and the data at 43.
    await until(async () => (await inkOf(chart, "highlight")).top < 0.5);
    await app.press("Calibrate");
    await app.alert("Tick what to estimate").waitFor();

    await tick(app, "a");
    await tick(app, "x.init");
    await app.press("Calibrate");
    await app.status("Calibration", "Finished");
    writeFileSync(join(scene.folder, "ramp.yaml"), RAMP);
    writeFileSync(join(scene.folder, "log.csv"), rows("t,x"));
    const native = scene.malkus(
      "calibrate",
      "ramp.yaml",
      "log.csv",
      "--estimate=a,x.init",
      "--json",
    );
    const { estimates } = JSON.parse(native) as {
      estimates: Record<string, { low: number; high: number }>;
    };
    const ends = (path: string) => [estimates[path]?.low ?? NaN, estimates[path]?.high ?? NaN];
    assertNear(await estimate(app, "a"), [SLOPE, ...ends("a")], 0.0005);
    assertNear(await estimate(app, "x.init"), [START, ...ends("x.init")], 0.005);
    await until(async () => {
      const [fit, data] = [await inkOf(chart, "series-0"), await inkOf(chart, "muted")];
      return Math.abs(fit.top - data.top) + Math.abs(fit.bottom - data.bottom) < 0.06;
    });

    // Another guess outdates the result, whose curve then leaves the plot.
    await app.enter("b", "2");
    await app.status("Calibration", "Outdated");
    assert.ok(await app.page.getByRole("button", { name: "Open as a model" }).isDisabled());
    await until(async () => Number.isNaN((await inkOf(chart, "series-0")).top));
    await app.press("Calibrate");
    await app.status("Calibration", "Finished");
    await app.press("Set in the sidebar");
    assertNear([Number(await app.field("a").inputValue())], [SLOPE / 2], 1e-5);
    await app.page.goBack();
    await app.press("Open as a model");
    await app.page.getByRole("heading", { name: "ramp-calibrated" }).waitFor();
    await until(async () => Math.abs((await app.reading("x")) - (START + 19 * SLOPE)) < 1e-3);
  },

  async "a search is watched and stopped, and doubts are shown"(scene) {
    const app = await scene.open("file=none&view=calibrate");
    await app.drop({ "ramp.yaml": RAMP, "log.csv": rows("t,x") });
    await app.region("Model over the measurements").waitFor();
    for (const path of ["a", "b", "x.init"]) await tick(app, path);
    await app.press("Calibrate");
    await app.region("Estimates").getByText("the data do not determine a and b").waitFor();
    assert.equal(await app.region("Estimates").getByText("not determined").count(), 2);

    await app.page.getByRole("checkbox", { name: "b", exact: true }).uncheck();
    await app.page.getByText("More options").click();
    await app.enter("Upper bound of a", "1.5");
    await app.press("Calibrate");
    await app.region("Estimates").getByText("at its bound", { exact: true }).waitFor();
    assertNear(await estimate(app, "x.init"), [mean(HEIGHTS) - 9.5 * 1.5], 0.05);

    // A fast wobble that x does not feel makes each search long.
    const slow = RAMP.replace("x: a*b", "x: a*b, y: cos(300*t)");
    await app.drop({ "slow.yaml": slow, "log.csv": rows("t,x") });
    await app.page.getByRole("checkbox", { name: "y.init" }).waitFor();
    for (const path of ["a", "x.init"]) await tick(app, path);
    await app.page
      .locator("details.more")
      .evaluate((more: HTMLDetailsElement) => (more.open = true));
    await app.enter("Searches", "100000");
    await app.press("Calibrate");
    await until(async () => Math.abs(((await estimate(app, "a"))[0] ?? NaN) - SLOPE) < 1e-3);
    const chart = app.region("Model over the measurements").getByRole("img");
    await until(async () => (await inkOf(chart, "series-0")).top > 0.9);
    await app.status("Calibration", "Running");
    await app.press("Stop");
    await app.status("Calibration", "Stopped");
    assert.equal(await app.page.getByRole("button", { name: "Open as a model" }).count(), 0);
  },

  async "a workbook is calibrated against, fitted, and read as a table"(scene) {
    // x' = 3u, where u is held at 1 and then at 2. Each run has its own start.
    const run = (name: string, start: number) =>
      TIMES.map((t) => [name, t, t < 10 ? 1 : 2, start + 3 * Math.max(t, 2 * t - 10)]);
    const decay = TIMES.map((t) => [t / 10, Math.exp(-t / 10)]);
    const book = workbook(scene, {
      runs: [["trial", "t", "u", "x"], ...run("first", 1), ...run("second", 7)],
      decay: [["t", "x"], ...decay],
    });
    const app = await scene.open("file=none&view=calibrate");
    await app.drop({ "tank.yaml": "{inputs: {u: 0, k: 1}, odes: {x: k*u}}", "book.xlsx": book });
    await app.alert("“Sheet”").waitFor();
    await app.enter("Sheet", "runs");
    await app.enter("Run column", "trial");
    await app.page.getByLabel("Between rows").selectOption("hold");
    const charts = app.region("Model over the measurements").getByRole("img");
    await until(async () => (await charts.count()) === 2);
    assert.equal(await app.page.getByRole("checkbox", { name: "u", exact: true }).count(), 0);
    for (const path of ["k", "x.init"]) await tick(app, path);
    await app.press("Calibrate");
    await app.status("Calibration", "Finished · 3 estimates");
    const values = await app.region("Estimates").locator("td b").allTextContents();
    assertNear(values.map(Number), [3, 1, 7], 1e-6);

    await app.follow("Run");
    await app.drop({ "book.xlsx": book });
    await app.alert("“Sheet”").waitFor();
    await app.enter("Sheet", "decay");
    await app.press("Fit the data");
    assert.match((await app.equations()).join(), /=-1\.000x$/);

    await app.drop({
      "lookup.yaml": "{tables: {f: {file: f.xlsx}}, odes: {x: f(1)}, simulation: {t_end: 1}}",
      "f.xlsx": workbook(scene, {
        f: [
          ["x", "y"],
          [0, 0],
          [2, 6],
        ],
      }),
    });
    await until(async () => (await app.reading("x")) === 3);
    await app.page.getByLabel("File", { exact: true }).selectOption("f.xlsx");
    await app.page.getByText("has no text to edit").waitFor();
    await app.press("Remove");
    await app.status("Problems", "1 error");
  },

  async "a long record may come before its model, and no line joins its thinned rows"(scene) {
    const app = await scene.open("file=none&view=calibrate");
    // Every third row is sent, and those are 1 and -1 in turn.
    const record = Array.from({ length: 9000 }, (_, i) => `${i},${Math.cos((i * Math.PI) / 3)}`);
    await app.drop({ "long.csv": ["t,y", ...record].join("\n") });
    await app.page.waitForURL(/long.csv/);
    await app.drop({ "wave.yaml": "{inputs: {a: 1}, outputs: {y: a*cos(t*pi/3)}}" });
    await app.page.getByText("3,000 of the 9,000 measurements").waitFor();
    const chart = app.region("Model over the measurements").getByRole("img");
    await app.enter("a", "0.5");
    await until(async () => Math.abs((await inkOf(chart, "highlight")).top - 0.72) < 0.02);
    assert.ok((await inkOf(chart, "highlight")).share < 0.05);
  },
};
