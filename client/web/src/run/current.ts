// Keeps a run going for the current plan, and moves its pictures on frame by frame.

import { batch, computed, effect, signal, untracked } from "@preact/signals";
import type { Range } from "../common/numbers";
import { setting } from "../common/settings";
import { plan, speed, type Plan } from "./plan";
import { Run } from "./run";

/** The least time between the runs that a dragged slider starts. */
const RERUN_MS = 90;
/** How long the last run's pictures may wait for the next to catch up, so that they do not flicker. */
const HANDOVER_MS = 250;
/** A model that opens paced gets this many rows at once, so that its plots are not empty. */
const HEAD_START_ROWS = 5000;

export const run = signal<Run | undefined>(undefined);
/** The run that the plots show. */
export const pictured = signal<Run | undefined>(undefined);
/** The pictures are those of an earlier run, and the current one will not replace them. */
export const isOutdated = computed(
  () => pictured.value !== run.value && run.value?.phase.value !== "running",
);
/** A time that the user points at. */
export const inspected = signal<number | undefined>(undefined);
export const zoom = signal<Range | undefined>(undefined);
/** The time of the ring, of the portrait's dot and of the values beside the plots. */
export const shownTime = computed(() => {
  const now = pictured.value?.now.value ?? -Infinity;
  const sample = pictured.value?.data?.history.sample;
  if (inspected.value === undefined || inspected.value >= now || !sample) return now;
  // It is that of a row that the page has kept, so that the values shown are true of it.
  return sample.value(0, sample.rowAt(inspected.value));
});

let startedAt = -Infinity;
/** When the pictured run ceased to be the current one. */
let outdatedAt = -Infinity;

function start(next: Plan | undefined, paceFrom: number): void {
  const last = run.peek();
  startedAt = performance.now();
  if (last && last === pictured.peek()) outdatedAt = startedAt;
  batch(() => {
    if (last?.plan.model.key !== next?.model.key) pictured.value = undefined;
    if (last?.tEnd.peek() !== next?.tEnd || !pictured.peek()) zoom.value = undefined;
    inspected.value = undefined;
    last?.abandon();
    run.value = next && new Run(next, speed.peek(), paceFrom);
  });
}

export function restart(): void {
  start(plan.peek(), -Infinity);
}

/** A changed model or setting is shown at the time that the user was watching. */
function rerun(next: Plan | undefined): void {
  const last = run.peek();
  if (next && last?.plan.model.key === next.model.key) {
    start(next, last.watchedTime);
  } else if (next && setting("speed") === undefined) {
    start(next, next.tStart + Math.min(HEAD_START_ROWS * next.dt, (next.tEnd - next.tStart) / 10));
  } else {
    start(next, -Infinity);
  }
}

function animate(current: Run): () => void {
  let last = performance.now();
  let restUntil = 0;
  let request = requestAnimationFrame(function frame() {
    request = requestAnimationFrame(frame);
    const begin = performance.now();
    if (begin < restUntil) return;
    current.advance((begin - last) / 1000);
    const hasWaited = current.now.peek() > -Infinity && begin - outdatedAt > HANDOVER_MS;
    if (current.hasCaughtUp || hasWaited) pictured.value = current;
    // The plots draw as `now` changes. They get a third of the time, and input and rows the rest.
    last = begin;
    restUntil = begin + 3 * (performance.now() - begin);
  });
  return () => {
    cancelAnimationFrame(request);
  };
}

export function startRunning(): void {
  effect(() => {
    const next = plan.value;
    const timer = setTimeout(
      () => {
        rerun(next);
      },
      next ? startedAt + RERUN_MS - performance.now() : 0,
    );
    return () => {
      clearTimeout(timer);
    };
  });
  effect(() => {
    const chosen = speed.value;
    untracked(() => {
      if (run.value?.plan === plan.value) run.value?.setSpeed(chosen);
    });
  });
  effect(() => {
    if (run.value?.phase.value === "running") return animate(run.value);
    // One that was refused has nothing to show, so the last pictures stay.
    if (run.value?.data || !pictured.peek()) pictured.value = run.value;
    return undefined;
  });
}
