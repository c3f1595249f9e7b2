// ruff.mjs check|format FILE...: runs Ruff's WebAssembly build with the settings of pyproject.toml.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import ruff from "@astral-sh/ruff-wasm-nodejs";

const [mode, ...files] = process.argv.slice(2);
const toJson = "import json, sys, tomllib; json.dump(tomllib.load(sys.stdin.buffer), sys.stdout)";
const project = execFileSync("/usr/bin/python3", ["-c", toJson], {
  input: readFileSync("pyproject.toml"),
});
const workspace = new ruff.Workspace(JSON.parse(project).tool.ruff, ruff.PositionEncoding.Utf32);

function complain(text) {
  console.error(text);
  process.exitCode = 1;
}

for (const file of files) {
  const source = readFileSync(file, "utf8");
  const formatted = workspace.format(source);
  if (mode === "format") {
    if (formatted !== source) writeFileSync(file, formatted);
    continue;
  }
  if (formatted !== source) complain(`${file}: not formatted; run ./dev format`);
  for (const { code, message, start_location: at } of workspace.check(source)) {
    complain(`${file}:${at.row}:${at.column}: ${code} ${message}`);
  }
}
