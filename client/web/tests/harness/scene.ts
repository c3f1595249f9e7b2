import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Browser, BrowserContext, BrowserContextOptions, Page } from "playwright-core";
import type { BrowserName } from "./browsers";
import { Dashboard } from "./dashboard";
import { env, MALKUS, Server, type Route } from "./server";
import { PATIENCE_MS } from "./waiting";

/** Runs in each page, before the page's own scripts. */
function prepare(preferences: string[]): void {
  addEventListener("securitypolicyviolation", ({ violatedDirective, blockedURI }) => {
    throw new Error(`${blockedURI} breaks the security policy's ${violatedDirective}`);
  });
  // WebDriver BiDi cannot set the user's preferences.
  const match = matchMedia.bind(window);
  window.matchMedia = (query) => match(preferences.includes(query) ? "all" : query);
}

/** What one test has open. */
export class Scene {
  readonly folder = mkdtempSync(join(tmpdir(), "malkus test "));
  readonly #servers: Server[] = [];
  readonly #contexts: BrowserContext[] = [];
  readonly #faults: string[] = [];

  constructor(
    private readonly launched: Browser,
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
  async visit(url: string, options: BrowserContextOptions = {}): Promise<Page> {
    const context = await this.launched.newContext({
      viewport: { width: 1100, height: 720 },
      ignoreHTTPSErrors: true,
      ...options,
    });
    this.#contexts.push(context);
    context.setDefaultTimeout(PATIENCE_MS);
    await context.addInitScript(prepare, [
      `(prefers-color-scheme: ${options.colorScheme ?? "light"})`,
      `(prefers-reduced-motion: ${options.reducedMotion ?? "no-preference"})`,
    ]);
    return this.#openTab(context, url);
  }

  async open(settings = "", options: BrowserContextOptions = {}): Promise<Dashboard> {
    const server = await this.serve();
    return new Dashboard(await this.visit(`${server.url}#${settings}`, options), server);
  }

  /** Another tab, which shares the first one's local storage. */
  async openBeside({ page, server }: Dashboard, settings = ""): Promise<Dashboard> {
    return new Dashboard(await this.#openTab(page.context(), `${server.url}#${settings}`), server);
  }

  async close(): Promise<void> {
    for (const context of this.#contexts) await context.close();
    for (const server of this.#servers) await server.close();
    rmSync(this.folder, { recursive: true });
    assert.deepEqual(this.#faults, []);
  }

  /** The test fails if the page throws, breaks its security policy or calls another host. */
  async #openTab(context: BrowserContext, url: string): Promise<Page> {
    const page = await context.newPage();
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
