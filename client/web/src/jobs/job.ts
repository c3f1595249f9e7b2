// Every result on the page, but for the live run, is kept here with the request that made it.

import { computed, effect, signal } from "@preact/signals";
import { connection } from "../api/connection";
import { Task, type Phase } from "../api/task";
import { isSame, stable } from "../common/same";
import { commitTyped, isTyping } from "../common/settings";
import { until } from "../common/until";
import { settled, UnreadyModel } from "../model/check";
import { openedKey } from "../model/library";

/** The least time between two drawings of a result that is still growing. */
const SHOW_MS = 100;
/** A dragged slider rests for this long before a job that follows it starts again. */
const FOLLOW_MS = 200;

export interface Call<Result> {
  signal: AbortSignal;
  progress: (text: string, fraction: number) => void;
  /** The result, or as much as there is of it. */
  show: (result: Result) => void;
}

interface Spec<Request, Result> {
  /**
   * All that the result depends on, as plain data that is read from signals. Undefined while there is
   * nothing to do. It throws a sentence for the user if a setting is faulty.
   */
  request: () => Request | undefined;
  /** While this holds, a start waits for something that the request needs. */
  isWaiting?: () => boolean;
  /** It must read no signal. */
  perform: (request: Request, call: Call<Result>) => Promise<void>;
  /** A result about something else is hidden, and not just outdated. By default, the open model. */
  subject?: () => string;
}

export interface Kept<Request, Result> {
  request: Request;
  result: Result;
}

interface Wish<Request> {
  subject: string;
  request?: Request | undefined;
  refusal?: string;
  isUnready?: boolean;
}

export class Job<Request, Result> {
  readonly #task = new Task();
  readonly busy = this.#task.busy;
  readonly progress = this.#task.progress;
  readonly cancel = this.#task.cancel;

  /** What the settings ask for now. */
  readonly #wish = stable((): Wish<Request> => {
    const subject = this.spec.subject?.() ?? openedKey.value;
    try {
      return { subject, request: this.spec.request() };
    } catch (error) {
      const refusal = error instanceof Error ? error.message : String(error);
      return { subject, refusal, isUnready: error instanceof UnreadyModel };
    }
  });
  /** What they asked for at the last start. */
  readonly #tried = signal<Wish<Request> | undefined>(undefined);
  readonly #isTried = computed(() => isSame(this.#tried.value, this.#wish.value));
  readonly #kept = signal<(Kept<Request, Result> & { subject: string }) | undefined>(undefined);

  readonly shown = computed((): Kept<Request, Result> | undefined =>
    this.#kept.value?.subject === this.#wish.value.subject ? this.#kept.value : undefined,
  );
  /** Whether the settings, even as far as they are typed, are not those of the result shown. */
  readonly isOutdated = computed(() => {
    const shown = this.shown.value;
    return !!shown && (isTyping.value || !isSame(shown.request, this.#wish.value.request));
  });
  /** A failure too belongs to its request, and goes once that is mended. */
  readonly failure = computed(() => (this.#isTried.value ? this.#task.failure.value : undefined));
  readonly state = computed((): Phase | "outdated" => {
    if (this.isOutdated.value) return "outdated";
    return this.#tried.value?.subject === this.#wish.value.subject
      ? this.#task.phase.value
      : "stopped";
  });

  constructor(private readonly spec: Spec<Request, Result>) {}

  /** With the settings as the user sees them. If it is at work on those already, it goes on. */
  readonly start = async (): Promise<void> => {
    commitTyped();
    if (this.busy.peek() && this.#isTried.peek()) return;
    await this.#task.start(async (signal) => {
      this.#kept.value = undefined;
      await settled();
      await until(() => !this.spec.isWaiting?.());
      await this.#perform(signal);
    });
  };

  /** Keeps the result up to date, until the function that it returns is called. */
  follow(): () => void {
    const stop = effect(() => {
      if (connection.value !== "open" || this.#wish.value.isUnready) return;
      if (this.#isTried.peek() && ["running", "finished"].includes(this.#task.phase.peek())) return;
      const timer = setTimeout(
        () => void this.#task.start((signal) => this.#perform(signal)),
        this.shown.peek() ? FOLLOW_MS : 0,
      );
      this.cancel();
      return () => {
        clearTimeout(timer);
      };
    });
    return () => {
      stop();
      this.cancel();
    };
  }

  async #perform(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const { subject, request, refusal } = (this.#tried.value = this.#wish.peek());
    if (refusal !== undefined) throw new Error(refusal);
    if (request === undefined) return;
    let [shownAt, timer] = [-Infinity, 0];
    let pending: { result: Result } | undefined;
    const publish = () => {
      clearTimeout(timer);
      if (pending && !signal.aborted) this.#kept.value = { subject, request, ...pending };
      [pending, shownAt] = [undefined, performance.now()];
    };
    const show = (result: Result) => {
      if (!pending) timer = window.setTimeout(publish, shownAt + SHOW_MS - performance.now());
      pending = { result };
    };
    const progress = (text: string, fraction: number) => {
      if (!signal.aborted) this.progress.value = { text, fraction };
    };
    const stopWatching = this.#wish.subscribe((wish) => {
      if (wish.subject !== subject && !signal.aborted) this.cancel();
    });
    try {
      await this.spec.perform(request, { signal, progress, show });
    } finally {
      stopWatching();
      publish();
    }
  }
}
