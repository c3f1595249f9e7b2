// Keeps a run going for the current plan, and moves its pictures on frame by frame.

import { batch, computed, effect, signal, untracked } from "@preact/signals";
import { connection } from "../api/connection";
import { tidy, type Range } from "../common/numbers";
import { change, commitTyped, isTyping, setting } from "../common/settings";
import { isModelCurrent } from "../model/check";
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
/** The user has changed the text or a field in a way that no run has followed yet. */
export const isOvertaken = computed(() => !isModelCurrent.value || isTyping.value);
/** The pictures are not of the model and the settings that the page shows. */
export const isOutdated = computed(() => isOvertaken.value || pictured.value?.plan !== plan.value);
/** A time that the user points at. */
export const inspected = signal<number | undefined>(undefined);
export const zoom = signal<Range | undefined>(undefined);

let startedAt = -Infinity;
/** When the pictured run ceased to be the current one. */
let outdatedAt = -Infinity;

function start(next: Plan | undefined, paceFrom: number): void {
  const last = run.peek();
  startedAt = performance.now();
  if (last && last === pictured.peek()) outdatedAt = startedAt;
  batch(() => {
    if (last?.plan.model.key !== next?.model.key) pictured.value = undefined;
    if (last?.plan.tEnd !== next?.tEnd || !pictured.peek()) zoom.value = undefined;
    inspected.value = undefined;
    last?.abandon();
    run.value = next && new Run(next, speed.peek(), paceFrom);
  });
}

export function restart(): void {
  commitTyped();
  start(plan.peek(), -Infinity);
}

/** A changed model or setting is shown at the time that the user was watching. */
function rerun(next: Plan | undefined): void {
  const last = run.peek();
  if (last?.plan === next) return;
  if (next && last?.plan.model.key === next.model.key) {
    start(next, last.watchedTime);
  } else if (next && setting("speed") === undefined) {
    start(next, next.tStart + Math.min(HEAD_START_ROWS * next.dt, (next.tEnd - next.tStart) / 10));
  } else {
    start(next, -Infinity);
  }
}

/** The run of the settings as they are now, even if they have only just changed. */
export function currentRun(): Run | undefined {
  commitTyped();
  rerun(plan.peek());
  return run.peek();
}

/** Goes on after a stop. A run that has finished gets twice its span, as if the user had typed that. */
export function proceed(): void {
  const current = currentRun();
  inspected.value = undefined;
  if (!current || current.phase.peek() === "running") return;
  if (current.phase.peek() !== "finished") {
    current.resume();
    return;
  }
  change({ t_end: String(tidy(2 * current.plan.tEnd - current.plan.tStart)) });
  currentRun();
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
  // A run that found the server away starts once it is back.
  connection.subscribe((state) => {
    const last = run.peek();
    if (state === "open" && last?.phase.peek() === "interrupted" && !last.data) last.resume();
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
