// The estimates with their intervals, and the two ways to take them into the model.

import {
  Estimate_Standing as Standing,
  Noise,
  type CalibrationResult,
  type Estimate,
} from "malkus/v1/calibration_pb";
import { counted, formatAmong, formatNumber } from "../common/numbers";
import { advance } from "../common/settings";
import { Icon } from "../controls/icon";
import type { Kept } from "../jobs/job";
import { addFile, baseName, file, open } from "../model/library";
import { START, type Search, type SearchRequest } from "./calibrating";
import { measurements } from "./columns";

/** Beyond this, two estimates can stand in for each other well enough to be worth a word. */
const STRONG_CORRELATION = 0.9;
/** Up to this many, the zeros at a number's end are kept, so that a column lines up. */
const MOST_DECIMALS = 6;

/** Rounded at the second digit of the estimate's standard error, as on the command line. */
function rounded(value: number, { stdError }: Estimate): string {
  if (!stdError) return formatNumber(value, 5);
  const decimals = 1 - Math.floor(Math.log10(stdError));
  const isPlain = decimals >= 0 && decimals <= MOST_DECIMALS;
  return isPlain ? value.toFixed(decimals).replace("-", "−") : formatAmong(value, stdError);
}

function Interval(estimate: Estimate) {
  const [low, high] = [estimate.low, estimate.high].map((end) =>
    end === undefined ? "" : rounded(end, estimate),
  );
  const ends = low && high ? `${low} to ${high}` : low ? `above ${low}` : high && `below ${high}`;
  const doubt =
    estimate.standing === Standing.UNDETERMINED
      ? "not determined"
      : estimate.standing === Standing.AT_BOUND && "at its bound";
  return (
    <td>
      {doubt && <span class="badge doubtful">{doubt}</span>} {ends}
    </td>
  );
}

/** Before the result names them. With several runs, each has its own start values. */
function namesOf(paths: string[], count: number): string[] {
  const starts = paths.filter((path) => path.endsWith(START)).length;
  const runs = 1 + (count - paths.length) / starts;
  return paths.flatMap((path) => Array<string>(path.endsWith(START) ? runs : 1).fill(path));
}

function Table({ request, result: { values, result } }: Kept<SearchRequest, Search>) {
  const paths = request.message.estimate.map(({ path }) => path);
  return (
    <div class="numbers">
      <table>
        <thead>
          <tr>
            <th>estimate</th>
            <th>value</th>
            <th>95 % interval</th>
          </tr>
        </thead>
        <tbody>
          {(result?.estimates.map(({ path }) => path) ?? namesOf(paths, values.length)).map(
            (name, i) => {
              const [value = NaN, estimate] = [values[i], result?.estimates[i]];
              const [path, dataset] = name.split(/@(.*)/s);
              return (
                <tr>
                  <th scope="row">
                    <code>{path}</code> <small>{dataset}</small>
                  </th>
                  <td>
                    <b>{estimate ? rounded(value, estimate) : formatNumber(value, 5)}</b>
                  </td>
                  {estimate ? <Interval {...estimate} /> : <td />}
                </tr>
              );
            },
          )}
        </tbody>
      </table>
    </div>
  );
}

function remarksOn(result: CalibrationResult, isRelative: boolean): string[] {
  const { estimates, correlations, noise, notes, starts, startsAtOptimum } = result;
  const size = estimates.length;
  const strong = correlations
    .map((value, i) => ({ value, row: Math.floor(i / size), column: i % size }))
    .filter(({ value, row, column }) => row < column && Math.abs(value) > STRONG_CORRELATION)
    .sort((a, b) => Math.abs(b.value) - Math.abs(a.value))
    .slice(0, 3)
    .map(({ value, row, column }) => {
      const pair = [row, column].map((i) => estimates[i]?.path).join(" and ");
      return `${pair} have a correlation of ${formatNumber(value, 3)}`;
    });
  const deviations = noise.map(({ column, deviation }) =>
    isRelative
      ? `${formatNumber(100 * deviation, 3)} % in ${column}`
      : `${formatNumber(deviation, 3)} in ${column}`,
  );
  return [
    ...(deviations.length > 0 ? [`the noise is ${deviations.join(", ")}`] : []),
    ...strong,
    ...(starts > 1 ? [`${startsAtOptimum} of ${starts} searches ended at this optimum`] : []),
    ...notes,
  ];
}

/** Sets them in the sidebar. Of several runs, the first one gives the start values. */
function setValues({ estimates }: CalibrationResult): void {
  const entries = [...estimates].reverse().map(({ path, value, stdError = 0 }) => {
    const name = path.replace(/@.*/s, "");
    const key = name.endsWith(START) ? `init.${name.slice(0, -START.length)}` : `set.${name}`;
    // The rounding stays far below the estimate's own error.
    const digits = stdError > 0 ? Math.ceil(Math.log10(Math.abs(value) / stdError)) + 4 : 10;
    return [key, String(Number(value.toPrecision(Math.min(Math.max(digits, 6), 17))))] as const;
  });
  advance(Object.fromEntries(entries));
}

function openModel({ modelYaml }: CalibrationResult): void {
  const name = addFile(
    `${baseName.value.replace(/-calibrated(-\d+)?$/, "")}-calibrated.yaml`,
    modelYaml,
  );
  open(file(name), { ...measurements.settings, view: "edit" });
}

export function Estimates(kept: Kept<SearchRequest, Search>) {
  const { result } = kept.result;
  const isRelative = kept.request.message.noise === Noise.RELATIVE;
  return (
    <section class="card verdict estimates" aria-label="Estimates">
      <header>
        <h2>Estimates</h2>
        {result?.converged === false && <span class="badge bad">not converged</span>}
        {result && <small>from {counted(result.measurements, "measurement")}</small>}
      </header>
      <Table {...kept} />
      {result && (
        <>
          <ul>
            {result.warnings.map((warning) => (
              <li class="warning">{warning}</li>
            ))}
            {remarksOn(result, isRelative).map((remark) => (
              <li class="muted">{remark}</li>
            ))}
          </ul>
          <div class="actions">
            <button onClick={setValues.bind(null, result)}>Set in the sidebar</button>
            <button class="primary" onClick={openModel.bind(null, result)}>
              Open as a model
              <Icon name="arrow" />
            </button>
          </div>
        </>
      )}
    </section>
  );
}
