import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { BrowserContextOptions, Page } from "playwright-core";
import type { BrowserName } from "./browsers";
import { Dashboard } from "./dashboard";
import { env, MALKUS, Server, type Route } from "./server";
import type { Windows } from "./windows";

/** What one test has open. */
export class Scene {
  readonly folder = mkdtempSync(join(tmpdir(), "malkus test "));
  readonly #servers: Server[] = [];
  readonly #pages: Page[] = [];
  readonly #faults: string[] = [];

  constructor(
    private readonly windows: Windows,
    readonly browser: BrowserName,
    readonly route: Route,
  ) {}

  async serve(flags: string[] = []): Promise<Server> {
    const server = new Server(flags, this.route, mkdtempSync(join(this.folder, "server ")));
    this.#servers.push(server);
    await server.start();
    return server;
  }

  /** Runs the command line, which speaks native gRPC to a server of its own. */
  malkus(...flags: string[]): string {
    const options = { env, cwd: this.folder, maxBuffer: 2 ** 30, stdio: "pipe" } as const;
    return execFileSync(MALKUS, flags, options).toString();
  }

  /** A page with storage of its own. */
  async visit(url: string, options?: BrowserContextOptions): Promise<Page> {
    const page = await this.windows.take(options);
    this.#pages.push(page);
    return this.#load(page, url);
  }

  async open(settings = "", options?: BrowserContextOptions): Promise<Dashboard> {
    const server = await this.serve();
    return new Dashboard(await this.visit(`${server.url}#${settings}`, options), server);
  }

  /** With no model, for a test that brings its own. */
  openEmpty(options?: BrowserContextOptions): Promise<Dashboard> {
    return this.open("file=none", options);
  }

  /** Another tab, which shares the first one's local storage. */
  async openBeside({ page, server }: Dashboard, settings = ""): Promise<Dashboard> {
    const tab = await page.context().newPage();
    return new Dashboard(await this.#load(tab, `${server.url}#${settings}`), server);
  }

  /** Runs the test, and closes all that it has opened. */
  async play(test: (scene: Scene) => Promise<void>): Promise<void> {
    let hasPassed = false;
    try {
      await test(this);
      hasPassed = true;
    } finally {
      for (const page of this.#pages) await this.windows.giveBack(page, hasPassed);
      for (const server of this.#servers) await server.close();
      rmSync(this.folder, { recursive: true });
    }
    assert.deepEqual(this.#faults, []);
  }

  /** The test fails if the page throws, breaks its security policy or calls another host. */
  async #load(page: Page, url: string): Promise<Page> {
    page.on("pageerror", ({ message, stack = "" }) => {
      // Firefox also reports a font whose download a reload or a test has cut short.
      if (!stack.startsWith("downloadable font")) this.#faults.push(`${message}\n${stack}`);
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) this.#faults.push(request.url());
    });
    await page.goto(url);
    return page;
  }
}
