// A model's text as the server takes it: with the files that it imports.

import { create } from "@bufbuild/protobuf";
import { ExportFormat } from "malkus/v1/export_pb";
import { ModelSourceSchema, type ModelSource } from "malkus/v1/model_pb";
import { simulation } from "../api/server";

/** Beyond this, files import each other in a circle through ever deeper folders. */
const MOST_IMPORTS = 200;

function resolve(importer: string, path: string): string {
  const parts = importer.split("/").slice(0, -1);
  for (const part of path.split("/")) {
    if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
    else if (part !== "." && part !== "") parts.push(part);
  }
  return parts.join("/");
}

/** Each path in the text that ends with this name, such as "../lib/NAME". */
function pathsTo(name: string, text: string): string[] {
  const pieces = text.split(name).slice(0, -1);
  return pieces.map(
    (before) => (/(?:[^\s"'{[,:/]+\/)*$/.exec(before.slice(-200))?.[0] ?? "") + name,
  );
}

/**
 * Only the server reads YAML, and a browser knows no folder of a dropped file. So each of the `others`
 * that a text mentions is sent, under the path by which it does.
 */
export function sourceOf(name: string, text: string, others: Map<string, string>): ModelSource {
  const found = new Map([[name, text]]);
  for (const [importer, importerText] of found) {
    for (const [other, otherText] of others) {
      for (const mention of pathsTo(other, importerText)) {
        const path = resolve(importer, mention);
        if (!found.has(path) && found.size <= MOST_IMPORTS) found.set(path, otherText);
      }
    }
  }
  const [file, ...imports] = [...found].map(([path, content]) => ({
    name: path,
    content: new TextEncoder().encode(content),
  }));
  return create(ModelSourceSchema, { source: { case: "text", value: { file, imports } } });
}

/** A file's text as the server reads it, with the line ends that the editor uses. */
export async function readText(file: File): Promise<string> {
  const content = new Uint8Array(await file.arrayBuffer());
  const { files } = await simulation.exportModel({
    model: { source: { case: "text", value: { file: { content } } } },
    format: ExportFormat.SOURCE,
  });
  return new TextDecoder().decode(files[0]?.content).replace(/\r\n?/g, "\n");
}
