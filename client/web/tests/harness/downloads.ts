// Playwright hears of no download of a blob from Firefox, so the tests watch the folder.

import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { until } from "./waiting";

export const downloadsPath = mkdtempSync(join(tmpdir(), "malkus downloads "));
process.on("exit", () => {
  rmSync(downloadsPath, { recursive: true, force: true });
});

/** The text of the file that the action makes the browser save. It must not be empty. */
export async function downloaded(action: () => Promise<void>): Promise<string> {
  const earlier = readdirSync(downloadsPath);
  await action();
  // Until it is whole it has another name, and Firefox keeps an empty file in its place.
  const isWhole = (name: string) =>
    !/^\.|\.(part|crdownload)$/.test(name) &&
    statSync(join(downloadsPath, name), { throwIfNoEntry: false })?.size;
  const name = await until(() =>
    readdirSync(downloadsPath).find((each) => !earlier.includes(each) && isWhole(each)),
  );
  return readFileSync(join(downloadsPath, name), "utf8");
}
