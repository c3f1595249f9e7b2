// No step loses the user's text.

import assert from "node:assert/strict";
import { browserTests, until, type Dashboard } from "./harness";

const MINE = "{odes: {w: 2}, simulation: {t_end: 4}}";

async function retype(app: Dashboard, text: string): Promise<void> {
  await app.field("Model text").press("Control+a");
  await app.page.keyboard.insertText(text);
}

function shows(app: Dashboard, text: string): Promise<boolean> {
  return until(async () => (await app.field("Model text").textContent())?.includes(text));
}

async function rename(app: Dashboard, name: string): Promise<void> {
  await app.press("Rename");
  await app.field("Name").fill(name);
  await app.field("Name").press("Enter");
}

function ownFiles({ page }: Dashboard): Promise<string[]> {
  return page.locator("optgroup[label='Your files'] option").allTextContents();
}

browserTests({
  async "Revert, Remove and Reset can be undone, and the first two even after a reload"(scene) {
    const app = await scene.open("example=lorenz&view=edit&set.rho=14");
    await app.press("Reset");
    await app.press("Undo");
    await until(async () => (await app.field("rho").inputValue()) === "14");

    await retype(app, MINE);
    await app.press("Revert");
    await shows(app, "sigma");
    await app.page.reload();
    // What is typed after the step is not lost by undoing it.
    await retype(app, "odes: {later: 1}");
    await app.press("History");
    await app.press("Undo");
    await shows(app, MINE);
    await app.press("Redo");
    await shows(app, "later");
    await app.press("Undo");

    await rename(app, "mine");
    await app.page.waitForURL(/file=mine.yaml/);
    await app.press("Remove");
    await until(async () => (await ownFiles(app)).length === 0);
    await app.press("Undo");
    await until(async () => (await app.reading("w")) === 8);
    await app.page.getByLabel("Model", { exact: true }).selectOption("example/lorenz");
    await shows(app, "sigma");
  },

  async "a new model is renamed, and a dropped file says where it moved it"(scene) {
    const app = await scene.open("example=lorenz");
    await app.drop({ "taken.yaml": "odes: {x: 1}" });
    await shows(app, "x: 1");
    await app.press("New");
    await app.region("Editor").getByText("untitled.yaml").waitFor();
    await retype(app, MINE);
    await rename(app, "taken.yaml");
    await app.alert("already a file named taken.yaml").waitFor();
    await app.press("Cancel");
    await rename(app, "rig.yaml");
    await app.enter("End time", "3");

    await app.drop({ "rig.yaml": "odes: {w: 5}" });
    await app.status("Last step", "Your edited version is kept as rig-2.yaml");
    await until(async () => (await app.reading("w")) === 15);
    assert.deepEqual(await ownFiles(app), ["rig-2.yaml", "rig.yaml", "taken.yaml"]);
    await app.press("Undo");
    await shows(app, MINE);
    assert.deepEqual(await ownFiles(app), ["rig.yaml", "taken.yaml"]);

    await app.drop({ "taken.yaml": "odes: {x: 2}" });
    await app.status("Last step", "Replaced taken.yaml");
    await app.press("Undo");
    await app.page.getByLabel("Model", { exact: true }).selectOption("taken.yaml");
    await shows(app, "x: 1");
  },

  async "two tabs keep in step"(scene) {
    const first = await scene.open("example=lorenz&view=edit");
    const second = await scene.openBeside(first, "example=lorenz&view=edit");
    await shows(second, "sigma");
    await first.page.bringToFront();
    await retype(first, MINE);
    await second.page.bringToFront();
    await shows(second, MINE);
    await second.field("Model text").press("Control+End");
    await second.page.keyboard.insertText(" # second");
    await rename(second, "shared.yaml");
    await first.page.bringToFront();
    await first.page.getByLabel("Model", { exact: true }).selectOption("shared.yaml");
    await shows(first, `${MINE} # second`);
    await rename(first, "moved.yaml");
    await second.page.bringToFront();
    await second.region("Editor").getByText("moved.yaml").waitFor();
  },

  async "old steps give way to a text when the storage is full"(scene) {
    const app = await scene.open("example=lorenz&view=edit");
    await app.drop({ "old.yaml": `# ${"x".repeat(2000)}` });
    await app.press("Remove");
    await app.page.evaluate(() => {
      const keep = localStorage.setItem.bind(localStorage);
      Storage.prototype.setItem = (key, value) => {
        if (JSON.stringify(localStorage).length + value.length > 3000)
          throw new DOMException("", "QuotaExceededError");
        keep(key, value);
      };
    });
    await app.drop({ "vast.yaml": `# ${"y".repeat(4000)}` });
    await app.alert("no room").waitFor();
    assert.match(await app.page.evaluate(() => JSON.stringify(localStorage)), /xxxx/);
    await app.press("Remove");
    await app.drop({ "large.yaml": `# ${"z".repeat(2000)}` });
    await shows(app, "zzzz");
    assert.match(await app.page.evaluate(() => JSON.stringify(localStorage)), /zzzz/);
  },
});
