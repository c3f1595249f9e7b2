// The bands in which the runs of a sweep lie, and the fields that only they have.

import { useSignal, type Signal } from "@preact/signals";
import { counted, formatNumber, rangeOf, union, type Range } from "../common/numbers";
import { palette } from "../common/theme";
import { SettingField } from "../controls/fields";
import { JobStatus, Outcome } from "../controls/job_form";
import { Empty, Legend, Notice } from "../controls/notices";
import { Chart, NO_LINES, ShowAll, type Frame } from "../plots/chart";
import { Pen, within } from "../plots/pen";
import { banding, PERCENTILES, type BandChoices, type Bands } from "./banding";

const LEGEND = {
  "line series-0": "median",
  "band dense series-0": "25 to 75 %",
  "band series-0": "5 to 95 %",
};

function frameOf({ t, curves }: Bands, zoom: Range | undefined): Frame {
  const [lowest = [], low = [], median = [], high = [], highest = []] = curves;
  const color = palette.value.series(0);
  const xRange = rangeOf(t);
  return {
    xRange,
    yRange: union([lowest, highest].map((curve) => rangeOf(within(zoom ?? xRange, t, curve)))),
    draw(context, scales) {
      const pen = new Pen(context, scales);
      pen.band(t, lowest, highest, color, 0.2);
      pen.band(t, low, high, color, 0.3);
      pen.line(t, median, { color, width: 2 });
    },
  };
}

interface Props {
  column: string;
  spread: string;
  runCount: number;
  bands: Bands;
}

function Plot({ column, spread, runCount, bands }: Props) {
  const zoom = useSignal<Range | undefined>(undefined);
  const pointed = useSignal<number | undefined>(undefined);
  const { failures, survivors } = bands;
  const stopped = runCount - failures.length - survivors;
  return (
    <>
      {failures.length > 0 && (
        <Notice kind="doubtful">
          {counted(failures.length, "run")} failed, and the bands are of the others. The run with{" "}
          {failures[0]}
        </Notice>
      )}
      {stopped > 0 && (
        <Notice kind="doubtful">
          An event stopped {counted(stopped, "run")} early. The bands at each time are of the runs
          that reach it.
        </Notice>
      )}
      <section class="card bifurcation" aria-label="Bands">
        <header>
          <h2>
            <code>{column}</code> against time, for <code>{spread}</code>
          </h2>
          <Legend items={LEGEND} />
        </header>
        <Chart
          label={`Percentiles of ${column} against time`}
          lines={NO_LINES}
          frame={() => frameOf(bands, zoom.value)}
          onPoint={(t) => (pointed.value = t)}
          zoom={zoom}
        />
        <ShowAll zoom={zoom} />
      </section>
      <footer>
        <JobStatus label="Sweep" job={banding}>
          {counted(runCount, "run")}
        </JobStatus>
        <Reading bands={bands} time={pointed} />
      </footer>
    </>
  );
}

/** The percentiles at the time that is pointed at, or else at the last. */
function Reading({
  bands: { t, curves },
  time,
}: {
  bands: Bands;
  time: Signal<number | undefined>;
}) {
  const later = t.findIndex((each) => each >= (time.value ?? Infinity));
  const row = later < 0 ? t.length - 1 : later;
  const values = curves.map(
    (curve, i) => `${PERCENTILES[i] ?? ""} %: ${formatNumber(curve[row] ?? NaN)}`,
  );
  return row < 0 ? null : (
    <span class="reading" role="status" aria-label="Percentiles">
      At t = {formatNumber(t[row] ?? NaN, 6)} · {values.join(" · ")}
    </span>
  );
}

export function NormalFields({ mean, deviation }: BandChoices) {
  return (
    <>
      <SettingField label="Mean" name="sweep.mean" usual={String(mean)} isNumber />
      <SettingField label="Deviation" name="sweep.deviation" usual={String(deviation)} isNumber />
    </>
  );
}

export function BandsOutcome() {
  const introduction = (
    <Empty title="See how much an uncertain input matters">
      <p>
        The sweep runs the model for many values of one input. The bands show where the middle half
        of the runs lies at each time, and where nine in ten do.
      </p>
    </Empty>
  );
  return (
    <Outcome job={banding} empty={introduction}>
      {({ request, result }) => <Plot {...request} bands={result} />}
    </Outcome>
  );
}
