import { batch, signal } from "@preact/signals";
import { reportFailure } from "./server";

/** Work on the server that the user starts and may cancel. Starting it anew cancels the last. */
export class Task {
  readonly busy = signal(false);
  readonly progress = signal({ text: "", fraction: 0 });
  readonly failure = signal<string | undefined>(undefined);
  #controller = new AbortController();

  async start(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    this.#controller.abort();
    const { signal } = (this.#controller = new AbortController());
    batch(() => {
      this.busy.value = true;
      this.progress.value = { text: "", fraction: 0 };
      this.failure.value = undefined;
    });
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) this.failure.value = reportFailure(error);
    }
    // This also ends a stream that the work did not read to its end.
    if (!signal.aborted) this.cancel();
  }

  /** Cancels it and forgets its failure, once it no longer concerns the user. */
  reset(): void {
    this.cancel();
    this.failure.value = undefined;
  }

  readonly cancel = (): void => {
    this.#controller.abort();
    this.busy.value = false;
  };
}
