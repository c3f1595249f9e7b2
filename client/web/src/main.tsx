import { effect } from "@preact/signals";
import { render } from "preact";
import { connect } from "./api/server";
import { palette } from "./common/theme";
import { dataFiles, fitting } from "./fit/fitting";
import { startChecking } from "./model/check";
import { baseName, openedKey } from "./model/library";
import { download } from "./run/csv";
import { startRunning } from "./run/current";
import { sweeping } from "./sweep/sweeping";
import { App } from "./views/app";
import { acceptDrops } from "./views/dropping";

effect(() => {
  document.title = `${baseName.value} · Malkus`;
});
openedKey.subscribe(() => {
  sweeping.reset();
  if (dataFiles.peek().length === 0) fitting.reset();
  download.failure.value = undefined;
});
// Reading the palette puts the theme on the page.
palette.subscribe(() => undefined);
acceptDrops();
startChecking();
startRunning();
void connect();
// A canvas does not redraw when its font arrives.
await document.fonts.load(palette.value.font).catch(() => undefined);
render(<App />, document.body);
