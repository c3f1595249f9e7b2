// Bundles the page or its tests. CMake runs `node bundle.js page|tests` in its folder for client/web,
// where the generated client is, and the result goes to a folder of that name.

import { build } from "esbuild";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { argv } from "node:process";
import { fileURLToPath } from "node:url";

const here = dirname(fileURLToPath(import.meta.url));
const what = argv[2];
const output = resolve(what);

const shared = {
  absWorkingDir: here,
  bundle: true,
  format: "esm",
  outdir: output,
  alias: { malkus: resolve("api/malkus") },
  logLevel: "warning",
};

/** KaTeX offers twenty fonts in three formats each. The page's equations need six, in one. */
const fewerFonts = {
  name: "fewer-fonts",
  setup(bundler) {
    bundler.onLoad({ filter: /katex\.css$/ }, ({ path }) => ({
      loader: "css",
      contents: readFileSync(path, "utf8").replace(/@font-face \{[^}]*\}/g, (face) =>
        /Main-Regular|Math-Italic|Size\d/.test(face) ? face.replace(/("woff2"\)),[^;]*/, "$1") : "",
      ),
    }));
  },
};

/** The licence of each package that went into the bundle. */
function licences(inputs) {
  const folders = inputs.map((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0]);
  return [...new Set(folders.filter(Boolean))].sort().map((folder) => {
    const read = (name) => readFileSync(resolve(here, folder, name), "utf8");
    const { name, version, license } = JSON.parse(read("package.json"));
    const files = readdirSync(resolve(here, folder)).filter((file) => /^licen[cs]e/i.test(file));
    return [`${name} ${version} (${license})`, ...files.map(read)].join("\n\n");
  });
}

/** The file as an element of a C++ array of WebFile. */
function tableEntry(name) {
  const bytes = readFileSync(join(output, name), "latin1");
  const octal = (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
  return `{"${name}", {"${bytes.replace(/[^ -~]|["?\\]/g, octal)}", ${bytes.length}}},\n`;
}

async function bundlePage() {
  const page = { ...shared, minify: true, target: "es2022", metafile: true };
  const results = await Promise.all([
    build({
      ...page,
      entryPoints: ["src/main.tsx", "src/style/style.css", "src/index.html", "src/icon.svg"],
      entryNames: "[name]",
      assetNames: "[name]",
      loader: { ".html": "copy", ".svg": "copy", ".woff2": "file" },
      plugins: [fewerFonts],
    }),
    build({
      ...page,
      entryPoints: { layout_worker: "elkjs/lib/elk-worker.min.js" },
      loader: { ".js": "copy" },
    }),
  ]);
  const inputs = results.flatMap((result) => Object.keys(result.metafile.inputs));
  writeFileSync(join(output, "licenses.txt"), licences(inputs).join(`\n\n${"=".repeat(80)}\n\n`));
  writeFileSync(
    "web_files.cc",
    `#include "server/service/gateway/web_files.h"
std::span<const malkus::gateway::WebFile> malkus::gateway::WebFiles() {
static constexpr WebFile kFiles[] = {\n${readdirSync(output).map(tableEntry).join("")}};
return kFiles;
}\n`,
  );
}

function bundleTests() {
  return build({
    ...shared,
    entryPoints: ["tests/*.ts", "tests/browser/*.ts"],
    splitting: true,
    platform: "node",
    external: ["playwright-core"],
    outExtension: { ".js": ".mjs" },
    sourcemap: true,
  });
}

rmSync(output, { recursive: true, force: true });
await (what === "page" ? bundlePage() : bundleTests());
