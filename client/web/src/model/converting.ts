import { ExportFormat } from "malkus/v1/export_pb";
import { simulation } from "../api/server";
import { Task } from "../api/task";
import { currentPlan } from "../run/plan";
import { settled } from "./check";
import { addFile, baseName, file, open, openedKey } from "./library";

export const converting = new Task();
openedKey.subscribe(() => {
  converting.reset();
});

/** Opens a copy of the model in Malkus's own format. */
export function openAsYaml(): Promise<void> {
  return converting.start(async (signal) => {
    await settled();
    const name = `${baseName.value}.yaml`;
    const request = { model: currentPlan().model.source, format: ExportFormat.YAML };
    const { files } = await simulation.exportModel(request, { signal });
    open(file(addFile(name, new TextDecoder().decode(files[0]?.content))));
  });
}
