// The linear analysis of the model. It follows the settings, and needs no button.

import type { Linearization } from "malkus/v1/control_pb";
import { formatNumber } from "../common/numbers";
import { setting } from "../common/settings";
import { controlChoices, KINDS, linearising, responding } from "../control/analysing";
import { BodePlot, Margins } from "../control/bode";
import { Eigenvalues } from "../control/eigenvalues";
import { Choice, More } from "../controls/choice";
import { SettingField } from "../controls/fields";
import { JobStatus, Outcome, useFollowing } from "../controls/job_form";
import { Empty, Failure } from "../controls/notices";
import type { Plan } from "../run/plan";

const MOST_VALUES = 400;
const FURTHER_KEYS = ["hold", "free", "period", "from", "to"].map((name) => `control.${name}`);

function Fields({ plan }: { plan: Plan }) {
  const { inputs, signals, kind, input, output, breakAt } = controlChoices(plan);
  return (
    <section class="card options" aria-label="Control">
      <div class="row">
        <Choice label="Plot" name="control.plot" options={KINDS} value={kind} />
        {kind === "loop gain" ? (
          <Choice label="Loop opened at" name="control.break" options={signals} value={breakAt} />
        ) : (
          <>
            <Choice label="Response of" name="control.output" options={signals} value={output} />
            <Choice label="Driven by" name="control.input" options={inputs} value={input} />
          </>
        )}
        <SettingField label="Near" name="control.near" usual="such as x=1" />
        <More isOpen={FURTHER_KEYS.some((key) => setting(key) !== undefined)}>
          <SettingField label="Hold" name="control.hold" usual="such as w=100" />
          <SettingField label="Free" name="control.free" usual="no input" />
          <SettingField label="Sample time" name="control.period" usual="the model's" isNumber />
          <SettingField label="From ω" name="control.from" usual="as needed" isNumber />
          <SettingField label="To ω" name="control.to" usual="as needed" isNumber />
        </More>
      </div>
    </section>
  );
}

function Equilibrium({ of, notes }: { of: Linearization; notes: string[] }) {
  const values = new Map([
    ...of.states.map((path, i) => [path, of.equilibrium[i]] as const),
    ...of.inputs.map((path, i) => [path, of.inputValues[i]] as const),
    ...of.freeValues.map(({ name, value }) => [name, Number(value.value)] as const),
  ]);
  return (
    <section class="card verdict equilibrium" aria-label="Equilibrium">
      <h2>Equilibrium</h2>
      <div class="chips">
        {[...values].slice(0, MOST_VALUES).map(([path, value = NaN]) => (
          <span class="chip">
            <code>{path}</code> = {formatNumber(value, 6)}
          </span>
        ))}
        {values.size > MOST_VALUES && <small>and {values.size - MOST_VALUES} more</small>}
      </div>
      <ul>
        {notes.map((note) => (
          <li class="muted">{note}</li>
        ))}
      </ul>
    </section>
  );
}

function Introduction() {
  return (
    <Empty title="See how the model answers a small push">
      <p>
        Malkus finds an equilibrium, and gives the frequency response and the eigenvalues there. The
        inputs must be constant: type a number in the sidebar for each one that follows time.
      </p>
    </Empty>
  );
}

export function ControlView({ plan }: { plan: Plan }) {
  useFollowing(responding);
  useFollowing(linearising);
  // Either may fail alone: a delay in a continuous loop has a response, but no eigenvalues.
  const failures = [responding.failure.value, linearising.failure.value];
  const [hasBode, hasModes] = failures.map((failure) => failure === undefined);
  const bode = hasBode ? responding.shown.value?.result.linearization : undefined;
  const modes = hasModes ? linearising.shown.value?.result : undefined;
  const notes = [...new Set([...(bode?.notes ?? []), ...(modes?.notes ?? [])])];
  const point = (of: Linearization | undefined) => of && <Equilibrium of={of} notes={notes} />;
  return (
    <>
      <Fields plan={plan} />
      {[...new Set(failures)].map((failure) => (
        <Failure text={failure} />
      ))}
      {!bode && !modes && <Introduction />}
      <div class="beside">
        <div class="plots">
          {hasBode && (
            <Outcome job={responding}>
              {({ request: { breakAt, inputs, outputs }, result }) => (
                <BodePlot
                  bode={result}
                  isLoop={breakAt !== undefined}
                  title={
                    breakAt === undefined
                      ? `Response of ${outputs.join()} to ${inputs.join()}`
                      : `Loop gain at ${breakAt}`
                  }
                />
              )}
            </Outcome>
          )}
          {modes ? (
            <Outcome job={linearising}>{() => point(modes)}</Outcome>
          ) : (
            <Outcome job={responding}>{() => point(bode)}</Outcome>
          )}
        </div>
        <div class="facts">
          {hasBode && (
            <Outcome job={responding}>
              {({ request, result }) => request.breakAt !== undefined && <Margins bode={result} />}
            </Outcome>
          )}
          {hasModes && (
            <Outcome job={linearising}>
              {({ request, result }) => (
                <Eigenvalues of={result} lacksSampler={request.lacksSampler} />
              )}
            </Outcome>
          )}
        </div>
      </div>
      <footer>
        <JobStatus label="Response" job={responding}>
          frequency response
        </JobStatus>
        <JobStatus label="Linearisation" job={linearising}>
          eigenvalues
        </JobStatus>
      </footer>
    </>
  );
}
