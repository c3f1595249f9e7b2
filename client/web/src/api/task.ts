import { batch, computed, signal } from "@preact/signals";
import { reportFailure } from "./server";

/** A lost connection interrupts. */
export type Phase = "running" | "stopped" | "interrupted" | "finished" | "failed";

/** Work on the server that the user starts and may cancel. Starting it anew cancels the last. */
export class Task {
  readonly phase = signal<Phase>("stopped");
  readonly busy = computed(() => this.phase.value === "running");
  readonly progress = signal({ text: "", fraction: 0 });
  readonly failure = signal<string | undefined>(undefined);
  #controller = new AbortController();

  async start(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    this.#controller.abort();
    const controller = (this.#controller = new AbortController());
    batch(() => {
      this.#enter("running");
      this.progress.value = { text: "", fraction: 0 };
    });
    try {
      await work(controller.signal);
      if (!controller.signal.aborted) this.#enter("finished");
    } catch (error) {
      if (controller.signal.aborted) return;
      const failure = reportFailure(error);
      this.#enter(failure === undefined ? "interrupted" : "failed", failure);
    }
    // This ends a stream that the work did not read to its end.
    controller.abort();
  }

  /** Cancels it and forgets its failure, once it no longer concerns the user. */
  reset(): void {
    this.#controller.abort();
    this.#enter("stopped");
  }

  readonly cancel = (): void => {
    if (this.busy.peek()) this.reset();
  };

  #enter(phase: Phase, failure?: string): void {
    batch(() => {
      this.phase.value = phase;
      this.failure.value = failure;
    });
  }
}
