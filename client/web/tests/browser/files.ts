// A model's several files, and data files that cannot be sent.

import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Dashboard, until, type Tests } from "../harness";

const RIG = `imports: {pump: pump/model.yaml, fan: my fan/model.yaml}
children: {p: {use: pump}, f: {use: fan}}
simulation: {t_end: 1}`;

export const tests: Tests = {
  async "imports of one name are told apart by their folders, or refused"(scene) {
    const app = await scene.openEmpty();
    await app.drop({ "rig.yaml": RIG, "model.yaml": "odes: {x: 2}" });
    await app.status("Problems", "2 errors");
    await app.page.getByText("could be pump/model.yaml or my fan/model.yaml").first().waitFor();
    await app.drop({ "my fan/model.yaml": "odes: {x: 3}" });
    await until(async () => (await app.reading("p.x")) === 2 && (await app.reading("f.x")) === 3);

    // Only Chromium lets a test drop a folder.
    if (scene.browser !== "chromium") return;
    const files = {
      "model.yaml": RIG,
      "notes.pdf": "\0",
      "pump/model.yaml": "{imports: {a: ../lib/a.yaml}, children: {a: {use: a}}}",
      "my fan/model.yaml": "odes: {x: 5}",
      "lib/a.yaml": "odes: {x: 7}",
    };
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(scene.folder, "plant", name)), { recursive: true });
      writeFileSync(join(scene.folder, "plant", name), text);
    }
    const devtools = await app.page.context().newCDPSession(app.page);
    const data = { items: [], files: [join(scene.folder, "plant")], dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "drop"] as const)
      await devtools.send("Input.dispatchDragEvent", { type, x: 100, y: 600, data });
    await until(async () => (await app.reading("p.a.x")) === 7 && (await app.reading("f.x")) === 5);
  },

  async "an error in an import opens it, and what the sidebar overrides is marked"(scene) {
    const app = await scene.openEmpty();
    await app.drop({
      "rig.yaml": `imports: {part: spare parts/part.yaml}
inputs:
  a: 1
  b: 2*a
children: {p: {use: part}}
outputs: {y: b}
simulation: {t_end: 1}`,
      "part.yaml": "inputs: {k: 3}\nodes: {x: sinn(k)}\ninitial: {x: 0}",
    });
    await app.page.getByRole("button", { name: /part.yaml, line 2/ }).click();
    await app.page.locator(".cm-lintRange-error").filter({ hasText: "sinn" }).waitFor();
    await app.page.keyboard.type("abs");
    await until(async () => (await app.reading("p.x")) === 3);

    const marks = async () =>
      (await app.page.locator(".cm-overridden, .cm-override").allTextContents()).join(" | ");
    await app.enter("p.k", "4");
    await until(async () => (await marks()) === "k: 3 | p.k = 4 in the sidebar");
    await app.page.getByLabel("File", { exact: true }).selectOption("rig.yaml");
    await app.enter("a", "5");
    await app.enter("End time", "2");
    const expected = [
      "a: 1 | a = 5 in the sidebar",
      "use: part | p.k = 4 in the sidebar",
      "t_end: 1 | t_end = 2 in the sidebar",
    ];
    await until(async () => (await marks()) === expected.join(" | "));
    // Its number in the model, 2, is not the one in the run.
    assert.equal(await app.field("b").getAttribute("placeholder"), "2*a");
    await app.press("Reset");
    await until(async () => (await marks()) === expected[2]);
  },

  async "data that are too large, or have changed on disk, get advice"(scene) {
    const server = await scene.serve(["--max-request-bytes=1000000"]);
    const app = new Dashboard(await scene.visit(`${server.url}#example=lorenz&view=fit`), server);
    const choose = (name: string, rows: number) => {
      const path = join(scene.folder, name);
      const lines = Array.from({ length: rows }, (_, i) => `${i / 100},${Math.exp(-i / 100)}\n`);
      writeFileSync(path, `t,x\n${lines.join("")}`);
      return app.page.locator("form input[type=file]").setInputFiles(path);
    };
    await choose("long $log.csv", 1e6);
    await app.alert(/MB are more than the server takes.*malkus fit '.\/long \$log.csv'/s).waitFor();
    assert.equal(await app.page.getByRole("alert").count(), 1);

    await choose("log.csv", 300);
    await app.region("Verdict").waitFor();
    rmSync(join(scene.folder, "log.csv"));
    await app.press("Fit the data");
    await app.alert("log.csv has changed on disk").waitFor();
  },
};
