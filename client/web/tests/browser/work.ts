// No step loses the user's text.

import assert from "node:assert/strict";
import { until, type Dashboard, type Tests } from "../harness";

const MINE = "{odes: {w: 2}, simulation: {t_end: 4}}";

function shows(app: Dashboard, text: string): Promise<boolean> {
  return until(async () => (await app.field("Model text").textContent())?.includes(text));
}

async function rename(app: Dashboard, name: string): Promise<void> {
  await app.press("Rename");
  await app.field("Name").fill(name);
  await app.field("Name").press("Enter");
}

/** From now on, the tab's storage takes so many characters. */
function limitStorage({ page }: Dashboard, characters: number): Promise<void> {
  return page.evaluate((most) => {
    const keep = localStorage.setItem.bind(localStorage);
    Storage.prototype.setItem = (key, value) => {
      if (JSON.stringify(localStorage).length + value.length > most)
        throw new DOMException("", "QuotaExceededError");
      keep(key, value);
    };
  }, characters);
}

function stored({ page }: Dashboard): Promise<string> {
  return page.evaluate(() => JSON.stringify(localStorage));
}

function ownFiles({ page }: Dashboard): Promise<string[]> {
  return page.locator("optgroup[label='Your files'] option").allTextContents();
}

export const tests: Tests = {
  async "Revert, Remove and Reset can be undone, and the first two even after a reload"(scene) {
    const app = await scene.open("example=lorenz&view=edit&set.rho=14");
    await app.press("Reset");
    await app.press("Undo");
    await until(async () => (await app.field("rho").inputValue()) === "14");

    await app.retype(MINE);
    await app.press("Revert");
    await shows(app, "sigma");
    await app.page.reload();
    // What is typed after the step is not lost by undoing it.
    await app.retype("odes: {later: 1}");
    await app.press("History");
    await app.press("Undo");
    await shows(app, MINE);
    await app.press("Redo");
    await shows(app, "later");
    await app.press("Undo");

    await rename(app, "mine");
    await app.page.waitForURL(/file=mine.yaml/);
    // Undoing a renaming keeps what was typed since.
    await app.retype(`${MINE} # since`);
    await app.press("Undo");
    await app.page.waitForURL(/example=lorenz/);
    await shows(app, "# since");
    await app.press("Redo");
    await app.press("Remove");
    await until(async () => (await ownFiles(app)).length === 0);
    await app.page.goBack();
    await app.press("Bring it back");
    await shows(app, "# since");
    await until(async () => (await app.reading("w")) === 8);
    await app.choose("example/lorenz");
    await shows(app, "sigma");
  },

  async "a new model is renamed, and a dropped file says where it moved it"(scene) {
    const app = await scene.openEmpty();
    await app.drop({ "taken.yaml": "odes: {x: 1}" });
    await shows(app, "x: 1");
    await app.press("New");
    await app.region("Editor").getByText("untitled.yaml").waitFor();
    await app.retype(MINE);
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
    await app.choose("taken.yaml");
    await shows(app, "x: 1");
    // The notice does not come back with its model.
    await app.choose("rig.yaml");
    await shows(app, MINE);
    assert.equal(await app.page.getByRole("status", { name: "Last step" }).count(), 0);
  },

  async "two tabs keep in step"(scene) {
    const first = await scene.open("example=lorenz&view=edit");
    const second = await scene.openBeside(first, "example=lorenz&view=edit");
    await shows(second, "sigma");
    await first.page.bringToFront();
    await first.retype(MINE);
    await second.page.bringToFront();
    await shows(second, MINE);
    await second.field("Model text").press("Control+End");
    await second.page.keyboard.insertText(" # second");
    await rename(second, "shared.yaml");
    await first.page.bringToFront();
    await first.choose("shared.yaml");
    await shows(first, `${MINE} # second`);
    await rename(first, "moved.yaml");
    await second.page.bringToFront();
    await second.region("Editor").getByText("moved.yaml").waitFor();
  },

  async "old steps give way to a text when the storage is full"(scene) {
    const app = await scene.open("example=lorenz&view=edit");
    await app.drop({ "old.yaml": `# ${"x".repeat(2000)}` });
    await app.press("Remove");
    await limitStorage(app, 3000);
    await app.drop({ "vast.yaml": `# ${"y".repeat(4000)}` });
    await app.alert("no room to keep vast.yaml").waitFor();
    assert.match(await stored(app), /xxxx/);
    await app.press("Remove");
    await app.status("Last step", "only until you reload");
    assert.equal(await app.alert("no room").count(), 0);
    await app.drop({ "large.yaml": `# ${"z".repeat(2000)}` });
    await shows(app, "zzzz");
    assert.match(await stored(app), /zzzz/);
  },

  async "a step that is undone counts as the newest, since it then holds recent work"(scene) {
    const app = await scene.openEmpty();
    for (const x of [1, 2, 3]) {
      await app.drop({ "rig.yaml": `odes: {x: ${x}}` });
      await shows(app, `x: ${x}`);
    }
    await app.retype(MINE);
    await app.press("History");
    await app.page.getByRole("dialog").getByRole("button", { name: "Undo" }).last().click();
    await shows(app, "x: 1");
    await limitStorage(app, (await stored(app)).length + 50);
    await app.retype(`# ${"y".repeat(100)}`);
    await until(async () => (await stored(app)).includes("yyyy"));
    assert.ok((await stored(app)).includes(MINE));
  },

  async "with full storage, edits outlast a drop, and tabs do not overwrite each other"(scene) {
    const first = await scene.openEmpty();
    await first.drop({ "rig.yaml": "odes: {x: 1}" });
    await first.retype("# mmmm");
    // There is room for the new file or for the edit, but not for both.
    await limitStorage(first, 2060);
    await first.drop({ "rig.yaml": `# ${"n".repeat(2000)}` });
    await first.alert("no room to keep rig.yaml.").waitFor();
    assert.match(await stored(first), /rig-2.yaml":"# mmmm/);

    await first.choose("rig-2.yaml");
    await limitStorage(first, 0);
    await first.retype("# kkkk");
    const second = await scene.openBeside(first, "file=rig-2.yaml&view=edit");
    await second.retype(MINE);
    await first.page.bringToFront();
    await shows(first, MINE);
    await first.press("Undo");
    await shows(first, "kkkk");
  },
};
