// Learns equations from the current run or from data files.

import { Field, PathPicker, SettingText } from "../controls/fields";
import { FileButton } from "../controls/file_button";
import { Icon } from "../controls/icon";
import { Empty, Failure, Progress, TaskButton } from "../controls/notices";
import { dataFiles, fitFiles, fitRun, fitted, fitting, runRoles } from "../fit/fitting";
import { Result } from "../fit/result";
import { run } from "../run/current";
import type { Run } from "../run/run";
import { openData } from "./dropping";

function RunRoles({ run }: { run: Run }) {
  const { states, inputs } = runRoles(run);
  const offered = run.plan.model.recordable.map((port) => port.path);
  return (
    <>
      <PathPicker name="fit.states" label="States" chosen={states} offered={offered} least={1} />
      <PathPicker name="fit.inputs" label="Driven by" chosen={inputs} offered={offered} />
    </>
  );
}

function FileRoles({ files }: { files: File[] }) {
  return (
    <>
      <div class="field" role="group" aria-label="Data">
        <span>Data</span>
        <div class="chips">
          {files.map((file) => (
            <button
              type="button"
              class="chip"
              aria-label={`Remove ${file.name}`}
              onClick={() => (dataFiles.value = files.filter((other) => other !== file))}
            >
              <code>{file.name}</code>
              <Icon name="close" />
            </button>
          ))}
        </div>
      </div>
      <Field label="States">
        <SettingText name="data.states" usual="all columns" />
      </Field>
      <Field label="Driven by">
        <SettingText name="data.inputs" usual="none" />
      </Field>
      <Field label="Time column">
        <SettingText name="data.time" usual="by its name" />
      </Field>
    </>
  );
}

export function FitView() {
  const [files, current] = [dataFiles.value, run.value];
  const submit = (event: Event) => {
    event.preventDefault();
    if (files.length > 0) void fitFiles(files);
    else if (current) void fitRun(current);
  };
  return (
    <>
      <form class="card options" aria-label="Fit" onSubmit={submit}>
        <div class="row">
          {files.length > 0 ? <FileRoles files={files} /> : current && <RunRoles run={current} />}
          <Field label="Degree">
            <SettingText name="fit.degree" usual="2" isNumber />
          </Field>
          <Field label="Harmonics">
            <SettingText name="fit.fourier" usual="0" isNumber />
          </Field>
          <Field label="From time">
            <SettingText name="fit.after" usual="the start" isNumber />
          </Field>
          <Field label="More terms">
            <SettingText name="fit.terms" usual="such as exp(x); x/y" />
          </Field>
        </div>
        <div class="actions">
          <TaskButton
            task={fitting}
            label={files.length > 0 ? "Fit the data" : "Fit this run"}
            disabled={files.length === 0 && !current}
          />
          <FileButton label="Fit a CSV file" onFiles={openData} />
          <Progress task={fitting} />
        </div>
      </form>
      <Failure text={fitting.failure.value} />
      {fitted.value ? (
        <Result {...fitted.value} />
      ) : (
        <Empty title={fitting.busy.value ? "Fitting…" : "Find the equations behind a trajectory"}>
          <p>
            The fit writes each state's rate as a few terms out of many candidates. It then
            simulates those equations and says how far to trust them. Fit this run, or drop a CSV
            file of your own measurements on the page.
          </p>
        </Empty>
      )}
    </>
  );
}
