// The built server, and the ways by which a browser reaches it.

import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { join, resolve } from "node:path";
import { Proxy, type Credentials } from "./proxy";
import { until } from "./waiting";

export const MALKUS = process.env.TESTED_PROGRAM ?? resolve("build/bin/malkus");

// Whatever server or limits the caller's shell names are none of the tests'.
export const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([key]) => !key.startsWith("MALKUS_"))),
  MALKUS_CACHE_DIR: "off",
};

/** Plain HTTP, the server's own TLS, or a proxy with TLS on both of its sides. */
export const ROUTES = ["http", "tls", "proxy"] as const;
export type Route = (typeof ROUTES)[number];

function makeCredentials(folder: string): Credentials {
  const [cert, key] = [join(folder, "server.pem"), join(folder, "server.key")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
  const names = "-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1";
  const flags = [...`${request} ${names}`.split(" "), "-out", cert, "-keyout", key];
  execFileSync("openssl", flags, { stdio: "pipe" });
  return { cert, key };
}

export class Server {
  /** Since it last started. */
  log = "";
  /** Of the page, as the browser reaches it. */
  url = "";
  readonly #flags: string[];
  readonly #proxy: Proxy | undefined;
  #address = "127.0.0.1:0";
  #process: ChildProcess | undefined;

  constructor(flags: string[], route: Route, folder: string) {
    const tls = route === "http" ? undefined : makeCredentials(folder);
    this.#flags = tls ? [...flags, "--tls-cert", tls.cert, "--tls-key", tls.key] : flags;
    this.#proxy = tls && route === "proxy" ? new Proxy(tls) : undefined;
  }

  /** After `kill`, it comes back at the same address. */
  async start(): Promise<void> {
    const flags = ["--listen", "127.0.0.1:0", "--http", this.#address, ...this.#flags];
    this.log = "";
    this.#process = spawn(`${MALKUS}-server`, flags, { env, stdio: ["ignore", "ignore", "pipe"] });
    this.#process.stderr?.on("data", (text: Buffer) => (this.log += text.toString()));
    const own = await until(() => /the dashboard is at (\S+)/.exec(this.log)?.[1]);
    this.#address = new URL(own).host;
    this.url ||= (await this.#proxy?.forwardTo(own)) ?? own;
  }

  async kill(): Promise<void> {
    if (this.#process?.kill("SIGKILL")) await once(this.#process, "exit");
  }

  /** Its connections stay open, and it answers nothing until `thaw`. */
  freeze(): void {
    this.#process?.kill("SIGSTOP");
  }

  thaw(): void {
    this.#process?.kill("SIGCONT");
  }

  /** How often the proxy has answered 502. */
  get badGateways(): number {
    return this.#proxy?.badGateways ?? 0;
  }

  async close(): Promise<void> {
    await this.kill();
    this.#proxy?.close();
  }
}
