// A ring of angles and sizes: those that the model declares, or that the user picks.

import { Marks as DeclaredMarks } from "malkus/v1/model_pb";
import { setting } from "../common/settings";
import { palette } from "../common/theme";
import { SettingSelect } from "../controls/fields";
import { ringArrays, speed, type Ring as RingPaths } from "../run/plan";
import type { Run, RunData } from "../run/run";
import { shownTime } from "../run/zoom";
import { RingPainter, type Marks } from "./ring_painter";
import { useCanvas } from "./surface";

const EVENLY = "evenly spaced";

export function Ring({ run, data, ring }: { run: Run; data: RunData; ring: RingPaths }) {
  const { model } = run.plan;
  const declared = model.declaredRing;
  const hasCups = declared ? declared.marks === DeclaredMarks.CUPS : ring.angles !== undefined;
  const usualMarks: Marks = hasCups ? "cups" : "discs";
  const marks = (setting("ring.marks") ?? usualMarks) === "cups" ? "cups" : "discs";
  const canvas = useCanvas(
    (context, size) => {
      const t = shownTime.value;
      if (data.history.rowCount === 0) return;
      const clock = (t - run.plan.tStart) / (speed.value || 30 * run.plan.dt);
      new RingPainter(context, size, palette.value, data, t).paint(marks, clock);
    },
    [run, marks],
  );
  const arraysLike = (path = "") => {
    const size = model.ports.get(path)?.size;
    const alike = ringArrays(model).filter((port) => port.size === (size || port.size));
    return alike.map((port) => port.path).filter((other) => other !== path);
  };
  const picker = (label: string, value: string, options: string[]) => (
    <SettingSelect
      class="quiet"
      name={`ring.${label.toLowerCase()}`}
      {...{ label, value }}
      options={[...new Set([...options, value])]}
    />
  );
  const angles = [EVENLY, declared?.angles || EVENLY, ...arraysLike(ring.sizes)];
  return (
    <section class="card picture" aria-label="Ring">
      <header>
        <h2>Ring</h2>
        {picker("Angles", ring.angles ?? EVENLY, angles)}
        {picker("Sizes", ring.sizes, arraysLike(ring.angles))}
        {picker("Marks", marks, ["cups", "discs"])}
      </header>
      <div class="stage">
        <canvas ref={canvas} role="img" aria-label={`${ring.sizes} around a ring`} />
        <span class="hint">
          <i class="swatch highlight" /> centre of mass
        </span>
      </div>
    </section>
  );
}
