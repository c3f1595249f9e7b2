// Tests wait for states, never for a time.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

export const PATIENCE_MS = Number(process.env.PATIENCE_SECONDS ?? 90) * 1000;

/** Gives the condition's value as soon as it is truthy. */
export async function until<T extends boolean | string | undefined>(
  condition: () => T | Promise<T>,
): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline;) {
    const value = await condition();
    if (value) return value;
    await setTimeout(25);
  }
  assert.fail(`never true: ${condition.toString()}`);
}
