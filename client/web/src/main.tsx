import { effect } from "@preact/signals";
import { render } from "preact";
import { startConnecting } from "./api/server";
import { palette } from "./common/theme";
import { startChecking } from "./model/check";
import { baseName, keepInStep } from "./model/library";
import { download } from "./run/csv";
import { run, startRunning } from "./run/current";
import { App } from "./views/app";
import { acceptDrops } from "./views/dropping";

effect(() => {
  document.title = `${baseName.value} · Malkus`;
});
run.subscribe(() => (download.failure.value = undefined));
// Reading the palette puts the theme on the page.
palette.subscribe(() => undefined);
acceptDrops();
keepInStep();
startChecking();
startRunning();
startConnecting();
// A font that is first needed while the server is away would be missing until a reload.
for (const face of document.fonts) face.load().catch(() => undefined);
// A canvas does not redraw when its font arrives.
await document.fonts.load(palette.value.font).catch(() => undefined);
render(<App />, document.body);
