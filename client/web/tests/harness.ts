// Starts the built server, and opens its page in Chromium. Tests wait for states, never for a time.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import {
  chromium,
  type Browser,
  type BrowserContextOptions,
  type Locator,
  type Page,
} from "playwright-core";

const PATIENCE_MS = 90_000;
const MALKUS = process.env.TESTED_PROGRAM ?? resolve("build/bin/malkus");

// Whatever server or limits the caller's shell names are none of the tests'.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([key]) => !key.startsWith("MALKUS_")),
);

function findChromium(): string {
  const candidates = (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "chromium"));
  const found = process.env.CHROMIUM ?? candidates.find(existsSync);
  assert.ok(found, "neither CHROMIUM nor PATH leads to Chromium");
  return found;
}

/** Gives the condition's value as soon as it is truthy. */
export async function until<T extends boolean | string | undefined>(
  condition: () => T | Promise<T>,
): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline;) {
    const value = await condition();
    if (value) return value;
    await setTimeout(25);
  }
  assert.fail(`never true: ${condition.toString()}`);
}

export function parseCsv(text: string): { header: string; rows: number[][] } {
  const [header = "", ...lines] = text.trimEnd().split("\n");
  return { header, rows: lines.map((line) => line.split(",").map(Number)) };
}

export class Server {
  log = "";
  url = "";
  readonly #process;

  constructor(flags: string[]) {
    this.#process = spawn(`${MALKUS}-server`, flags, { env, stdio: ["ignore", "ignore", "pipe"] });
    this.#process.stderr.on("data", (text: Buffer) => (this.log += text.toString()));
  }

  async kill(): Promise<void> {
    if (this.#process.kill("SIGKILL")) await once(this.#process, "exit");
  }
}

/** What one test has open. */
export class Scene {
  readonly folder = mkdtempSync(join(tmpdir(), "malkus test "));
  readonly #servers: Server[] = [];
  readonly #faults: string[] = [];

  constructor(private readonly browser: Browser) {}

  async serve(flags: string[] = [], http = "127.0.0.1:0"): Promise<Server> {
    const server = new Server(["--listen", "127.0.0.1:0", "--http", http, ...flags]);
    this.#servers.push(server);
    server.url = await until(() => /the dashboard is at (\S+)/.exec(server.log)?.[1]);
    return server;
  }

  /** Runs the command line, which speaks native gRPC to a server of its own. */
  malkus(...flags: string[]): string {
    const options = { env, cwd: this.folder, maxBuffer: 2 ** 30, stdio: "pipe" } as const;
    return execFileSync(MALKUS, flags, options).toString();
  }

  /** A page that fails the test if it throws, breaks its security policy or calls another host. */
  async visit(url: string, options: BrowserContextOptions = {}): Promise<Page> {
    const page = await this.browser.newPage({ viewport: { width: 1100, height: 720 }, ...options });
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => this.#faults.push(error.stack ?? error.message));
    page.on("console", (message) => {
      if (/Content.Security.Policy/.test(message.text())) this.#faults.push(message.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) this.#faults.push(request.url());
    });
    await page.goto(url);
    return page;
  }

  async open(settings = "", options: BrowserContextOptions = {}): Promise<Dashboard> {
    const server = await this.serve();
    return new Dashboard(await this.visit(`${server.url}#${settings}`, options), server);
  }

  async close(): Promise<void> {
    for (const context of this.browser.contexts()) await context.close();
    for (const server of this.#servers) await server.kill();
    rmSync(this.folder, { recursive: true });
    assert.deepEqual(this.#faults, []);
  }
}

/** The page as a user finds their way on it: by roles and labels. */
export class Dashboard {
  constructor(
    readonly page: Page,
    readonly server: Server,
  ) {}

  region(name: string): Locator {
    return this.page.getByRole("region", { name, exact: true });
  }

  field(name: string): Locator {
    return this.page.getByRole("textbox", { name, exact: true });
  }

  press(name: string): Promise<void> {
    return this.page.getByRole("button", { name, exact: true }).click();
  }

  follow(name: string): Promise<void> {
    return this.page.getByRole("link", { name, exact: true }).click();
  }

  async enter(name: string, value: string): Promise<void> {
    await this.field(name).fill(value);
    await this.field(name).press("Tab");
  }

  status(name: string, hasText: string | RegExp): Promise<void> {
    return this.page.getByRole("status", { name }).filter({ hasText }).waitFor();
  }

  alert(hasText: string | RegExp): Locator {
    return this.page.getByRole("alert").filter({ hasText });
  }

  async time(): Promise<number> {
    return Number(await this.page.getByRole("timer").textContent());
  }

  /** The value shown beside a path's plot. */
  async reading(path: string): Promise<number> {
    const panel = this.page
      .getByRole("figure")
      .filter({ has: this.page.getByText(path, { exact: true }) });
    return Number((await panel.locator(".reading").textContent())?.replace(/−/g, "-"));
  }

  /** The TeX of each equation that is typeset, without its braces and spaces. */
  async equations(): Promise<string[]> {
    await this.region("Equations").waitFor();
    assert.equal(await this.page.locator(".katex-error, .katex [style*=cc0000]").count(), 0);
    const lines = await this.region("Equations").locator("annotation").allTextContents();
    return lines.map((tex) => tex.replace(/\\displaystyle|\\,|[{}\s]/g, ""));
  }

  /** The pixels of a region's first canvas. */
  picture(region: string): Promise<string> {
    const canvas = this.region(region).locator("canvas").first();
    return canvas.evaluate((element: HTMLCanvasElement) => element.toDataURL());
  }

  /** Drops files on the page, given as name: content. */
  async drop(files: Record<string, string | Buffer>): Promise<void> {
    await this.page.getByRole("navigation", { name: "Views" }).waitFor();
    const contents = Object.entries(files).map(([name, content]) => ({
      name,
      bytes: [...Buffer.from(content)],
    }));
    await this.page.evaluate((entries) => {
      const dataTransfer = new DataTransfer();
      for (const { name, bytes } of entries)
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
      document.body.dispatchEvent(
        new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }),
      );
    }, contents);
  }

  async run(model: string): Promise<void> {
    await this.drop({ "model.yaml": model });
    await this.region("Editor").waitFor();
    await this.follow("Run");
  }

  async downloadCsv(): Promise<string> {
    const [download] = await Promise.all([
      this.page.waitForEvent("download"),
      this.press("Download CSV"),
    ]);
    return readFileSync(await download.path(), "utf8");
  }
}

/** Runs the tests one after another in one browser, each in a scene of its own. */
export function browserTests(tests: Record<string, (scene: Scene) => Promise<void>>): void {
  test("in Chromium", async (suite) => {
    const browser = await chromium.launch({
      executablePath: findChromium(),
      args: ["--disable-gpu"],
    });
    try {
      for (const [name, body] of Object.entries(tests)) {
        if (!name.includes(process.argv[2] ?? "")) continue;
        await suite.test(name, async () => {
          const scene = new Scene(browser);
          await body(scene).finally(() => scene.close());
        });
      }
    } finally {
      await browser.close();
    }
  });
}
