// The server's clients, and why a call failed.

import { ConnectError, createClient } from "@connectrpc/connect";
import { signal } from "@preact/signals";
import { CalibrationService } from "malkus/v1/calibration_pb";
import { ControlService } from "malkus/v1/control_pb";
import { IdentificationService } from "malkus/v1/identification_pb";
import { MentionsSchema } from "malkus/v1/mention_pb";
import { ProblemsSchema, type BuiltinModel } from "malkus/v1/model_pb";
import { RunFailureSchema } from "malkus/v1/run_pb";
import { SimulationService } from "malkus/v1/simulation_pb";
import { formatNumber } from "../common/numbers";
import { until } from "../common/until";
import {
  connection,
  isConnectionFault,
  noteConnectionFault,
  transport,
  watchConnection,
} from "./connection";
import { putLabels, withLabels } from "./wording";

export const simulation = createClient(SimulationService, transport);
export const identification = createClient(IdentificationService, transport);
export const calibration = createClient(CalibrationService, transport);
export const control = createClient(ControlService, transport);

export const examples = signal<BuiltinModel[]>([]);
/** A standard block is a part for other models, and no model to run. */
export const blocks = signal<BuiltinModel[]>([]);

export function startConnecting(): void {
  void watchConnection(async (options) => {
    const { models } = await simulation.listModels({}, options);
    blocks.value = models.filter(({ name }) => name.startsWith("std."));
    examples.value = models.filter((each) => !blocks.peek().includes(each));
  });
}

/** Makes a call once the server is there, and again if the connection is lost meanwhile. */
export async function whenConnected<T>(call: () => Promise<T>): Promise<T> {
  for (;;) {
    await until(() => connection.value === "open");
    try {
      return await call();
    } catch (error) {
      if (reportFailure(error) !== undefined) throw error;
    }
  }
}

/** Says in a sentence why a call failed. A fault of the connection has none: it goes to `connection`. */
export function reportFailure(reason: unknown): string | undefined {
  if (isConnectionFault(reason)) {
    noteConnectionFault(reason);
    return undefined;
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
