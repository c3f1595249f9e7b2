import { roundUp, tidy, type Range } from "../common/numbers";
import type { Port } from "./checked_model";

/** A model gives no bounds, so they are guessed: from 0 to a few times the model's own value. */
export function sliderRange(port: Port): { range: Range; step: number } {
  const value = port.number ?? 0;
  const end = value === 0 ? 1 : roundUp(Math.min(2 * Math.abs(value), 1e300));
  if (port.countsCopies) return { range: [1, Math.max(end, 10)], step: 1 };
  const step = tidy(10 ** Math.floor(Math.log10(end / 100) + 1e-9));
  return { range: value > 0 ? [0, end] : value < 0 ? [-end, 0] : [-1, 1], step };
}
