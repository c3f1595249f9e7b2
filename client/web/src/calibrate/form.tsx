// The fields of a calibration.

import type { ColumnSummary } from "malkus/v1/identification_pb";
import { useId } from "preact/hooks";
import { change, settingsUnder } from "../common/settings";
import { Choice, More } from "../controls/choice";
import { Chips, MOST_OPTIONS, SettingField, SettingSelect, SettingText } from "../controls/fields";
import { useFilter } from "../controls/filter";
import { LayoutFields } from "../jobs/datasets";
import type { CheckedModel } from "../model/checked_model";
import { estimable, INTERPOLATIONS, NOISES, ticked } from "./calibrating";
import {
  columns,
  listing,
  measurements,
  partsOf,
  ROLES,
  targetsOf,
  timeColumn,
  type Part,
} from "./columns";

/** The settings whose fields are not among “More options”. */
const ALWAYS_SHOWN = /^(file|role|path|between|estimate|plot)\b/;

function Column({ part: { column, role, usual }, listId }: { part: Part; listId: string }) {
  const path = `measured.path.${column.name}`;
  return (
    <div class={role === "is not used" ? "column unused" : "column"}>
      <code title={column.heading}>{column.name}</code>
      <SettingSelect
        class="quiet"
        name={`measured.role.${column.name}`}
        label={`Role of ${column.name}`}
        value={role}
        options={[...ROLES]}
        changes={() => ({ [path]: undefined })}
      />
      {role !== "is not used" && (
        <SettingText
          name={path}
          usual={usual || "what?"}
          aria-label={`What ${column.name} ${role}`}
          list={`${listId}-${role}`}
        />
      )}
    </div>
  );
}

function Columns({ parts, model }: { parts: Part[]; model: CheckedModel }) {
  const listId = useId();
  const isUsed = ({ role }: Part) => role !== "is not used";
  const { shown, field } = useFilter(parts, ({ column }) => column.name, isUsed);
  return (
    <div class="field" role="group" aria-label="Columns">
      <span>Columns</span>
      <div class="chips">
        {shown.map((part) => (
          <Column key={part.column.name} part={part} listId={listId} />
        ))}
        {field}
      </div>
      {(["measures", "drives"] as const).map((role) => (
        <datalist id={`${listId}-${role}`}>
          {targetsOf(role, model)
            .slice(0, MOST_OPTIONS)
            .map(({ path }) => (
              <option value={path} />
            ))}
        </datalist>
      ))}
    </div>
  );
}

function Ticks({ offered, chosen }: { offered: string[]; chosen: string[] }) {
  const { shown, field } = useFilter(offered, String, (path) => chosen.includes(path));
  const toggle = (path: string) => {
    const next = chosen.includes(path) ? chosen.filter((each) => each !== path) : [...chosen, path];
    change({ "calibrate.estimate": next.join() || undefined });
  };
  return (
    <div class="field wide" role="group" aria-label="Estimate">
      <span>Estimate</span>
      <div class="chips">
        {shown.map((path) => (
          <label class="chip check" key={path}>
            <input
              type="checkbox"
              checked={chosen.includes(path)}
              onChange={toggle.bind(null, path)}
            />
            <code>{path}</code>
          </label>
        ))}
        {field}
      </div>
    </div>
  );
}

function Bounds({ path }: { path: string }) {
  const end = (name: string, label: string, usual: string) => (
    <SettingText name={`calibrate.${name}.${path}`} usual={usual} aria-label={label} isNumber />
  );
  return (
    <div class="field bounds">
      <span>
        Bounds of <code>{path}</code>
      </span>
      <div class="pair">
        {end("low", `Lower bound of ${path}`, "−∞")}
        {end("high", `Upper bound of ${path}`, "∞")}
      </div>
    </div>
  );
}

function TimeColumn({ all }: { all: ColumnSummary[] }) {
  const options = all.map(({ name }) => name);
  return (
    <Choice
      label="Time column"
      name="measured.time"
      {...{ options }}
      value={timeColumn(all)?.name}
    />
  );
}

export function CalibrationFields({ model }: { model: CheckedModel }) {
  const [files, all = []] = [measurements.files.value, columns.value];
  const parts = partsOf(all, model);
  const offered = estimable(model, parts);
  const chosen = ticked(offered);
  const keys = [...settingsUnder("measured"), ...settingsUnder("calibrate")].map(([key]) => key);
  // The remedy for a file that cannot be read is one of those fields.
  const isOpen = listing.failure.value !== undefined || keys.some((key) => !ALWAYS_SHOWN.test(key));
  return (
    <>
      {files.length > 0 && (
        <Chips
          label="Measurements"
          names={files.map((file) => file.name)}
          remove={measurements.remove.bind(measurements)}
        />
      )}
      {parts.length > 0 && <Columns parts={parts} model={model} />}
      {parts.some(({ role }) => role === "drives") && (
        <Choice
          label="Between rows"
          name="measured.between"
          options={Object.keys(INTERPOLATIONS)}
        />
      )}
      <Ticks offered={offered} chosen={chosen} />
      <More isOpen={isOpen}>
        {all.length > 0 && <TimeColumn all={all} />}
        <LayoutFields prefix="measured" files={files} />
        <SettingField label="Start time" name="measured.start" usual="first row" isNumber />
        <Choice label="Noise" name="calibrate.noise" options={Object.keys(NOISES)} />
        <SettingField label="Searches" name="calibrate.starts" usual="as needed" isNumber />
        <Choice label="Intervals" name="calibrate.intervals" options={["usual", "profile"]} />
        {chosen.map((path) => (
          <Bounds key={path} path={path} />
        ))}
      </More>
    </>
  );
}
