import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { browserTests, Dashboard, until } from "./harness";

browserTests(
  {
    async "a lost server is said plainly, and the run is taken up when it is back"(scene) {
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
    },

    async "an edit made while the server is away is checked when it is back"(scene) {
      const app = await scene.open("example=lorenz&view=edit");
      await app.status("Run", "Finished");
      await app.server.kill();
      await app.field("Model text").press("Control+a");
      await app.page.keyboard.insertText("{odes: {w: 2}, simulation: {t_end: 4}}");
      await app.alert("The connection to the server is lost").waitFor();
      await app.server.start();
      await until(async () => (await app.reading("w")) === 8);
    },

    async "the page asks for a token, and keeps it out of the URL"(scene) {
      writeFileSync(join(scene.folder, "token"), "open-sesame\n");
      const server = await scene.serve(["--token-file", join(scene.folder, "token")]);
      const app = new Dashboard(await scene.visit(`${server.url}#example=lorenz`), server);
      const token = app.page.getByLabel("Token", { exact: true });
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
  },
  { byEveryRoute: true },
);
