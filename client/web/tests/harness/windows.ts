import type { Browser, BrowserContextOptions, Page } from "playwright-core";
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

/** A browser's windows, each with storage of its own. A new one is costly, so one is used again. */
export class Windows {
  #spare: Page | undefined;
  /** Those that were opened with no options. */
  readonly #usual = new WeakSet<Page>();

  constructor(private readonly browser: Browser) {}

  async take(options?: BrowserContextOptions): Promise<Page> {
    const spare = this.#spare;
    if (spare && !options) {
      this.#spare = undefined;
      return spare;
    }
    const context = await this.browser.newContext({
      viewport: { width: 1100, height: 720 },
      ignoreHTTPSErrors: true,
      ...options,
    });
    context.setDefaultTimeout(PATIENCE_MS);
    await context.addInitScript(prepare, [
      `(prefers-color-scheme: ${options?.colorScheme ?? "light"})`,
      `(prefers-reduced-motion: ${options?.reducedMotion ?? "no-preference"})`,
    ]);
    const page = await context.newPage();
    if (!options) this.#usual.add(page);
    return page;
  }

  /** `isSound` is false if a test has failed in it. */
  async giveBack(page: Page, isSound: boolean): Promise<void> {
    const isAlone = page.context().pages().length === 1 && !page.isClosed();
    if (!isSound || !isAlone || this.#spare || !this.#usual.has(page)) {
      await page.context().close();
      return;
    }
    page.removeAllListeners("pageerror").removeAllListeners("request");
    // A later server may get the same port.
    await page.evaluate(() => {
      localStorage.clear();
      sessionStorage.clear();
    });
    await page.goto("about:blank");
    await page.mouse.move(0, 0);
    this.#spare = page;
  }
}
