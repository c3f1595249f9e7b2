// The live run: its controls and its pictures.

import { clamp, counted, formatAmong, formatNumber, roundUp } from "../common/numbers";
import { change, isTyping } from "../common/settings";
import { Button } from "../controls/button";
import { Empty, Failure, Progress, Status } from "../controls/notices";
import { errors } from "../model/check";
import { Portrait, portraitColumns } from "../plots/portrait";
import { Ring } from "../plots/ring";
import { TimeSeries } from "../plots/time_series";
import { download, downloadCsv, saved } from "../run/csv";
import {
  inspected,
  isOutdated,
  isOvertaken,
  pictured,
  proceed,
  restart,
  run,
} from "../run/current";
import { speed } from "../run/plan";
import type { Run } from "../run/run";
import { shownTime } from "../run/zoom";

function StopOrContinue({ run }: { run: Run }) {
  const isRunning = run.phase.value === "running";
  const toggle = () => {
    if (isRunning) run.stop();
    else proceed();
  };
  return (
    <Button
      icon={isRunning ? "stop" : "play"}
      class="primary transport"
      disabled={!run.canContinue}
      onClick={toggle}
    >
      {isRunning ? "Stop" : "Continue"}
    </Button>
  );
}

/** Shows how far the run has come, and lets the user look back. */
function Timeline({ run }: { run: Run }) {
  const { tStart, tEnd, dt } = run.plan;
  const now = clamp(pictured.value?.now.value ?? tStart, tStart, tEnd);
  const t = Math.max(shownTime.value, tStart);
  const decimals = Math.min(Math.max(-Math.floor(Math.log10(dt)), 0), 6) || 0;
  const isPlain = dt >= 1e-6 && Math.abs(t) < 1e12;
  return (
    <div class="timeline">
      <input
        type="range"
        aria-label="Time shown"
        min={tStart}
        max={tEnd}
        step="any"
        value={Math.min(inspected.value ?? now, now)}
        style={{ "--filled": `${(100 * (now - tStart)) / (tEnd - tStart)}%` }}
        onInput={({ currentTarget }) => {
          const chosen = currentTarget.valueAsNumber;
          inspected.value = chosen < now ? chosen : undefined;
          if (chosen < now) run.stop();
          else currentTarget.valueAsNumber = now;
        }}
      />
      <span class="clock">
        <i>t</i> = <span role="timer">{isPlain ? t.toFixed(decimals) : formatAmong(t, dt)}</span>
        <span class="muted"> of {formatNumber(tEnd, 12)}</span>
      </span>
    </div>
  );
}

function SpeedPicker({ run }: { run: Run }) {
  // From a row or so in a second to some thousands.
  const slowest = run.plan.dt > 0 ? roundUp(run.plan.dt) : 1;
  const ladder = [1, 3, 10, 30, 100, 300, 1000, 3000].map((rate) =>
    Number((rate * slowest).toPrecision(1)),
  );
  const speeds = [...new Set([...ladder, 1, speed.value])].filter(Boolean).sort((a, b) => a - b);
  return (
    <select
      aria-label="Speed"
      title="The model's time in one second"
      value={speed.value}
      onChange={(event) => {
        change({ speed: event.currentTarget.value });
        if (run.phase.value === "finished") restart();
      }}
    >
      {speeds.map((value) => (
        <option value={value}>{value === 1 ? "Real time" : `${formatNumber(value)}× speed`}</option>
      ))}
      <option value={0}>Full speed</option>
    </select>
  );
}

function Download({ run }: { run: Run }) {
  const isBusy = download.busy.value;
  const hasRows = run.phase.value === "running" || run.data !== undefined;
  return (
    <Button
      icon={isBusy ? "close" : "download"}
      disabled={!isBusy && (!hasRows || errors.value.length > 0)}
      onClick={isBusy ? download.cancel : downloadCsv}
    >
      {isBusy ? "Cancel download" : "Download CSV"}
    </Button>
  );
}

function describe(run: Run): string {
  const statistics = run.statistics.value;
  const phase = run.phase.value;
  if (phase === "interrupted") return "Interrupted. Continue takes it up where it was.";
  if (phase !== "finished" || !statistics) return phase.charAt(0).toUpperCase() + phase.slice(1);
  const { stopped, rows, steps, solver, switches, events, solveSeconds } = statistics;
  return [
    stopped ? "Stopped by an event" : "Finished",
    counted(rows, "row"),
    `${counted(steps, "step")} by ${solver}`,
    switches > 0 && `${switches.toLocaleString("en")} ${switches > 1 ? "switches" : "switch"}`,
    events > 0 && counted(events, "event"),
    `solved in ${formatNumber(1000 * solveSeconds, 2)} ms`,
  ]
    .filter(Boolean)
    .join(" · ");
}

export function Overtaken({ label }: { label: string }) {
  return (
    <Status label={label} state="outdated">
      Outdated · {isTyping.value ? "press Enter to use what you typed" : "the text has changed"}
    </Status>
  );
}

export function RunStatus({ run }: { run: Run }) {
  if (isOvertaken.value) return <Overtaken label="Run" />;
  return (
    <Status label="Run" state={run.phase.value}>
      {describe(run)}
    </Status>
  );
}

function Pictures() {
  const shown = pictured.value;
  const data = shown?.data;
  if (!shown || !data) return shown ? null : <Empty title="Starting the run…" />;
  const { ring } = shown.plan;
  const hasRing = ring && data.columns.sizes.length > 0;
  const hasPortrait = portraitColumns(data).length >= 2;
  return (
    <div
      class={`pictures with-${Number(hasRing ?? false) + Number(hasPortrait)} ${isOutdated.value ? "stale" : ""}`}
    >
      {hasRing && <Ring run={shown} data={data} ring={ring} />}
      {hasPortrait && <Portrait run={shown} data={data} />}
      <TimeSeries run={shown} data={data} />
    </div>
  );
}

export function RunView() {
  const current = run.value;
  if (!current) return null;
  return (
    <>
      <div class="toolbar">
        <StopOrContinue run={current} />
        <Button icon="restart" onClick={restart}>
          Restart
        </Button>
        <Timeline run={current} />
        <SpeedPicker run={current} />
        <Download run={current} />
      </div>
      <Failure text={current.failure.value} />
      <Failure text={download.failure.value} />
      <Pictures />
      <footer>
        <RunStatus run={current} />
        <Progress task={download} />
        <span role="status" aria-label="Download">
          {saved.value?.run === current && saved.value.text}
        </span>
      </footer>
    </>
  );
}
