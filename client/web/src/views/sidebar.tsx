// The model's inputs and start values, and the run's span and columns.

import { useSignal } from "@preact/signals";
import { useId, useRef } from "preact/hooks";
import { formatNumber, parseNumber, union, type Range } from "../common/numbers";
import { change, setting, settingsUnder } from "../common/settings";
import { Button } from "../controls/button";
import { PathPicker, SettingField, SettingText } from "../controls/fields";
import type { Port } from "../model/checked_model";
import { sliderRange } from "../model/slider_range";
import { changeUndoably } from "../model/undo";
import { ringArrays, usualNumber, type Plan } from "../run/plan";

const MOST_LISTED = 30;

function Slider({ port, usual }: { port: Port; usual: number }) {
  const key = `set.${port.path}`;
  const value = parseNumber(setting(key)) ?? usual;
  const { range, step } = sliderRange(port);
  // A typed value widens the range for good, or it would shrink under the pointer.
  const reached = useRef<Range>([value, value]);
  reached.current = union([reached.current, [value, value]]);
  const [min, max] = union([range, reached.current]);
  return (
    <input
      type="range"
      aria-label={port.path}
      {...{ min, max, step, value }}
      style={{ "--filled": `${(100 * (value - min)) / (max - min)}%` }}
      onInput={({ currentTarget }) => {
        change({ [key]: currentTarget.valueAsNumber === usual ? undefined : currentTarget.value });
      }}
    />
  );
}

function PortList({ ports, kind }: { ports: Port[]; kind: "set" | "init" }) {
  const id = useId();
  const filter = useSignal("");
  const matching = ports.filter((port) => port.path.includes(filter.value));
  return (
    <>
      {ports.length > MOST_LISTED && (
        <input
          type="search"
          aria-label="Filter by name"
          placeholder={`Filter ${ports.length.toLocaleString("en")} names`}
          onInput={(event) => (filter.value = event.currentTarget.value)}
        />
      )}
      {matching.slice(0, MOST_LISTED).map((port, i) => {
        const { path, value, unit, description } = port;
        const number = usualNumber(port);
        const usual =
          kind === "set" && number !== undefined
            ? formatNumber(number, 6)
            : value || "needs a value";
        return (
          <div
            class={number === undefined && usual.length > 9 ? "port wide" : "port"}
            key={path + value}
            style={{ "--letters": (setting(`${kind}.${path}`) ?? usual).length }}
          >
            <label for={`${id}-${i}`} title={path}>
              <code>{path.split(/(?<=\.)/).map((step) => [step, <wbr />])}</code>
              {unit && <span class="muted"> {unit}</span>}
            </label>
            <SettingText id={`${id}-${i}`} name={`${kind}.${path}`} usual={usual} />
            {kind === "set" && number !== undefined && <Slider port={port} usual={number} />}
            {description && <small>{description}</small>}
          </div>
        );
      })}
      {matching.length > MOST_LISTED && <small>and {matching.length - MOST_LISTED} more</small>}
    </>
  );
}

function Reset({ kind }: { kind: "set" | "init" }) {
  const keys = settingsUnder(kind).map(([path]) => `${kind}.${path}`);
  const reset = () => {
    const text = `Reset the ${kind === "set" ? "inputs" : "start values"}.`;
    changeUndoably(text, Object.fromEntries(keys.map((key) => [key, undefined])));
  };
  return keys.length === 0 ? null : (
    <button class="link" onClick={reset}>
      Reset
    </button>
  );
}

export function Sidebar({ plan }: { plan: Plan }) {
  const { model, plotted, ring } = plan;
  // On a narrow screen it is a sheet, which slides over the plots so that both can be seen.
  const isOpen = useSignal(false);
  return (
    <aside aria-label="Settings" key={model.key} class={isOpen.value ? "open" : ""}>
      <Button
        icon={isOpen.value ? "close" : "sliders"}
        class="handle"
        aria-expanded={isOpen.value}
        onClick={() => (isOpen.value = !isOpen.value)}
      >
        Inputs and settings
      </Button>
      {model.settable.length > 0 && (
        <section>
          <header>
            <h2>Inputs</h2>
            <Reset kind="set" />
          </header>
          <PortList ports={model.settable} kind="set" />
        </section>
      )}
      <section>
        <h2>Run</h2>
        <div class="pair">
          <SettingField label="End time" name="t_end" usual={String(plan.tEnd)} isNumber />
          <SettingField label="Row spacing" name="dt" usual={String(plan.dt)} isNumber />
        </div>
        <PathPicker
          name="record"
          label="Record"
          chosen={plotted}
          offered={model.recordable.map((port) => port.path)}
          least={1}
        />
        {ringArrays(model).length > 0 && (
          <label class="check">
            <input
              type="checkbox"
              checked={ring !== undefined}
              onChange={(event) => {
                change({ ring: event.currentTarget.checked ? "on" : "off" });
              }}
            />
            Show arrays on a ring
          </label>
        )}
      </section>
      {model.variables.length > 0 && (
        <details>
          <summary>
            <h2>Start values</h2>
          </summary>
          <PortList ports={model.variables} kind="init" />
          <Reset kind="init" />
        </details>
      )}
    </aside>
  );
}
