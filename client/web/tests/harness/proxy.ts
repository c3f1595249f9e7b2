// A reverse proxy that behaves as nginx does with its buffering off.

import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { Agent, createServer, request } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";

/** The page must work under any path. */
const PREFIX = "/lab/malkus";
const BAD_GATEWAY = "<html><body><h1>502 Bad Gateway</h1></body></html>";

/** A folder with a bundled page, which then stands in for the one in the server. */
export const PAGE = process.env.TESTED_PAGE;

/** The paths of a certificate and of its key. */
export interface Credentials {
  cert: string;
  key: string;
}

export class Proxy {
  badGateways = 0;
  readonly #listener;
  readonly #agent;

  constructor({ cert, key }: Credentials) {
    this.#listener = createServer({ cert: readFileSync(cert), key: readFileSync(key) });
    // Node would close an idle connection just as the browser uses it again.
    this.#listener.keepAliveTimeout = 0;
    this.#agent = new Agent({ ca: readFileSync(cert) });
  }

  /** Gives the address of the page behind it. */
  async forwardTo(server: string): Promise<string> {
    this.#listener.on("request", (asked: IncomingMessage, answer: ServerResponse) => {
      if (asked.url?.startsWith(`${PREFIX}/`)) this.#forward(new URL(server), asked, answer);
      else answer.writeHead(404).end();
    });
    await once(this.#listener.listen(0, "127.0.0.1"), "listening");
    return `https://127.0.0.1:${(this.#listener.address() as AddressInfo).port}${PREFIX}/`;
  }

  close(): void {
    this.#listener.close().closeAllConnections();
    this.#agent.destroy();
  }

  #forward({ hostname, port }: URL, asked: IncomingMessage, answer: ServerResponse): void {
    const { method, headers, url = "" } = asked;
    const path = url.slice(PREFIX.length);
    const passed = request({ hostname, port, path, method, headers, agent: this.#agent });
    passed.on("response", (reply) => {
      const { statusCode = 502, headers } = reply;
      const file = PAGE && method === "GET" && join(PAGE, path === "/" ? "index.html" : path);
      if (file && existsSync(file)) {
        delete headers["content-length"];
        answer.writeHead(statusCode, headers).end(readFileSync(file));
      } else {
        // A reply that breaks off ends the browser's connection too.
        pipeline(reply, answer.writeHead(statusCode, headers), () => undefined);
      }
    });
    passed.on("error", () => {
      if (answer.headersSent || answer.destroyed) return;
      ++this.badGateways;
      asked.resume();
      answer.writeHead(502, { "content-type": "text/html" }).end(BAD_GATEWAY);
    });
    answer.on("close", () => passed.destroy());
    asked.pipe(passed);
  }
}
