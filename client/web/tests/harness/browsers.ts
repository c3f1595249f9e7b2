// Debian's own browsers. They resolve no name, so they reach nothing but the tests' servers. Chromium
// still connects a UDP socket to 2001:4860:4860::8888, to learn whether there is a route for IPv6. It
// sends nothing, and no flag turns that off.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, firefox, type Browser } from "playwright-core";
import { downloadsPath } from "./downloads";

function findProgram(name: string, variable: string): string {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));
  const found = process.env[variable] ?? candidates.find(existsSync);
  assert.ok(found, `neither ${variable} nor PATH leads to ${name}`);
  return found;
}

export const BROWSERS = {
  chromium: () =>
    chromium.launch({
      executablePath: findProgram("chromium", "CHROMIUM"),
      downloadsPath,
      args: [
        "--disable-gpu",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      ],
    }),
  // This channel speaks WebDriver BiDi, where the usual one needs Playwright's patched Firefox.
  firefox: () =>
    firefox.launch({
      channel: "moz-firefox",
      executablePath: findProgram("firefox-esr", "FIREFOX"),
      downloadsPath,
      firefoxUserPrefs: {
        "network.dns.disabled": true,
        "network.proxy.type": 0,
        "network.trr.mode": 5,
        "network.captive-portal-service.enabled": false,
        "dom.push.connection.enabled": false,
        // The panel would take the focus from the page.
        "browser.download.alwaysOpenPanel": false,
        // They take no room, as on a phone and in Playwright's Chromium.
        "ui.useOverlayScrollbars": 1,
        // A process for each window or server would take most of the time.
        "fission.autostart": false,
        "dom.ipc.processCount": 1,
        "dom.ipc.processPrelaunch.enabled": false,
        "dom.ipc.keepProcessesAlive.web": 1,
        "browser.tabs.remote.useCrossOriginOpenerPolicy": false,
      },
    }),
} satisfies Record<string, () => Promise<Browser>>;

export type BrowserName = keyof typeof BROWSERS;
