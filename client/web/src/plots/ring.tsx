// A ring of angles and sizes, for any model that has such arrays.

import { change, setting } from "../common/settings";
import { palette } from "../common/theme";
import { shownTime } from "../run/current";
import { ringArrays, speed, type Ring as RingPaths } from "../run/plan";
import type { Run, RunData } from "../run/run";
import { RingPainter, type Marks } from "./ring_painter";
import { useCanvas } from "./surface";

export function Ring({ run, data, ring }: { run: Run; data: RunData; ring: RingPaths }) {
  const chosenMarks = setting("ring.marks") ?? (ring.angles ? "cups" : "discs");
  const marks: Marks = chosenMarks === "cups" ? "cups" : "discs";
  const canvas = useCanvas(
    (context, size) => {
      const t = shownTime.value;
      if (data.history.rowCount === 0) return;
      const clock = (t - run.plan.tStart) / (speed.value || 30 * run.plan.dt);
      new RingPainter(context, size, palette.value, data, t).paint(marks, clock);
    },
    [run, marks],
  );
  const { model } = run.plan;
  const arrays = ringArrays(model).filter(
    (port) => port.size === model.ports.get(ring.sizes)?.size,
  );
  const paths = (ring.angles ? arrays : ringArrays(model)).map((port) => port.path);
  const picker = (label: string, key: string, value: string, options: string[]) => (
    <select
      class="quiet"
      aria-label={label}
      title={label}
      value={value}
      onChange={(event) => {
        change({ ring: "on", [key]: event.currentTarget.value });
      }}
    >
      {options.map((option) => (
        <option>{option}</option>
      ))}
    </select>
  );
  const others = (path: string | undefined) => paths.filter((other) => other !== path);
  return (
    <section class="card picture" aria-label="Ring">
      <header>
        <h2>Ring</h2>
        {picker("Angles", "ring.angles", ring.angles ?? "evenly spaced", [
          "evenly spaced",
          ...others(ring.sizes),
        ])}
        {picker("Sizes", "ring.sizes", ring.sizes, others(ring.angles))}
        {picker("Marks", "ring.marks", marks, ["cups", "discs"])}
      </header>
      <canvas ref={canvas} role="img" aria-label={`${ring.sizes} around a ring`} />
      <span class="hint">
        <i class="swatch highlight" /> centre of mass
      </span>
    </section>
  );
}
