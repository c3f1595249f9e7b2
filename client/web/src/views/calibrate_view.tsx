// Estimates the model's numbers from measurements.

import { calibrating, guessing } from "../calibrate/calibrating";
import { columns, listing, measurements } from "../calibrate/columns";
import { Curves } from "../calibrate/curves";
import { Estimates } from "../calibrate/estimates";
import { CalibrationFields } from "../calibrate/form";
import { counted } from "../common/numbers";
import { FileButton } from "../controls/button";
import { JobForm, JobStatus, Outcome, useFollowing } from "../controls/job_form";
import { Empty, Failure } from "../controls/notices";
import { fitData } from "../fit/fitting";
import type { Plan } from "../run/plan";
import { openData } from "./dropping";

function Invitation() {
  const others = fitData.files.value;
  return (
    <Empty title="Make the model follow your measurements">
      <p>
        Drop a CSV file or a workbook on the page, one for each run. Tick the numbers that you do
        not know. Malkus finds the values that fit best, and says how well the data determine them.
      </p>
      {others.length > 0 && (
        <button class="link" onClick={() => void openData(others)}>
          Use {others.map(({ name }) => name).join(", ")}
        </button>
      )}
    </Empty>
  );
}

function Plots() {
  const guess = columns.value && !guessing.failure.value ? guessing.shown.value : undefined;
  const found = calibrating.isOutdated.value ? undefined : calibrating.shown.value;
  // An outdated guess is dimmed, unless it would stand beside a fit that is not.
  const isStale = guessing.isOutdated.value;
  const guessed = found && isStale ? undefined : guess;
  if (!found && !guessed) return null;
  const result = found?.result.result ?? guessed?.result.result;
  return (
    <div class={!found && isStale ? "plots stale" : "plots"}>
      <Curves
        guessed={guessed?.result.curves ?? []}
        found={found?.result.curves ?? []}
        measurementCount={Number(result?.measurements ?? 0)}
      />
    </div>
  );
}

export function CalibrateView({ plan }: { plan: Plan }) {
  useFollowing(listing);
  useFollowing(guessing);
  const failure = listing.failure.value ?? guessing.failure.value;
  const estimated = calibrating.shown.value?.result.values.length;
  return (
    <>
      <JobForm
        label="Calibrate"
        job={calibrating}
        verb="Calibrate"
        moreButtons={<FileButton label="Choose data" onFiles={openData} />}
      >
        <CalibrationFields model={plan.model} />
      </JobForm>
      {failure !== calibrating.failure.value && <Failure text={failure} />}
      {measurements.files.value.length === 0 ? (
        <Invitation />
      ) : (
        <div class="beside">
          <Plots />
          <Outcome job={calibrating}>{(kept) => <Estimates {...kept} />}</Outcome>
        </div>
      )}
      {estimated !== undefined && (
        <footer>
          <JobStatus label="Calibration" job={calibrating}>
            {counted(estimated, "estimate")}
          </JobStatus>
        </footer>
      )}
    </>
  );
}
