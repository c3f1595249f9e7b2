// Learns equations from the current run or from data files.

import { FileButton } from "../controls/button";
import { More } from "../controls/choice";
import { Chips, PathPicker, SettingField } from "../controls/fields";
import { JobForm, Outcome } from "../controls/job_form";
import { Empty } from "../controls/notices";
import { fitData, fitting, runRoles } from "../fit/fitting";
import { Result } from "../fit/result";
import { LayoutFields } from "../jobs/datasets";
import { plan, type Plan } from "../run/plan";
import { openData } from "./dropping";

function RunRoles({ plan }: { plan: Plan }) {
  const { states, inputs } = runRoles(plan);
  const offered = plan.model.recordable.map((port) => port.path);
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
      <Chips
        label="Data"
        names={files.map((file) => file.name)}
        remove={(index) => {
          fitData.remove(index);
        }}
      />
      <SettingField label="States" name="data.states" usual="all columns" />
      <SettingField label="Driven by" name="data.inputs" usual="none" />
      <SettingField label="Time column" name="data.time" usual="by its name" />
    </>
  );
}

function Introduction() {
  return (
    <Empty title={fitting.busy.value ? "Fitting…" : "Find the equations behind a trajectory"}>
      <p>
        The fit writes each state's rate as a few terms out of many candidates. It then simulates
        those equations and says how far to trust them. Fit this run, or drop a CSV file or a
        workbook of your own measurements on the page.
      </p>
    </Empty>
  );
}

export function FitView() {
  const files = fitData.files.value;
  return (
    <>
      <JobForm
        label="Fit"
        job={fitting}
        verb={files.length > 0 ? "Fit the data" : "Fit this run"}
        moreButtons={<FileButton label="Fit a CSV file" onFiles={openData} />}
      >
        {files.length > 0 ? (
          <FileRoles files={files} />
        ) : (
          plan.value && <RunRoles plan={plan.value} />
        )}
        <SettingField label="Degree" name="fit.degree" usual="as needed" isNumber />
        <SettingField label="Harmonics" name="fit.fourier" usual="0" isNumber />
        <SettingField label="From time" name="fit.after" usual="the start" isNumber />
        <SettingField label="More terms" name="fit.terms" usual="such as exp(x); x/y" />
        {files.length > 0 && (
          <More isOpen={fitting.failure.value !== undefined}>
            <LayoutFields prefix="data" files={files} />
          </More>
        )}
      </JobForm>
      <Outcome job={fitting} empty={<Introduction />}>
        {({ result }) => <Result {...result} />}
      </Outcome>
    </>
  );
}
