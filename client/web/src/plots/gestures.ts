// What a mouse or fingers do on a plot: point, pick, drag across a range, or pinch.

import type { Range } from "../common/numbers";

/** A shorter movement, in pixels, is a click. */
const LEAST_DRAG = 6;

/** Places are shares of the plot's width, from 0 at the left. */
export interface Gestures {
  point: (at: number | undefined) => void;
  pick: (at: number) => void;
  /** The range that a drag has covered so far. */
  mark: (range: Range | undefined) => void;
  /** This part of what is shown is to fill the plot. It may reach beyond 0 and 1. */
  zoom: (range: Range) => void;
  reset: () => void;
}

export function listen(element: HTMLElement, gestures: Gestures): void {
  /** Where each pointer that is down was last seen. */
  const pointers = new Map<number, number>();
  /** Where a lone pointer went down. */
  let start: number | undefined;
  const placeOf = ({ clientX }: PointerEvent) => {
    const { left, width } = element.getBoundingClientRect();
    return Math.min(Math.max((clientX - left) / width, 0), 1);
  };
  const dragTo = (at: number): Range | undefined =>
    start !== undefined && Math.abs(at - start) * element.clientWidth >= LEAST_DRAG
      ? [Math.min(start, at), Math.max(start, at)]
      : undefined;
  const end = ({ pointerId }: PointerEvent) => {
    pointers.delete(pointerId);
    start = undefined;
    gestures.mark(undefined);
  };

  element.onpointerdown = (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, placeOf(event));
    start = pointers.size === 1 ? placeOf(event) : undefined;
  };
  element.onpointermove = (event) => {
    const [at, before] = [placeOf(event), pointers.get(event.pointerId)];
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    gestures.mark(dragTo(at));
    if (before === undefined || other === undefined) {
      if (before !== undefined) pointers.set(event.pointerId, at);
      gestures.point(at);
    } else if ((at - other) * (before - other) > 0) {
      // What was under each finger stays under it.
      const scale = (before - other) / (at - other);
      pointers.set(event.pointerId, at);
      gestures.zoom([other - scale * other, other + scale * (1 - other)]);
    }
  };
  element.onpointerup = (event) => {
    const range = dragTo(placeOf(event));
    if (range) gestures.zoom(range);
    else if (start !== undefined) gestures.pick(placeOf(event));
    end(event);
  };
  element.onpointercancel = end;
  element.onpointerleave = () => {
    gestures.point(undefined);
  };
  element.ondblclick = gestures.reset;
}
