import assert from "node:assert/strict";
import { until, type Dashboard, type Tests } from "../harness";

/** What the page's heap and its arrays take, once the garbage is gone. */
async function megabytesHeld({ page }: Dashboard): Promise<number> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("HeapProfiler.collectGarbage");
  const { usedSize, backingStorageSize } = await devtools.send("Runtime.getHeapUsage");
  return (usedSize + backingStorageSize) / 1e6;
}

export const tests: Tests = {
  async "a million rows stream in, in bounded memory, and all are saved exactly"(scene) {
    const app = await scene.open("example=lorenz");
    await app.status("Run", "5,001 rows");
    await app.enter("End time", "100");
    await app.status("Run", "10,001 rows");
    // Firefox does not tell.
    const before = scene.browser === "chromium" ? await megabytesHeld(app) : undefined;
    await app.enter("End time", "10000");
    await app.status("Run", "Finished · 1,000,001 rows");
    if (before !== undefined) {
      // The rows themselves are 32 MB.
      const growth = (await megabytesHeld(app)) - before;
      assert.ok(growth < 4, `${growth} MB`);
    }

    const saved = (await app.downloadCsv()).split("\n");
    const native = scene.malkus("simulate", "lorenz", "--t-end=10000").split("\n");
    assert.equal(saved.length, native.length);
    const numbers = (line = "") => line.split(",").map(Number);
    saved.forEach((line, i) => {
      // The two spell exponents differently.
      if (line !== native[i]) assert.deepEqual(numbers(line), numbers(native[i]));
    });
  },

  async "the page draws and obeys while rows flood in without end"(scene) {
    const app = await scene.open("example=lorenz&t_end=1e9");
    await until(async () => (await app.time()) > 10_000);
    const before = await app.picture("Time series");
    await until(async () => (await app.picture("Time series")) !== before);
    await app.press("Stop");
    await app.status("Run", "Stopped");
    await until(() => app.server.log.includes("method=Simulate status=CANCELLED"));
  },

  async "closing the tab stops the run"(scene) {
    const app = await scene.open();
    await app.region("Ring").waitFor();
    assert.doesNotMatch(app.server.log, /method=Simulate/);
    await app.page.close();
    await until(() => app.server.log.includes("method=Simulate status=CANCELLED"));
  },
};
