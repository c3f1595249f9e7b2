import assert from "node:assert/strict";
import { until, type Tests } from "../harness";

export const tests: Tests = {
  async "a typo is marked at its line, survives a reload, and is mended"(scene) {
    const app = await scene.open("example=lorenz&view=edit&t_end=1");
    await app.status("Problems", "No problems");
    await app.status("Run", "Finished");
    const z = await app.reading("z");
    await app.page.getByText("x*y - beta*z").click();
    await app.page.keyboard.press("End");
    await app.page.keyboard.type("z");
    await app.status("Problems", "1 error");
    assert.equal(await app.page.locator(".cm-lintRange-error").textContent(), "zz");

    await app.page.reload();
    await app.page.getByRole("button", { name: /Line 7 .*"zz"/ }).click();
    await app.page.keyboard.type("2*z");
    await app.status("Problems", "No problems");
    assert.equal(await app.page.locator(".cm-lintRange-error").count(), 0);
    await until(async () => Math.abs((await app.reading("z")) - z) > 1);

    // Nor does a look at another model lose the edit.
    await app.choose("bouncing_ball");
    await app.status("Run", "Stopped by an event");
    await app.page.goBack();
    await app.page.getByText("x*y - beta*2*z").waitFor();
    await app.press("Revert");
    await until(async () => (await app.reading("z")) === z);
  },

  async "dropped files import each other, and a new version keeps the old one's edits"(scene) {
    const app = await scene.openEmpty();
    const rig =
      "imports: {part: ../lib/part.yaml}\nchildren: {p: {use: part}}\nsimulation: {t_end: 1}\n";
    await app.drop({ "part.yaml": "odes: {x: 3}\n", "rig.yaml": rig });
    await until(async () => (await app.reading("p.x")) === 3);
    await app.field("Model text").press("Control+End");
    await app.page.keyboard.type("# mine");
    await app.drop({ "rig.yaml": rig.replace("t_end: 1", "t_end: 2") });
    await until(async () => (await app.reading("p.x")) === 6);
    await app.choose("rig-2.yaml");
    await app.page.getByText("# mine").waitFor();
  },

  async "an example and a file saved from it both open"(scene) {
    const app = await scene.openEmpty();
    await app.drop({ "lorenz.yaml": scene.malkus("models", "lorenz") });
    await app.status("Problems", "No problems");
    await app.follow("Run");
    await app.enter("End time", "1");
    await app.status("Run", "101 rows");
    assert.equal(await app.page.locator("option", { hasText: "std." }).count(), 0);
    await app.choose("example/lorenz");
    await app.status("Run", "5,001 rows");
  },

  async "remedies name the page's fields, and not the command line's flags"(scene) {
    const app = await scene.openEmpty();
    await app.drop({ "open.yaml": "{inputs: [u], odes: {x: u}}" });
    await app.page.getByText("a run needs a value in the field “u”").waitFor();
    await app.alert(/has no value.*“Inputs”/).waitFor();
    await app.drop({ "unsorted.csv": "a,b\n2,1\n1,2\n3,3\n" });
    await app.alert(/give “Time column” or “Sample time”$/).waitFor();
  },

  async "files open with their text intact, however they are encoded"(scene) {
    const app = await scene.openEmpty();
    const text = "description: größer µ\r\nodes: {é: 1\r\n";
    const saved = {
      "marked.yaml": Buffer.from(`\ufeff${text}`),
      "little.yaml": Buffer.from(`\ufeff${text}`, "utf16le"),
      "big.yaml": Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
      "latin.yaml": Buffer.from(text, "latin1"),
    };
    for (const [name, bytes] of Object.entries(saved)) {
      await app.drop({ [name]: bytes });
      await app.region("Editor").getByText(name).waitFor();
      // It opens although it has an error, so that the user can mend it.
      await app.status("Problems", "1 error");
      const lines = await app.page.locator(".cm-line").allTextContents();
      assert.deepEqual(lines, ["description: größer µ", "odes: {é: 1", ""], name);
    }
    await app.drop({ "photo.png": Buffer.from("\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "latin1") });
    await app.alert("photo.png is not text").waitFor();
  },

  async "the diagram has wires from time and parameters, and typesets any name"(scene) {
    const app = await scene.openEmpty();
    await app.run(`
      parameters: {peak: 2}
      children:
        sun:
          inputs: [hour]
          outputs: {Δlight_α_2: "if(hour > 1, peak*abs(hour), [1, 2][0])", 温度: sqrt(hour)}
      directed_wires: [[t, sun.hour]]`);
    await app.follow("Diagram");
    const diagram = app.region("Diagram");
    await diagram.locator(".pill.time").waitFor();
    assert.equal(await diagram.locator(".wire").count(), 1);
    await app.follow("Open sun");
    await diagram.locator(".pill.parameter").filter({ hasText: "peak 2" }).waitFor();
    assert.equal(await diagram.locator(".wire").count(), 3);
    assert.equal((await app.equations()).length, 2);
  },

  async "the diagram shows clocks, unknowns and loops, and a matrix is plotted"(scene) {
    const app = await scene.openEmpty();
    await app.run(`
      inputs: {A: [[1, 2], [3, 4]]}
      unknowns: [z]
      equations: [z + z**3 = control.u + 1]
      outputs: {B: 2*A}
      children:
        control: {inputs: {h: 0.25}, clock: h, outputs: {u: n}, updates: {n: n + 1}}
        left: {with: {u: right.y}, outputs: {y: 1 + u/2}}
        right: {with: {u: left.y}, outputs: {y: u/2}}
      simulation: {t_end: 0.3}`);
    await until(async () => (await app.reading("z")) === 1);
    assert.match(await app.downloadCsv(), /^t,control.n,"B\[0,0\]","B\[0,1\]",.*\n0,0,2,4,6,8,/);
    await app.follow("Diagram");
    const diagram = app.region("Diagram");
    await diagram.locator(".block.sampled").filter({ hasText: "every 0.25" }).waitFor();
    await diagram.locator(".pill.unknown").filter({ hasText: "z" }).waitFor();
    await diagram.locator(".pill.input").filter({ hasText: "A[2×2]" }).waitFor();
    assert.equal(await diagram.locator(".wire").count(), 4);
    assert.match((await app.equations()).at(-1) ?? "", /algebraicloop.*left.*right/);
    await app.follow("Open control");
    await diagram.locator(".pill").filter({ hasText: "# clock" }).waitFor();
    assert.equal((await app.equations()).length, 3);
  },

  async "a table's file that is dropped with its model is read and not fitted"(scene) {
    const app = await scene.openEmpty();
    const model = "{tables: {f: {file: f.csv}}, odes: {x: f(1)}, simulation: {t_end: 1}}";
    await app.drop({ "f.csv": "x,y\n0,0\n2,6\n", "lookup.yaml": model });
    await until(async () => (await app.reading("x")) === 3);
    // The table's name only ends as this file's does.
    await app.drop({ "other.yaml": model.replace("f.csv", "big.csv"), "g.csv": "t,x\n" });
    await app.page.getByRole("button", { name: "Remove g.csv" }).waitFor();
  },

  async "the diagram opens level by level"(scene) {
    const app = await scene.open("example=epidemic&view=diagram");
    const diagram = app.region("Diagram");
    await app.follow("Open towns");
    await app.page.getByRole("link", { name: "Open infection" }).waitFor();
    // The town's three variable wires have four child ports among them.
    assert.equal(await diagram.locator(".wire.joins").count(), 4);
    await app.page.getByRole("link", { name: "Open recovery" }).press("Enter");
    await until(async () => (await app.equations())[0]?.endsWith("=-\\textrate\\cdot\\textfrom"));
    await app.follow("epidemic");
    await diagram.getByText("town ×8").waitFor();
    await app.enter("N", "12");
    await diagram.getByText("town ×12").waitFor();
  },
};
