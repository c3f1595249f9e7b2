// A result belongs to its settings.

import assert from "node:assert/strict";
import { parseCsv, until, type Dashboard, type Tests } from "../harness";

/** As a tap on a phone does, it leaves the focus in the field. */
function tap({ page }: Dashboard, name: string): Promise<void> {
  return page.getByRole("button", { name, exact: true }).dispatchEvent("click");
}

/** A browser counts two real clicks as one double click only if the machine is quick. */
async function doubleClick({ page }: Dashboard, selector: string): Promise<void> {
  for (const detail of [1, 2]) await page.locator(selector).dispatchEvent("click", { detail });
}

function csv(heading: string, row: (t: number) => number[]): string {
  return [heading, ...Array.from({ length: 600 }, (_, i) => [i / 50, ...row(i / 50)].join())].join(
    "\n",
  );
}

export const tests: Tests = {
  async "a fit takes what is typed, and is outdated by any change to its request"(scene) {
    const app = await scene.open("example=lorenz&view=fit&t_end=20");
    const [outdated, open] = [app.alert("Outdated"), app.page.getByText("Open as a model")];
    await app.field("rho").fill("33");
    await tap(app, "Fit this run");
    assert.match((await app.equations())[1] ?? "", /=33\.00x/);
    assert.equal(await outdated.count(), 0);

    await app.field("sigma").fill("11");
    await outdated.waitFor();
    assert.ok(await open.isDisabled());
    await app.enter("sigma", "");
    await outdated.waitFor({ state: "detached" });
    await app.enter("Degree", "2");
    await outdated.waitFor();
    await app.enter("Degree", "two");
    await app.press("Fit this run");
    await app.alert("must be a number").waitFor();
    await app.enter("Degree", "");
    await app.alert("must be a number").waitFor({ state: "detached" });

    // The text has not been checked yet when the fit starts.
    await app.follow("Edit");
    await app.retype("{inputs: {rho: 1}, odes: {x: -x*rho/100}, initial: {x: 1}}");
    await app.follow("Fit");
    await app.press("Fit this run");
    assert.match((await app.equations())[0] ?? "", /=-0\.3300x$/);
    await app.choose("example/food_web");
    await app.region("Equations").waitFor({ state: "detached" });
  },

  async "a sweep outlasts a click on it, but not another input or a faulty text"(scene) {
    const app = await scene.open("example=lorenz&view=sweep&sweep.vary=rho&sweep.runs=20");
    const plot = app.region("Bifurcation diagram").locator(".u-over");
    await app.press("Sweep");
    await app.status("Sweep", "Finished");
    await plot.click();
    const picked = await until(() => app.field("rho").inputValue());
    await app.status("Sweep", "Finished");

    await app.enter("sigma", "12");
    await app.status("Sweep", "Outdated");
    await plot.click({ force: true, position: { x: 30, y: 30 } });
    assert.equal(await app.field("rho").inputValue(), picked);
    await app.enter("sigma", "");
    await app.status("Sweep", "Finished");

    await app.follow("Edit");
    await app.field("Model text").press("Control+End");
    await app.page.keyboard.type("oops");
    await app.status("Problems", "error");
    await app.status("Run", "Outdated");
    await app.follow("Sweep");
    await app.status("Sweep", "Outdated");
  },

  async "Enter during a sweep starts the new one, and a double click does not stop it"(scene) {
    const app = await scene.open("example=lorenz&view=sweep&sweep.runs=20000&t_end=1e5");
    await doubleClick(app, "form button.primary");
    await app.status("Sweep", "Running");
    await app.enter("End time", "10");
    await app.field("Runs").fill("7");
    await app.field("Runs").press("Enter");
    await app.status("Sweep", "Finished · 7 runs");
    await until(() => app.server.log.includes("method=Sweep status=OK"));
    await until(() => app.server.log.includes("method=Sweep status=CANCELLED"));
    assert.equal(app.server.log.match(/method=Sweep/g)?.length, 2);
  },

  async "a file's columns stay with that file"(scene) {
    const app = await scene.open("example=lorenz&data.inputs=u");
    // x' = u - x.
    await app.drop({
      "driven.csv": csv("t,x,u", (t) => [Math.sin(t) + Math.exp(-t), Math.sin(t) + Math.cos(t)]),
    });
    assert.equal((await app.equations()).length, 1);
    await app.press("Open as a model");
    await app.page.getByRole("heading", { name: "driven-surrogate" }).waitFor();
    await app.follow("Fit");
    assert.equal(await app.field("Driven by").inputValue(), "u");
    assert.equal((await app.equations()).length, 1);
    assert.equal(await app.alert("Outdated").count(), 0);

    await app.drop({ "free.csv": csv("t,a,b", (t) => [Math.cos(t), Math.sin(t)]) });
    await app.region("Equations").getByText("free.csv").waitFor();
    assert.equal(await app.field("Driven by").inputValue(), "");
    await app.page.goBack();
    await app.page.getByRole("button", { name: "Remove driven.csv" }).waitFor();
    assert.equal(await app.field("Driven by").inputValue(), "u");
    await app.alert("Outdated").waitFor();
  },

  async "Continue moves the end time, and the CSV is that of the command line"(scene) {
    const app = await scene.open("example=lorenz");
    await app.status("Run", "5,001 rows");
    await doubleClick(app, "button.transport");
    await app.status("Run", "Finished · 10,001 rows");
    assert.equal(await app.field("End time").inputValue(), "100");
    await app.page.waitForURL(/t_end=100$/);
    const native = (...flags: string[]) =>
      parseCsv(scene.malkus("simulate", "lorenz", "--t-end=100", ...flags));
    assert.deepEqual(parseCsv(await app.downloadCsv()), native());
    await app.field("rho").fill("30");
    assert.deepEqual(parseCsv(await app.downloadCsv()), native("--set=rho=30"));
  },

  async "a setting that makes no difference to the run leaves it alone"(scene) {
    const app = await scene.open("example=waterwheel");
    await until(async () => (await app.time()) > 0);
    await app.press("Stop");
    await app.status("Run", "Stopped");
    const [time, cups] = [await app.time(), await app.picture("Ring")];
    await app.page.getByLabel("Marks").selectOption("discs");
    await app.page.getByLabel("Sizes").selectOption("buckets.m");
    await app.page.getByLabel("Axis 1").selectOption("y_cm");
    await app.enter("End time", "5000");
    await app.page.waitForURL(/t_end=5000/);
    assert.notEqual(await app.picture("Ring"), cups);
    await app.status("Run", "Stopped");
    assert.equal(await app.time(), time);
  },

  async "the sidebar shows whatever is set, and a slider overrules what was typed"(scene) {
    const app = await scene.open("file=model.yaml&set.g[1]=5&set.p39=7&init.x=2");
    const many = Array.from({ length: 40 }, (_, i) => `p${i}: 1`).join(", ");
    await app.run(
      `{inputs: {g: [1, 2], ${many}}, odes: {x: "g[1]*p39*p0"}, simulation: {t_end: 1}}`,
    );
    await until(async () => (await app.reading("x")) === 37);
    const values = ["g[1]", "p39", "x"].map((name) => app.field(name).inputValue());
    assert.deepEqual(await Promise.all(values), ["5", "7", "2"]);

    await app.field("p0").fill("9");
    // As a finger does, it leaves the focus in the field.
    await app.page.getByRole("slider", { name: "p0" }).evaluate((slider: HTMLInputElement) => {
      slider.value = "2";
      slider.dispatchEvent(new Event("input", { bubbles: true }));
    });
    await until(async () => (await app.reading("x")) === 72);
    await app.status("Run", "Finished");
    assert.equal(await app.field("p0").inputValue(), "2");
  },

  async "no CSV is saved of the last good text while the new one is faulty"(scene) {
    const app = await scene.open("example=lorenz&view=edit&t_end=1");
    await app.status("Run", "Finished");
    // So the fault is not known yet when the button is pressed.
    app.server.freeze();
    await app.retype("odes: {x: y}");
    await app.follow("Run");
    await app.press("Download CSV");
    app.server.thaw();
    await app.alert("needs a model with no errors").waitFor();
  },
};
