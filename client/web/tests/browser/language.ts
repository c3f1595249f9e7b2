// The editor's help with the standard blocks, and models in SBML.

import assert from "node:assert/strict";
import { until, type Tests } from "../harness";

const DECAY = `<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="decay">
    <listOfCompartments><compartment id="cell" size="1" constant="true"/></listOfCompartments>
    <listOfSpecies>
      <species id="A" compartment="cell" initialAmount="8" hasOnlySubstanceUnits="true"
               boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters><parameter id="k" value="0.1" constant="true"/></listOfParameters>
    <listOfReactions>
      <reaction id="loss" reversible="false">
        <listOfReactants>
          <speciesReference species="A" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>k</ci><ci>A</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
`;

export const tests: Tests = {
  async "a model is written by completing the server's blocks and their ports"(scene) {
    const app = await scene.open("example=lorenz&view=edit");
    const { keyboard } = app.page;
    // After a key, the earlier list stays for a moment.
    const list = app.page.locator(
      ".cm-tooltip-autocomplete:not(.cm-tooltip-autocomplete-disabled)",
    );
    const options = list.getByRole("option");
    const complete = async (typed: string, hasText: RegExp) => {
      await keyboard.type(typed);
      await options.filter({ hasText }).click();
    };
    await app.retype("{simulation: {t_end: 1}, children: {g: {use:");
    await keyboard.type(" ");
    await options.first().waitFor();
    const listed = scene.malkus("models").match(/^std\.\w+/gm) ?? [];
    assert.deepEqual(
      (await options.locator(".cm-completionLabel").allTextContents()).sort(),
      listed.sort(),
    );

    await complete("std.low", /^std\.low_pass/);
    await complete(", with: {", /^u.*needed/);
    await complete("1, ta", /^tau/);
    await complete("0.5}}}, outputs: {z: g.", /^y(?!0).*output/);
    await keyboard.type("}}");
    await app.status("Problems", "No problems");
    await until(async () => (await app.reading("z")) === Number((1 - Math.exp(-2)).toPrecision(5)));
  },

  async "an SBML file runs, opens as YAML, and has its faults marked"(scene) {
    const app = await scene.openEmpty();
    const endsAt = (value: number) =>
      until(async () => (await app.reading("A")) === Number(value.toPrecision(5)));
    await app.drop({ "decay.xml": DECAY });
    await endsAt(8 * Math.exp(-1));
    await app.enter("k", "0.2");
    await endsAt(8 * Math.exp(-2));
    assert.equal(await app.download("Save"), DECAY);

    await app.press("Open as YAML");
    await app.region("Editor").getByText("decay.yaml").waitFor();
    await app.status("Problems", "No problems");
    await endsAt(8 * Math.exp(-1));

    await app.drop({ "faulty.sbml": DECAY.replace("<ci>k</ci>", "<ci>kk</ci>") });
    await app.page.getByRole("button", { name: /Line 1[1-7] .*kk/ }).waitFor();
  },
};
