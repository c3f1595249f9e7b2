// A model's text as the server takes it: with the files that it imports.

import { create } from "@bufbuild/protobuf";
import { ExportFormat } from "malkus/v1/export_pb";
import { ModelSourceSchema, type ModelSource } from "malkus/v1/model_pb";
import { simulation, whenConnected } from "../api/server";
import { bytesOf } from "./formats";
import { file, fileNameOf, fileNames, opened, text, textOf, type ModelName } from "./library";

export interface Part {
  /** As the model and the server's messages call it. */
  path: string;
  model: ModelName;
  text: string;
}

export interface Bundle {
  /** The open model comes first. Empty if there is none. */
  parts: Part[];
  /** Why a path has no file, where several could be meant. */
  doubts: Record<string, string>;
}

/**
 * How many steps from the end a file's name has in common with a path, or 0 if they disagree. A
 * browser knows only the folders that were dropped, so either may have more at its start.
 */
function likeness(name: string, path: string): number {
  const stepsOf = (text: string) => text.split(/[\\/]/).filter((step) => !/^\.*$/.test(step));
  const [own, wanted] = [stepsOf(name).reverse(), stepsOf(path).reverse()];
  const shared = Math.min(own.length, wanted.length);
  // A path with no folder means a file beside the model, and not one in some folder.
  if (own.length > 1 && !/[\\/]/.test(path)) return 0;
  return own.slice(0, shared).every((step, i) => step === wanted[i]) ? shared : 0;
}

/** The open model, and a file for each of these paths. No file stands for two of them. */
export function bundle(paths: string[]): Bundle {
  if (text.value === undefined) return { parts: [], doubts: {} };
  const parts = [{ path: fileNameOf(opened.value), model: opened.value, text: text.value }];
  const doubts: [string, string][] = [];
  const spare = fileNames.value.filter((name) => name !== parts[0]?.path && !paths.includes(name));
  const candidates = new Map(
    paths.map((path) => {
      if (fileNames.value.includes(path)) return [path, [path]];
      const best = Math.max(1, ...spare.map((name) => likeness(name, path)));
      return [path, spare.filter((name) => likeness(name, path) === best)];
    }),
  );
  for (const [path, names] of candidates) {
    const [name] = names;
    if (name === undefined) continue;
    const rivals = paths.filter((other) => candidates.get(other)?.includes(name));
    if (names.length > 1) doubts.push([path, `${path} could be ${names.join(" or ")}`]);
    else if (rivals.length > 1) doubts.push([path, `${name} could be ${rivals.join(" or ")}`]);
    else parts.push({ path, model: file(name), text: textOf(file(name)) ?? "" });
  }
  return { parts, doubts: Object.fromEntries(doubts) };
}

export function sourceOf({ parts }: Bundle): ModelSource {
  const [file, ...imports] = parts.map(({ path, text }) => ({
    name: path,
    content: bytesOf(path, text),
  }));
  return create(ModelSourceSchema, { source: { case: "text", value: { file, imports } } });
}

/** A file's text as the server reads it, with the line ends that the editor uses. */
export async function readText(content: Uint8Array): Promise<string> {
  const { files } = await whenConnected(() =>
    simulation.exportModel({
      model: { source: { case: "text", value: { file: { content } } } },
      format: ExportFormat.SOURCE,
    }),
  );
  return new TextDecoder().decode(files[0]?.content).replace(/\r\n?/g, "\n");
}
