// The server's clients, and whether it can be reached.

import { Code, ConnectError, createClient, type Interceptor } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { batch, signal } from "@preact/signals";
import { IdentificationService } from "malkus/v1/identification_pb";
import { MentionsSchema } from "malkus/v1/mention_pb";
import { ProblemsSchema, type BuiltinModel } from "malkus/v1/model_pb";
import { RunFailureSchema } from "malkus/v1/run_pb";
import { SimulationService } from "malkus/v1/simulation_pb";
import { formatNumber } from "../common/numbers";
import { load, store } from "../common/storage";
import { putLabels, withLabels } from "./wording";

const RETRY_MS = 1500;

export const connection = signal<"opening" | "open" | "lost" | "needs token" | "wrong token">(
  "opening",
);
export const examples = signal<BuiltinModel[]>([]);

let token = load("token", "sessionStorage");
let retry: number | undefined;

const authorize: Interceptor = (next) => (request) => {
  if (token !== undefined) request.header.set("Authorization", `Bearer ${token}`);
  return next(request);
};

const label: Interceptor = (next) => async (request) => {
  const response = await next(request);
  if (!response.stream) return { ...response, message: putLabels(response.message) };
  const labelled = async function* () {
    for await (const message of response.message) yield putLabels(message);
  };
  return { ...response, message: labelled() };
};

// The address is relative, so that a proxy may serve the page under any path.
const transport = createConnectTransport({
  baseUrl: new URL(".", location.href).href,
  useBinaryFormat: true,
  interceptors: [authorize, label],
});
export const simulation = createClient(SimulationService, transport);
export const identification = createClient(IdentificationService, transport);

/** The server never answers UNKNOWN: that is connect-web's code for a fault of the network. */
export function isConnectionFault(error: unknown): boolean {
  return (
    error instanceof ConnectError &&
    ([Code.Unavailable, Code.Unknown, Code.Unauthenticated].includes(error.code) ||
      error.rawMessage.startsWith("protocol error"))
  );
}

function noteConnectionFault(error: unknown): void {
  clearTimeout(retry);
  if (ConnectError.from(error).code === Code.Unauthenticated) {
    connection.value = token === undefined ? "needs token" : "wrong token";
  } else {
    connection.value = "lost";
    retry = window.setTimeout(() => void connect(), RETRY_MS);
  }
}

/** Asks for the examples, again and again until the server answers. */
export async function connect(): Promise<void> {
  try {
    const { models } = await simulation.listModels({});
    batch(() => {
      // A standard block is a part for other models, and no model to run.
      examples.value = models.filter(({ name }) => !name.startsWith("std."));
      connection.value = "open";
    });
  } catch (error) {
    noteConnectionFault(error);
  }
}

/** The token is kept until the tab closes. */
export async function connectWithToken(text: string): Promise<void> {
  // A header carries bytes, each as one character.
  token = String.fromCharCode(...new TextEncoder().encode(text.trim()));
  store("token", token, "sessionStorage");
  await connect();
}

/** Says in a sentence why a call failed. A fault of the connection also goes to `connection`. */
export function reportFailure(reason: unknown): string {
  if (isConnectionFault(reason)) {
    noteConnectionFault(reason);
    return connection.value === "lost"
      ? "The connection to the server was lost."
      : "The server wants a token.";
  }
  const error = ConnectError.from(reason);
  const [failure] = error.findDetails(RunFailureSchema).map(putLabels);
  if (failure) {
    const path = failure.cause.includes(failure.path) ? "" : `${failure.path}: `;
    return `The run failed at t = ${formatNumber(failure.t, 12)}: ${path}${failure.cause}`;
  }
  const problems = error.findDetails(ProblemsSchema).map(putLabels)[0]?.problems ?? [];
  const lines = problems.map(({ path, message }) => (path ? `${path}: ${message}` : message));
  const mentions = error.findDetails(MentionsSchema)[0]?.mentions ?? [];
  return lines.join("\n") || withLabels(error.rawMessage, mentions);
}
