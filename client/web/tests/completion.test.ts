// What the editor offers in a half-written model. It needs no browser.

import { create } from "@bufbuild/protobuf";
import { CompletionContext } from "@codemirror/autocomplete";
import { yaml } from "@codemirror/lang-yaml";
import { EditorState } from "@codemirror/state";
import { BuiltinModelSchema, PortKind } from "malkus/v1/model_pb";
import assert from "node:assert/strict";
import { test } from "node:test";
import { completeBlocks } from "../src/editor/completion";

const block = (name: string, inputs: string[]) =>
  create(BuiltinModelSchema, {
    name,
    ports: [
      ...inputs.map((input) => ({ name: input, kind: PortKind.INPUT })),
      { name: "y", kind: PortKind.OUTPUT },
    ],
  });
const BLOCKS = [block("std.lag", ["u", "tau"]), block("std.jump", ["at"])];

/** What would be put in at the "|", before the editor narrows it down to the letters typed. */
function offered(text: string, explicit = false): string {
  const state = EditorState.create({ doc: text.replace("|", ""), extensions: yaml() });
  const found = completeBlocks(new CompletionContext(state, text.indexOf("|"), explicit), BLOCKS);
  return (
    found?.options.map(({ label, apply }) => (apply as string | undefined) ?? label).join() ?? ""
  );
}

function assertOffers(cases: Record<string, string>): void {
  for (const [text, expected] of Object.entries(cases)) assert.equal(offered(text), expected, text);
}

test("the blocks follow `use`", () => {
  assertOffers({
    "children:\n  a: {use: |": "std.lag,std.jump",
    "children:\n  a:\n    use: std.l|\n": "std.lag,std.jump",
    '{"children": {"a": {"use": "std.|"}}}': "std.lag,std.jump",
    "children:\n  a:\n    use: std.lag|\n": "",
    "odes: {reuse: |}": "",
    "# use: |": "",
  });
});

test("`with` gets the inputs that it lacks, in either style, closed or not", () => {
  assertOffers({
    "children:\n  a: {use: std.lag, with: {|}}": "u: ,tau: ",
    "children:\n  a: {use: std.lag, with: {u: 1, t|": "tau: ",
    "children:\n  a: {use: std.lag, with: {u: 1, t|\n  b: {use: std.jump}\n": "tau: ",
    "children:\n  a: {with: {t|: 2}, use: std.lag}": "u,tau",
    "children:\n  a:\n    use: std.lag\n    with:\n      t|\n  b: {use: std.jump}": "u: ,tau: ",
    "children:\n  a:\n    with:\n      u: 1\n      t|\n    use: std.lag\n": "tau: ",
    "children:\n  a:\n    use: std.lag\n    with:\n      u: 1\n    t|": "",
    "children:\n  a:\n    use: std.lag\n    with:\n      u: max(1, t|": "",
    "children:\n  a: {use: std.lag, with: {u: [1, t|]}}": "",
    "children:\n  a: {use: std.lag, with: {u: t|}}": "",
    "children:\n  a: {use: mine, with: {|}}": "",
  });
  const blank = "children:\n  a:\n    use: std.jump\n    with:\n      |";
  assert.deepEqual([offered(blank), offered(blank, true)], ["", "at: "]);
});

test("a path gets the ports of the nearest child of that name", () => {
  const outer =
    "children:\n  a: {use: std.jump}\n  loop:\n    children:\n      a: {use: std.lag}\n";
  assertOffers({
    [`${outer}outputs: {z: 2*a.|}`]: "at,y",
    [`${outer}    outputs:\n      z: a.|`]: "u,tau,y",
    [`${outer}simulation: {record: [loop.a.|]}`]: "u,tau,y",
    [`${outer}  b: {use: std.lag, with: {u: "1 - a.|"}}`]: "at,y",
    [`${outer}  b: {use: std.lag, with: {u: a.|`]: "at,y",
    ["children:\n  b: {use: std.lag, with: {u: a.|\n  a:\n    use: std.jump\n"]: "at,y",
    [`outputs:\n  z: "2*a.|\n${outer}`]: "at,y",
    [`directed_wires: [[a.|]]\n${outer}`]: "at,y",
    [`${outer}outputs: {z: a.y|}`]: "",
    [`${outer}outputs: {z: 1.|}`]: "",
    [`${outer}outputs: {z: 1} # see a.|`]: "",
  });
});
