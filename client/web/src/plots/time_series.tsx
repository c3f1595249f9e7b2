// A plot against time for each recorded path.

import { useMemo } from "preact/hooks";
import { formatNumber, rangeOf, union, type Range } from "../common/numbers";
import { useFollowing } from "../controls/job_form";
import { Failure } from "../controls/notices";
import { withoutIndex } from "../model/checked_model";
import type { Panel } from "../run/columns";
import { inspected, zoom } from "../run/current";
import { speed } from "../run/plan";
import type { Run, RunData } from "../run/run";
import { sampleAt, shownTime, visibleHistory, zooming } from "../run/zoom";
import { Chart, ShowAll, type Frame, type Line } from "./chart";

/** A paced run scrolls once it has filled a window this long. */
const WINDOW_SECONDS = 80;
const MOST_STACKED = 4;

interface Props {
  run: Run;
  data: RunData;
}

function timeWindow(run: Run, { history: { envelope } }: RunData): Range {
  const { tStart, tEnd, dt } = run.plan;
  const now = run.now.value;
  if (run.phase.value !== "running") return [tStart, now > tStart ? now : tEnd];
  const usual = speed.value * WINDOW_SECONDS || Infinity;
  // A window that scrolls stays among the newest rows, if the older ones are too few for it.
  const width = envelope.resolves(usual / dt) ? usual : Math.min(usual, envelope.exactRows * dt);
  return [Math.max(tStart, now - width), Math.min(Math.max(now, tStart + width), tEnd)];
}

function frameOf(run: Run, data: RunData, panel: Panel): Frame {
  const { history } = data;
  const whole = zoom.value ? ([run.plan.tStart, run.now.value] as const) : timeWindow(run, data);
  const envelope = (zoom.value ? visibleHistory() : history)?.envelope;
  const usual = panel.columns.map((column) => history.range(column));
  if (!envelope) return { xRange: whole, yRange: union(usual), y: panel.columns.map(() => []) };
  const xRange = zoom.value ?? whole;
  const first = envelope.rowAt(xRange[0]);
  const end = Math.min(envelope.rowAt(xRange[1]) + 1, envelope.rowAt(run.now.value)) + 1;
  const y = panel.columns.map((column) => envelope.column(column).subarray(first, end));
  const ranges = zoom.value ? y.map(rangeOf) : usual;
  const x = envelope.column(0).subarray(first, end);
  return {
    xRange: whole,
    yRange: union(ranges),
    x,
    y,
    marker: inspected.value === undefined ? undefined : shownTime.value,
  };
}

function Reading({ data, column }: { data: RunData; column: number }) {
  const sample = sampleAt(shownTime.value) ?? data.history.sample;
  const value = sample.value(column, sample.rowAt(shownTime.value));
  return <span class="reading">{sample.length > 0 && formatNumber(value, 5)}</span>;
}

function PanelPlot({ run, data, panel, order, hideX }: Props & PanelProps) {
  const { path, columns, size } = panel;
  const { unit, description } = run.plan.model.ports.get(withoutIndex(path)) ?? {};
  const lines = useMemo(
    () =>
      columns.map((_, i): Line => {
        if (size === 1) return { color: (colors) => colors.series(order) };
        return { color: (colors) => colors.ramp(i / (columns.length - 1)), width: 1 };
      }),
    [columns.length, order],
  );
  return (
    <figure class="panel">
      <figcaption>
        <i class={size === 1 ? `swatch series-${order % 6}` : "swatch ramp"} />
        <code>{path}</code>
        <span class="muted">{[description, unit && `[${unit}]`].filter(Boolean).join(" ")}</span>
        {size === 1 ? (
          <Reading data={data} column={columns[0] ?? 0} />
        ) : (
          <span class="reading muted">
            {columns.length < size && `${columns.length} of `}
            {size} elements
          </span>
        )}
      </figcaption>
      <Chart
        label={`${path} against time`}
        lines={lines}
        frame={() => frameOf(run, data, panel)}
        hideX={hideX}
        onPoint={(t) => (inspected.value = t)}
        zoom={zoom}
      />
    </figure>
  );
}

interface PanelProps {
  panel: Panel;
  order: number;
  hideX: boolean;
}

export function TimeSeries({ run, data }: Props) {
  const { panels, omittedPanels } = data.columns;
  const isStacked = panels.length <= MOST_STACKED;
  const isFetching = zooming.busy.value || (zoom.value && !visibleHistory());
  useFollowing(zooming);
  return (
    <section class="card time-series" aria-label="Time series" aria-busy={!!isFetching}>
      <div class={isStacked ? "panels stacked" : "panels"}>
        {panels.map((panel, order) => (
          <PanelPlot
            key={order}
            {...{ run, data, panel, order }}
            hideX={isStacked && order + 1 < panels.length}
          />
        ))}
      </div>
      {panels.length === 0 && <p class="muted">The model has no variables or outputs to plot.</p>}
      {omittedPanels > 0 && (
        <p class="muted">The CSV file also has {omittedPanels} more, which are not plotted.</p>
      )}
      <ShowAll zoom={zoom} />
      {isFetching && <span class="hint fetching">Fetching the rows…</span>}
      <Failure text={zooming.failure.value} />
    </section>
  );
}
