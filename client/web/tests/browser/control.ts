import assert from "node:assert/strict";
import { inkOf, until, type Dashboard, type Tests } from "../harness";

async function open(app: Dashboard, model: string): Promise<void> {
  await app.drop({ "loop.yaml": model });
  await app.region("Editor").waitFor();
  await app.follow("Control");
}

function shows(app: Dashboard, region: string, hasText: RegExp): Promise<void> {
  return app.region(region).filter({ hasText }).waitFor();
}

async function eigenvalues(app: Dashboard): Promise<string> {
  const cells = app.region("Eigenvalues").locator("tbody :is(th, td)");
  return (await cells.allTextContents()).join(" | ");
}

export const tests: Tests = {
  async "a loop has its margins, drawn where they are, and follows the sidebar"(scene) {
    const app = await scene.openEmpty();
    // L = k/(s + 1)^3 is -k/8 at ω = √3. For k = 2, |L| = 1 at ω² = 2^(2/3) - 1.
    await open(
      app,
      `inputs: {k: 2}
children:
  gain: {with: {u: -k*plant.y}, outputs: {y: u}}
  plant: {use: std.transfer_function, with: {u: gain.y, num: 1, den: [1, 3, 3, 1]}}`,
    );
    await shows(app, "Margins", /loop stable.*12\.04 dB at ω = 1\.732.*67\.6° at ω = 0\.7664/);
    // The roots of (s + 1)^3 + 2.
    await until(
      async () => (await eigenvalues(app)) === "−0.37 ± 1.091i | 1.152 | 0.321 | −2.26 | 2.26 | 1",
    );

    await app.page.getByText("More options").click();
    await app.enter("From ω", "0.1");
    await app.enter("To ω", "10");
    for (const [name, omega] of Object.entries({ Magnitude: Math.sqrt(3), Phase: 0.7664 })) {
      const chart = app.page.getByRole("img", { name });
      await until(async () => {
        const { left, right } = await inkOf(chart, "series-1");
        return Math.abs((left + right) / 2 - Math.log10(omega / 0.1) / 2) < 0.005;
      });
    }
    // At ω = 1 the phase is -135°, and it moves by 0.9° with each pixel.
    await app.region("Bode plot").locator(".u-over").last().hover();
    await shows(app, "Bode plot", /−13[3-6](\.\d)? at ω = (1|0\.9)/);

    // What was asked for while the server was away comes once it is back.
    await app.server.kill();
    await app.enter("k", "16");
    await app.status("Response", "Outdated");
    await app.server.start();
    await shows(app, "Margins", /not stable.*−6\.021 dB/);
    await shows(app, "Eigenvalues", /not stable/);
    assert.equal(await app.region("Eigenvalues").locator(".mode.growing").count(), 2);
  },

  async "a sampled loop is a map, a delayed one has only its response, and a trim is found"(scene) {
    const app = await scene.openEmpty();
    // L = 0.5/(z - 1) is -1/4 at the Nyquist frequency, and the closed loop has z = 0.5.
    await open(
      app,
      `children:
  control: {clock: 0.1, with: {x: plant.x}, outputs: {u: -5*x}}
  plant: {with: {u: control.u}, odes: {x: u}}`,
    );
    await shows(app, "Margins", /12\.04 dB at ω = 31\.42.*75\.52° at ω = 5\.054/);
    await shows(app, "Eigenvalues", /period of 0\.1/);
    assert.equal(await eigenvalues(app), "0.5 | 6.931 | 1");

    // L = exp(-s)/s.
    await open(
      app,
      `children:
  wire: {with: {x: plant.x}, outputs: {u: "-delay(x, 1, 0)"}}
  plant: {with: {u: wire.u}, odes: {x: u}}`,
    );
    await shows(app, "Margins", /3\.922 dB at ω = 1\.571.*32\.7° at ω = 1/);
    await app.alert("continuous loop").waitFor();
    assert.equal(await app.region("Eigenvalues").count(), 0);

    await open(app, "{inputs: {u: sin(t)}, odes: {x: u - x**2, y: -y, z: -z}, initial: {x: 1}}");
    await app
      .alert(/driven by a signal|depends on time/)
      .first()
      .waitFor();
    await app.enter("u", "1");
    await app.page.getByText("More options").click();
    await app.enter("Hold", "x=3");
    await app.enter("Free", "u");
    await shows(app, "Equilibrium", /x = 3.*u = 9/);
    await shows(app, "Bode plot", /Response of x to u/);
    await until(async () => (await eigenvalues(app)) === "−1 2 times | 1 | 1 | −6 | 6 | 1");
    assert.equal(await app.region("Margins").count(), 0);
  },

  async "a resonance has its height, with or without damping, in any range"(scene) {
    const app = await scene.openEmpty();
    await open(app, "{inputs: {u: 0, d: 0}, odes: {x: v, v: u - x - d*v}}");
    const chart = app.page.getByRole("img", { name: "Magnitude" });
    // Of the height from the lowest gain to the highest, the share that lies below the gain at rest.
    const level = async () => {
      const { top, bottom } = await inkOf(chart, "series-0");
      return ((await inkOf(chart, "series-0", 0.05)).top - bottom) / (top - bottom);
    };
    // The gain is 1 at rest and 1/99 at ω = 10. Beside the pole it passes 60 dB.
    await until(async () => (await level()) < 0.4);
    await app.enter("d", "1e-3");
    await app.page.getByText("More options").click();
    await app.enter("From ω", "0.1");
    await app.enter("To ω", "10");
    await app.status("Response", "Finished");
    await until(async () => Math.abs((await level()) - 0.4) < 0.015);
  },

  async "a sweep's bands are the percentiles of its runs"(scene) {
    const app = await scene.openEmpty();
    await app.run("{inputs: {k: 3}, odes: {x: k}, simulation: {t_end: 2}}");
    await app.follow("Sweep");
    await app.page.getByLabel("Plot", { exact: true }).selectOption("bands");
    for (const [name, value] of Object.entries({ From: "0", To: "1", Runs: "101" })) {
      await app.enter(name, value);
    }
    await app.press("Sweep");
    await app.status(
      "Percentiles",
      "t = 2 · 5 %: 0.1 · 25 %: 0.5 · 50 %: 1 · 75 %: 1.5 · 95 %: 1.9",
    );
    // The median ends at 1, on an axis from 0 to 1.9 with 7 % of room at each end.
    const chart = app.region("Bands").getByRole("img");
    await until(
      async () => Math.abs((await inkOf(chart, "series-0")).top - (1 / 1.9 + 0.07) / 1.14) < 0.01,
    );

    await app.page.getByLabel("Values", { exact: true }).selectOption("normal");
    await app.status("Sweep", "Outdated");
    await app.enter("Runs", "1000");
    await app.press("Sweep");
    await app.status("Sweep", "Finished · 1,000 runs");
    // x(2) is normal, with mean 6 and deviation 0.6. The 5th percentile's standard error is 0.04.
    const text = await app.page.getByRole("status", { name: "Percentiles" }).innerText();
    const values = [...text.matchAll(/%: ([\d.]+)/g)].map((match) => Number(match[1]));
    [-1.645, -0.674, 0, 0.674, 1.645].forEach((z, i) => {
      assert.ok(Math.abs((values[i] ?? NaN) - (6 + 0.6 * z)) < 0.15, text);
    });
  },
};
