// Files and folders that the user drops or chooses: tables are data, and the rest are models.

import { signal } from "@preact/signals";
import { reportFailure } from "../api/server";
import { measurements } from "../calibrate/columns";
import { withoutFolder } from "../common/paths";
import { setting } from "../common/settings";
import { fitData, fitting } from "../fit/fitting";
import { readData } from "../jobs/data_files";
import { findings } from "../model/check";
import { binaryAsText, isBinary } from "../model/formats";
import * as library from "../model/library";
import { bundle, readText } from "../model/source";

const DATA_NAME = /\.(?:csv|tsv|txt|dat|xlsx|npy)$/i;
/** A folder has other files too, which are passed over. */
const MODEL_NAME = /\.(?:ya?ml|json|xml|sbml)$/i;
/** The page reads a file whole. The server's own limits may be lower, and it names them. */
const MOST_MODEL_MIB = 16;
const MOST_DATA_MIB = 512;
/** More mean that the wrong folder was dropped. */
const MOST_FILES = 500;

export const isDragging = signal(false);
export const refusal = signal<string | undefined>(undefined);

/** A file with its path, which starts at the folder that was dropped. */
interface Found {
  path: string;
  file: File;
}

function requireWithin(files: File[], mebibytes: number): void {
  if (files.reduce((sum, file) => sum + file.size, 0) <= mebibytes * 2 ** 20) return;
  const names = files.map((file) => file.name).join(", ");
  throw new Error(
    `${names}: more than ${mebibytes} MiB is too much for this page. Use the command line.`,
  );
}

async function refusing(work: () => Promise<void>): Promise<void> {
  refusal.value = undefined;
  try {
    await work();
  } catch (error) {
    refusal.value = `The file could not be opened. ${reportFailure(error) ?? ""}`;
  }
}

/** They are fitted, unless they came while the view was Calibrate. */
export function openData(files: File[], view = setting("view")): Promise<void> {
  return refusing(async () => {
    requireWithin(files, MOST_DATA_MIB);
    if (view === "calibrate") {
      measurements.open(files, { view });
    } else {
      fitData.open(files, { view: "fit" });
      await fitting.start();
    }
  });
}

/** Of several, the outermost that no other mentions. The rest are there for it to import. */
function mainOf(texts: Map<string, string>): string | undefined {
  const depth = (path: string) => path.split("/").length;
  const paths = [...texts.keys()].sort((a, b) => depth(a) - depth(b));
  const isImported = (path: string) =>
    [...texts].some(([other, text]) => {
      const folder = other.replace(/[^/]*$/, "");
      const name = path.startsWith(folder) ? path.slice(folder.length) : withoutFolder(path);
      return other !== path && depth(other) <= depth(path) + 1 && text.includes(name);
    });
  const outermost = paths.filter((path) => depth(path) === depth(paths[0] ?? ""));
  return (
    outermost.find((path) => !isImported(path)) ??
    paths.find((path) => !isImported(path)) ??
    paths[0]
  );
}

async function openModels(found: Found[]): Promise<void> {
  requireWithin(
    found.map(({ file }) => file),
    MOST_MODEL_MIB,
  );
  const texts = new Map<string, string>();
  for (const { path, file } of found) {
    const bytes = await readData(file);
    const text = isBinary(path) ? binaryAsText(bytes) : await readText(bytes);
    if (text.includes("\0")) throw new Error(`${path} is not text.`);
    if ((texts.get(path) ?? text) !== text)
      throw new Error(`Two files are named ${path}. Drop their folders, to tell them apart.`);
    texts.set(path, text);
  }
  library.receive(texts, () => {
    // What the open model imports, or lacks, does not take its place.
    const imports = bundle(findings.peek()?.paths ?? []).parts.slice(1);
    const main = mainOf(texts);
    if (main === undefined || imports.some(({ model }) => model.name === main)) return;
    const isCalibrating = setting("view") === "calibrate" && measurements.files.peek().length > 0;
    const settings = isCalibrating
      ? { ...measurements.settings, view: "calibrate" }
      : { view: "edit" };
    library.open(library.file(main), { ...settings, editing: undefined });
  });
}

/** The data files, but for those that a model names as a table's `file`: an open one, or one of these. */
async function dataToFit(found: Found[]): Promise<Found[]> {
  const models = found.filter(({ path }) => !DATA_NAME.test(path));
  const texts = await Promise.all(
    models.map(({ file }) => file.slice(0, MOST_MODEL_MIB * 2 ** 20).text()),
  );
  const named = findings.peek()?.paths.map(withoutFolder) ?? [];
  // A comment may name the measurements too.
  const paths = texts.flatMap((text) => text.match(/\bfile["']?\s*:[^#}\n]*/g) ?? []);
  const isTable = (name: string) =>
    named.includes(name) ||
    paths.some((path) => [" ", "/", '"', "'"].some((lead) => path.includes(lead + name)));
  return found.filter((each) => !models.includes(each) && !isTable(withoutFolder(each.path)));
}

async function openFound(all: Found[]): Promise<void> {
  const isLoose = ({ path }: Found) => !path.includes("/");
  const isKnown = ({ path }: Found) =>
    (MODEL_NAME.test(path) || DATA_NAME.test(path)) && !path.includes("/.");
  const found = all.filter((each) => isLoose(each) || isKnown(each));
  if (found.length === 0) throw new Error("The folder has no model and no data.");
  if (found.length > MOST_FILES) throw new Error(`These are more than ${MOST_FILES} files.`);
  const view = setting("view");
  const data = await dataToFit(found);
  const models = found.filter((each) => !data.includes(each));
  if (models.length > 0) await openModels(models);
  // The data that lie in a model's folder were not asked for.
  const chosen = models.length > 0 ? data.filter(isLoose) : data;
  if (chosen.length > 0)
    await openData(
      chosen.map(({ file }) => file),
      view,
    );
}

export function openFiles(files: File[]): Promise<void> {
  return refusing(() =>
    openFound(files.map((file) => ({ path: file.webkitRelativePath || file.name, file }))),
  );
}

async function* filesIn(entry: FileSystemEntry): AsyncGenerator<Found> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => {
      (entry as FileSystemFileEntry).file(resolve, reject);
    });
    yield { path: entry.fullPath.slice(1), file };
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const next = () => new Promise<FileSystemEntry[]>(reader.readEntries.bind(reader));
  for (let entries = await next(); entries.length > 0; entries = await next()) {
    for (const each of entries) if (!each.name.startsWith(".")) yield* filesIn(each);
  }
}

function openDropped({ items, files }: DataTransfer): Promise<void> {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some((entry) => entry.isDirectory)) return openFiles([...files]);
  return refusing(async () => {
    const found: Found[] = [];
    for (const entry of entries) {
      for await (const each of filesIn(entry)) {
        if (found.push(each) > 10 * MOST_FILES) throw new Error("The folder has too many files.");
      }
    }
    await openFound(found);
  });
}

export function acceptDrops(): void {
  const hasFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files") ?? false;
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    isDragging.value = true;
  });
  addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) isDragging.value = false;
  });
  addEventListener("drop", (event) => {
    if (!hasFiles(event) || !event.dataTransfer) return;
    event.preventDefault();
    isDragging.value = false;
    void openDropped(event.dataTransfer);
  });
}
