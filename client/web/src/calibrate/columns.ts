// The measurements, and what each of their columns stands for in the model.

import { computed } from "@preact/signals";
import type { ColumnSummary } from "malkus/v1/identification_pb";
import { identification } from "../api/server";
import { isSame } from "../common/same";
import { setting } from "../common/settings";
import { DataFiles } from "../jobs/data_files";
import { layoutOf, readDatasets } from "../jobs/datasets";
import { Job, type Call } from "../jobs/job";
import { withoutIndex, type CheckedModel, type Port } from "../model/checked_model";

export const ROLES = ["measures", "drives", "is not used"] as const;

export interface Part {
  column: ColumnSummary;
  role: (typeof ROLES)[number];
  /** The formula that it measures, or the input that it drives. */
  target: string;
  /** The target that its heading suggests. */
  usual: string;
}

export const measurements = new DataFiles("measured");

export function dataRequest() {
  const files = measurements.files.value;
  return files.length > 0 ? { files, layout: layoutOf("measured") } : undefined;
}

export const listing = new Job({
  request: dataRequest,
  async perform({ files, layout }, { signal, show }: Call<ColumnSummary[]>) {
    const data = await readDatasets(files, layout);
    show((await identification.listColumns({ data }, { signal })).columns);
  },
  subject: () => "data",
});

/** Undefined until the server has read the open files. */
export const columns = computed(() => {
  const shown = listing.shown.value;
  return isSame(shown?.request.files, measurements.files.value) ? shown?.result : undefined;
});

export function timeColumn(all: ColumnSummary[]): ColumnSummary | undefined {
  return all.find(({ name }) => name === setting("measured.time")) ?? all.find(({ time }) => time);
}

/** Finds the path that heads a column, with or without a unit, or else the only one that ends so. */
function pathFinder(ports: Port[]): (column: ColumnSummary) => string | undefined {
  const paths = new Set(ports.map(({ path }) => path));
  const byName = new Map<string, string | undefined>();
  for (const { name, path } of ports) {
    for (const key of new Set([name, path.replace(/\./g, "_")]))
      byName.set(key, byName.has(key) ? undefined : path);
  }
  return ({ heading, name }) => {
    const bare = heading.replace(/\s*(\(.*\)|\[\D.*\])$/, "");
    return [heading, bare, name].find((text) => paths.has(withoutIndex(text))) ?? byName.get(name);
  };
}

export function targetsOf(role: Part["role"], model: CheckedModel): Port[] {
  return role === "drives" ? model.settable : model.recordable.filter((port) => !port.settable);
}

/** One for each column of numbers but time. */
export function partsOf(all: ColumnSummary[], model: CheckedModel): Part[] {
  const time = timeColumn(all);
  const resultOf = pathFinder(targetsOf("measures", model));
  const inputOf = pathFinder(targetsOf("drives", model));
  return all
    .filter((column) => column.numeric && column !== time)
    .map((column) => {
      const [result, input] = [resultOf(column), inputOf(column)];
      const role =
        ROLES.find((each) => each === setting(`measured.role.${column.name}`)) ??
        (result ? "measures" : input ? "drives" : "is not used");
      const usual = (role === "drives" ? input : result) ?? "";
      return { column, role, usual, target: setting(`measured.path.${column.name}`) ?? usual };
    });
}
