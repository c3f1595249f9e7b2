// Hooks for drawing outside Preact: a plot redraws when a signal that it read changes.

import { effect, useSignal, type ReadonlySignal } from "@preact/signals";
import { useLayoutEffect, useRef, type Inputs } from "preact/hooks";

export interface Size {
  width: number;
  height: number;
}

/** A reference for an element, and that element's size in CSS pixels. */
export function useSize<E extends Element>() {
  const ref = useRef<E>(null);
  const size = useSignal<Size>({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => {
      const { width = 0, height = 0 } = entry?.contentRect ?? {};
      size.value = { width: Math.floor(width), height: Math.floor(height) };
    });
    if (ref.current) observer.observe(ref.current);
    return () => {
      observer.disconnect();
    };
  }, []);
  return [ref, size as ReadonlySignal<Size>] as const;
}

/** Calls `draw` at once, and again whenever a signal that it read or one of the `inputs` changes. */
export function useDrawing(draw: () => void, inputs: Inputs): void {
  useLayoutEffect(() => effect(draw), inputs);
}

/** Empties the canvas, and scales it so that one unit is one CSS pixel on any screen. */
export function clearCanvas(canvas: HTMLCanvasElement, { width, height }: Size) {
  const [wide, high] = [Math.ceil(width * devicePixelRatio), Math.ceil(height * devicePixelRatio)];
  if (canvas.width !== wide || canvas.height !== high) [canvas.width, canvas.height] = [wide, high];
  const context = canvas.getContext("2d");
  context?.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context?.clearRect(0, 0, width, height);
  return context;
}

export function useCanvas(
  draw: (context: CanvasRenderingContext2D, size: Size) => void,
  inputs: Inputs,
) {
  const [ref, size] = useSize<HTMLCanvasElement>();
  useDrawing(() => {
    const context = size.value.width > 0 && ref.current && clearCanvas(ref.current, size.value);
    if (context) draw(context, size.value);
  }, inputs);
  return ref;
}

export function fillDisc(context: CanvasRenderingContext2D, x: number, y: number, radius: number) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
}
