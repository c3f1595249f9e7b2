// The way to the server, and whether it is open.

import { Code, ConnectError, type Interceptor } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { signal } from "@preact/signals";
import { load, store } from "../common/storage";
import { putLabels } from "./wording";

const PROBE_EVERY_MS = 1500;
/** A server that leaves two probes in a row unanswered for this long counts as frozen. */
const PATIENCE_MS = 4000;
/** What a proxy answers for a server that is down, and the server itself while it drains. */
const DOWN_STATUSES = [502, 503, 504];
/** The least that proxies take by default. */
const SMALL_REQUEST_BYTES = 2 ** 20;

export const connection = signal<"opening" | "open" | "lost" | "needs token" | "wrong token">(
  "opening",
);

let token = load("token", "sessionStorage");
let heardAt = -Infinity;
/** Ends the calls that wait for a frozen server. */
let calls = new AbortController();

async function probe(): Promise<"up" | "down" | "silent"> {
  const [askedAt, signal] = [performance.now(), AbortSignal.timeout(PATIENCE_MS)];
  try {
    const response = await fetch("healthz", { signal, cache: "no-store" });
    await response.text();
    return DOWN_STATUSES.includes(response.status) ? "down" : "up";
  } catch {
    // A probe waits in vain while streams take all the connections that the browser allows.
    return !signal.aborted ? "down" : heardAt > askedAt ? "up" : "silent";
  }
}

/** The server never answers OUT_OF_RANGE, so here that is the code of a request that is too large. */
export function isTooLarge(error: unknown): boolean {
  return error instanceof ConnectError && error.code === Code.OutOfRange;
}

const send: typeof fetch = async (address, init = {}) => {
  const bytes = init.body instanceof Uint8Array ? init.body.length : 0;
  const tooLarge = () =>
    new ConnectError(
      `These ${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB are more than the server takes ` +
        "at once. Send less, or raise its --max-request-bytes and the limit of any proxy.",
      Code.OutOfRange,
    );
  const signal = AbortSignal.any([calls.signal, ...(init.signal ? [init.signal] : [])]);
  const response = await fetch(address, { ...init, signal }).catch(async (error: unknown) => {
    // A browser that is still sending may miss the refusal, and see only the connection close.
    const isRefused = bytes > SMALL_REQUEST_BYTES && !signal.aborted && (await probe()) === "up";
    throw isRefused ? tooLarge() : error;
  });
  if (response.status === 413) throw tooLarge();
  return response;
};

const authorize: Interceptor = (next) => (request) => {
  if (token !== undefined) request.header.set("Authorization", `Bearer ${token}`);
  return next(request);
};

const receive: Interceptor = (next) => async (request) => {
  const response = await next(request);
  if (!response.stream) return { ...response, message: putLabels(response.message) };
  const labelled = async function* () {
    for await (const message of response.message) {
      heardAt = performance.now();
      yield putLabels(message);
    }
  };
  return { ...response, message: labelled() };
};

// The address is relative, so that a proxy may serve the page under any path.
export const transport = createConnectTransport({
  baseUrl: new URL(".", location.href).href,
  useBinaryFormat: true,
  interceptors: [authorize, receive],
  fetch: send,
});

/** The server never answers UNKNOWN or CANCELED: connect-web gives them to faults of the network. */
export function isConnectionFault(error: unknown): boolean {
  return (
    error instanceof ConnectError &&
    ([Code.Unavailable, Code.Unknown, Code.Canceled, Code.Unauthenticated].includes(error.code) ||
      error.rawMessage.startsWith("protocol error"))
  );
}

function isAskingForToken(): boolean {
  return connection.peek().endsWith("token");
}

export function noteConnectionFault(error: unknown): void {
  if (ConnectError.from(error).code === Code.Unauthenticated)
    connection.value = token === undefined ? "needs token" : "wrong token";
  else if (!isAskingForToken()) connection.value = "lost";
}

/** The first call on each connection. */
type Greeting = (options: { timeoutMs: number }) => Promise<void>;
let greet: Greeting | undefined;

async function open(): Promise<void> {
  try {
    await greet?.({ timeoutMs: 2 * PATIENCE_MS });
    store("token", token, "sessionStorage");
    connection.value = "open";
  } catch (error) {
    const { code } = ConnectError.from(error);
    // A token that no header can carry is refused in many ways, of which none says why.
    const mayBeToken = token !== undefined && [Code.Unknown, Code.Internal].includes(code);
    if (code === Code.Unauthenticated) noteConnectionFault(error);
    else connection.value = mayBeToken && (await probe()) === "up" ? "wrong token" : "lost";
  }
}

/** Opens the connection whenever the server is there, and notices when it is not. */
export async function watchConnection(greeting: Greeting): Promise<never> {
  greet = greeting;
  for (let silences = 0; ;) {
    const state = await probe();
    silences = state === "silent" ? silences + 1 : 0;
    if (silences === 1) continue;
    if (state !== "up") noteConnectionFault(undefined);
    else if (connection.peek() !== "open" && !isAskingForToken()) await open();
    if (state === "silent") {
      calls.abort(new ConnectError("the server does not answer", Code.Unavailable));
      calls = new AbortController();
    }
    await new Promise((resolve) => setTimeout(resolve, PROBE_EVERY_MS));
  }
}

/** A token that the server accepts is kept until the tab closes. */
export async function connectWithToken(text: string): Promise<void> {
  // A header carries bytes, each as one character.
  const bytes = new TextEncoder().encode(text.trim());
  token = Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
  await open();
}
