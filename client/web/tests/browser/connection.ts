import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Dashboard, until, type Tests } from "../harness";

export const testsOfEveryRoute: Tests = {
  async "a lost server is said plainly, and the run and an edit are taken up when it is back"(
    scene,
  ) {
    const app = await scene.open("example=lorenz&speed=0.1");
    await until(async () => (await app.time()) > 0);
    await app.server.kill();
    const notice = app.alert("The connection to the server is lost");
    await notice.waitFor();
    await app.status("Run", "Interrupted");
    const lostAt = await app.time();
    if (scene.route === "proxy") await until(() => app.server.badGateways > 0);
    assert.doesNotMatch(await app.page.locator("body").innerText(), /502|Gateway/);

    await app.server.start();
    await notice.waitFor({ state: "detached" });
    await app.press("Continue");
    await until(async () => (await app.time()) > lostAt);

    await app.follow("Edit");
    await app.server.kill();
    await app.retype("{odes: {w: 2}, simulation: {t_end: 4}}");
    await notice.waitFor();
    await app.follow("Diagram");
    await app.status("Diagram", "Outdated");
    await app.server.start();
    await app.region("Diagram").locator(".pill").filter({ hasText: "w" }).waitFor();
    await app.follow("Run");
    await app.page.getByLabel("Speed").selectOption("Full speed");
    await until(async () => (await app.reading("w")) === 8);
  },

  async "the page asks for a token, and keeps it out of the URL"(scene) {
    writeFileSync(join(scene.folder, "token"), "open-sesame\n");
    const server = await scene.serve(["--token-file", join(scene.folder, "token")]);
    const app = new Dashboard(await scene.visit(`${server.url}#example=lorenz`), server);
    const token = app.page.getByLabel("Token", { exact: true });
    // No header can carry this one.
    await token.evaluate((input: HTMLInputElement) => (input.value = "x".repeat(33_000)));
    await token.press("Enter");
    await app.alert("refused that token").waitFor();
    await app.page.reload();
    await token.fill("wrong");
    await token.press("Enter");
    await app.alert("refused that token").waitFor();
    await token.fill("open-sesame");
    await app.press("Connect");
    await app.status("Run", "Finished");
    await app.page.reload();
    await app.status("Run", "Finished");
    assert.doesNotMatch(app.page.url(), /sesame/);
  },
};

export const tests: Tests = {
  async "a frozen server gives one banner, and what was begun meanwhile is done when it thaws"(
    scene,
  ) {
    const app = await scene.open("example=lorenz&view=sweep&sweep.runs=20000&t_end=1e5");
    await app.press("Sweep");
    await app.status("Sweep", "Running");
    app.server.freeze();
    await app.drop({ "late.yaml": "{odes: {w: 2}, simulation: {t_end: 4}}" });
    await app.status("Sweep", "Interrupted");
    const alerts = app.page.getByRole("alert");
    assert.match((await alerts.allTextContents()).join("|"), /^The connection to[^|]*$/);
    await app.follow("Diagram");
    app.server.thaw();
    await until(async () => (await app.reading("w")) === 8);
    assert.equal(await alerts.count(), 0);
  },

  async "a page with nothing to do notices a lost server, and draws once it is back"(scene) {
    const app = await scene.open("example=epidemic");
    await app.status("Run", "Finished");
    const hasFonts = () => [...document.fonts].every(({ status }) => status === "loaded");
    await until(() => app.page.evaluate(hasFonts));
    await app.server.kill();
    await app.alert("The connection to the server is lost").waitFor();
    await app.enter("End time", "10");
    await app.follow("Diagram");
    await app.server.start();
    await app.page.getByRole("link", { name: "Open towns" }).waitFor();
    await app.follow("Run");
    await app.status("Run", "Finished · 11 rows");
    assert.equal(await app.page.getByRole("alert").count(), 0);
  },
};
