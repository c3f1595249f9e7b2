import assert from "node:assert/strict";
import type { Locator, Page } from "playwright-core";
import { downloaded } from "./downloads";
import type { Server } from "./server";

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

  /** Types over the whole of the editor's text. */
  async retype(text: string): Promise<void> {
    await this.field("Model text").press("Control+a");
    await this.page.keyboard.insertText(text);
  }

  async choose(model: string): Promise<void> {
    await this.page.getByLabel("Model", { exact: true }).selectOption(model);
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

  /** The pixels of a region's first canvas, once it has its size and is drawn. */
  picture(region: string): Promise<string> {
    const canvas = this.region(region).locator("canvas").first();
    return canvas.evaluate(async (element: HTMLCanvasElement) => {
      for (let frames = 0; frames < 2; ++frames) await new Promise(requestAnimationFrame);
      return element.toDataURL();
    });
  }

  /** Drops files on the page, given as name: content. */
  async drop(files: Record<string, string | Buffer>): Promise<void> {
    await this.page.getByRole("navigation", { name: "Views" }).waitFor();
    const contents = Object.entries(files).map(([name, content]) => ({
      name,
      // As a list of numbers, a large file would take many seconds to reach the browser.
      bytes: Buffer.from(content).toString("base64"),
    }));
    await this.page.evaluate((entries) => {
      const dataTransfer = new DataTransfer();
      for (const { name, bytes } of entries)
        dataTransfer.items.add(
          new File([Uint8Array.from(atob(bytes), (byte) => byte.charCodeAt(0))], name),
        );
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

  /** The text of the file that the button saves. */
  download(button: string): Promise<string> {
    return downloaded(() => this.press(button));
  }

  downloadCsv(): Promise<string> {
    return this.download("Download CSV");
  }
}
