// Files that the user drops or chooses: tables are fitted, and the rest are models.

import { batch, signal } from "@preact/signals";
import { reportFailure } from "../api/server";
import { change } from "../common/settings";
import { dataFiles, fitFiles } from "../fit/fitting";
import { open, replaceFile } from "../model/library";
import { readText } from "../model/source";

const DATA_NAME = /\.(?:csv|tsv|txt|dat|xlsx|npy)$/i;
/** The page reads a file whole. The server's own limits may be lower, and it names them. */
const MOST_MODEL_MIB = 16;
const MOST_DATA_MIB = 512;

export const isDragging = signal(false);
export const refusal = signal<string | undefined>(undefined);

function areWithin(files: File[], mebibytes: number): boolean {
  const isWithin = files.reduce((sum, file) => sum + file.size, 0) <= mebibytes * 2 ** 20;
  const names = files.map((file) => file.name).join(", ");
  refusal.value = isWithin
    ? undefined
    : `${names}: more than ${mebibytes} MiB is too much for this page. Use the command line.`;
  return isWithin;
}

export async function openData(files: File[]): Promise<void> {
  if (!areWithin(files, MOST_DATA_MIB)) return;
  dataFiles.value = files;
  change({ view: "fit" });
  await fitFiles(files);
}

/** Of several, the one that no other mentions is opened, and the rest are there for it to import. */
async function openModels(files: File[]): Promise<void> {
  if (!areWithin(files, MOST_MODEL_MIB)) return;
  const models = await Promise.all(
    files.map(async (file) => ({ name: file.name, text: await readText(file) })),
  );
  const binary = models.find(({ text }) => text.includes("\0"));
  if (binary) throw new Error(`${binary.name} is not text.`);
  const isImported = (name: string) =>
    models.some((other) => other.name !== name && other.text.includes(name));
  const main = models.find(({ name }) => !isImported(name)) ?? models[0];
  batch(() => {
    for (const { name, text } of models) replaceFile(name, text);
    if (main) open({ kind: "file", name: main.name }, "edit");
  });
}

/** The data files, but for those that a model among the files names, as a table's `file`. */
async function dataToFit(files: File[]): Promise<File[]> {
  const models = files.filter((file) => !DATA_NAME.test(file.name));
  const texts = await Promise.all(
    models.map((file) => file.slice(0, MOST_MODEL_MIB * 2 ** 20).text()),
  );
  const isTable = ({ name }: File) =>
    !/\.(?:npy|xlsx)$/i.test(name) && texts.some((text) => text.includes(name));
  return files.filter((file) => !models.includes(file) && !isTable(file));
}

export async function openFiles(files: File[]): Promise<void> {
  try {
    const data = await dataToFit(files);
    const models = files.filter((file) => !data.includes(file));
    if (models.length > 0) await openModels(models);
    if (data.length > 0) await openData(data);
  } catch (error) {
    refusal.value = `The file could not be opened. ${reportFailure(error)}`;
  }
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
    if (!hasFiles(event)) return;
    event.preventDefault();
    isDragging.value = false;
    void openFiles([...(event.dataTransfer?.files ?? [])]);
  });
}
