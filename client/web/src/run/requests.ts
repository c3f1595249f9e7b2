// A request always gives the same bits. So the page need not hold a run's rows: to go on after a stop,
// to zoom in or to save them all, it asks for them again.

import { create } from "@bufbuild/protobuf";
import { SimulateRequestSchema, type SimulateRequest } from "malkus/v1/simulation_pb";
import { simulation } from "../api/server";
import { readTrajectory, type Rows, type TrajectoryPart } from "../api/trajectory";
import type { Plan } from "./plan";

/** The server thins more rows than this, to about as many intervals as the page keeps. */
export const MOST_ROWS_SENT = 1e7;
export const LEAST_INTERVALS = 1 << 14;

export function rowCountOf({ tStart, tEnd, dt }: Plan): number {
  return (tEnd - tStart) / dt;
}

/** For every row, or for those with the extremes of each interval of so many. */
export function requestFor(plan: Plan, rowsInInterval?: number): SimulateRequest {
  const intervals = rowsInInterval && Math.ceil(rowCountOf(plan) / Math.max(rowsInInterval, 1));
  return create(SimulateRequestSchema, {
    model: plan.model.source,
    options: plan.options,
    thinIntervals: Math.min(intervals ?? 0, 2 ** 31),
  });
}

function firstRows({ count, values }: Rows, kept: number): Rows {
  return { count: kept, values: values.filter((_, i) => i % count < kept) };
}

/** The header, and the rows up to the time `until`. */
export async function* replay(
  request: SimulateRequest,
  until: number,
  signal: AbortSignal,
): AsyncGenerator<TrajectoryPart> {
  for await (const part of readTrajectory(simulation.simulate(request, { signal }))) {
    if (part.kind !== "rows" || (part.rows.values[part.rows.count - 1] ?? NaN) < until) {
      yield part;
      continue;
    }
    const times = part.rows.values.slice(0, part.rows.count).filter((t) => t <= until);
    if (times.length > 0) yield { kind: "rows", rows: firstRows(part.rows, times.length) };
    return;
  }
}
