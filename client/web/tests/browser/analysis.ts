import assert from "node:assert/strict";
import { until, type Dashboard, type Tests } from "../harness";

/** Each equation's right side, as the TeX that was typeset. */
async function rates(app: Dashboard): Promise<string[]> {
  await app.region("Verdict").waitFor();
  return (await app.equations()).map((tex) => tex.slice(tex.indexOf("=")));
}

export const tests: Tests = {
  async "the fit finds Lorenz's equations in the waterwheel, and the surrogate opens"(scene) {
    const app = await scene.open("view=fit&t_end=1500&speed=0");
    await app.press("Fit this run");
    const forms = (await rates(app)).map((tex) =>
      tex.replace(/[\d.]+/g, "#").replace(/_\\textcm/g, ""),
    );
    assert.deepEqual(forms, ["=-#\\omega-#x", "=-#x-#\\omegay", "=#-#y+#\\omegax"]);
    await app.region("Verdict").getByText("good", { exact: true }).waitFor();
    assert.equal(await app.region("Surrogate over the data").getByRole("img").count(), 3);

    await app.press("Open as a model");
    await app.page.getByRole("heading", { name: "waterwheel-surrogate" }).waitFor();
    await app.status("Run", "Finished");
    assert.equal(await app.region("Ring").count(), 0);
    assert.match(await app.downloadCsv(), /^t,omega,x_cm,y_cm\n/);
  },

  async "a dropped CSV file is fitted, and a faulty one is refused by name"(scene) {
    const app = await scene.openEmpty();
    await app.drop({
      "logged.csv": scene.malkus("simulate", "lorenz", "--dt=0.002", "--t-end=20"),
    });
    assert.deepEqual(await rates(app), [
      "=-10.00x+10.00y",
      "=28.00x-1.000y-1.000xz",
      "=-2.667z+1.000xy",
    ]);
    await app.drop({ "empty.csv": "t,x\n" });
    await app.alert("empty.csv").waitFor();
  },

  async "a sweep fills in the diagram, counts failures, and sets the input on a click"(scene) {
    const app = await scene.open(
      "example=lorenz&view=sweep&sweep.vary=rho&sweep.runs=60&sweep.column=z",
    );
    await app.press("Sweep");
    await app.status("Sweep", "Finished · 60 runs");
    const chaotic = await app.picture("Bifurcation diagram");
    await app.region("Bifurcation diagram").locator(".u-over").click();
    await until(async () => Math.abs(Number(await app.field("rho").inputValue()) - 50.5) < 1);

    // x = 1/(1 - k*t) ends before t = 1 if k > 1.
    await app.run("{inputs: {k: 0.5}, odes: {x: k*x**2}, initial: {x: 1}, simulation: {t_end: 1}}");
    await app.follow("Sweep");
    for (const [name, value] of Object.entries({ From: "0.3", To: "1.5", Runs: "4" })) {
      await app.enter(name, value);
    }
    await app.press("Sweep");
    await app.alert("2 runs failed").waitFor();
    await until(async () => (await app.picture("Bifurcation diagram")) !== chaotic);
  },
};
