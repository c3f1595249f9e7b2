// Data files as the server takes them, and the fields that say how they are laid out.

import { numberSetting, setting } from "../common/settings";
import { SettingField } from "../controls/fields";
import { readData } from "./data_files";

/** From the settings under that prefix. */
export function layoutOf(prefix: string) {
  return {
    sheet: setting(`${prefix}.sheet`) ?? "",
    by: setting(`${prefix}.by`) ?? "",
    sampleTime: numberSetting(`${prefix}.step`, "The sample time"),
  };
}

export function readDatasets(files: File[], layout: ReturnType<typeof layoutOf>) {
  return Promise.all(
    files.map(async (file) => ({
      name: file.name,
      content: { case: "file" as const, value: await readData(file) },
      ...layout,
    })),
  );
}

export function LayoutFields({ prefix, files }: { prefix: string; files: File[] }) {
  const hasSheets = files.some(({ name }) => /\.xlsx$/i.test(name));
  return (
    <>
      {hasSheets && <SettingField label="Sheet" name={`${prefix}.sheet`} usual="any" />}
      <SettingField label="Run column" name={`${prefix}.by`} usual="none" />
      <SettingField label="Sample time" name={`${prefix}.step`} usual="none" isNumber />
    </>
  );
}
