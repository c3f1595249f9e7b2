import { effect } from "@preact/signals";

/** Waits for a condition on signals. */
export async function until(condition: () => boolean): Promise<void> {
  let dispose: (() => void) | undefined;
  await new Promise<void>((resolve) => {
    dispose = effect(() => {
      if (condition()) resolve();
    });
  });
  dispose?.();
}
