// The model's inputs and start values, and the run's span and columns.

import { useSignal } from "@preact/signals";
import { useId, useRef } from "preact/hooks";
import { formatNumber, parseNumber, union, type Range } from "../common/numbers";
import { change, setting, settingsUnder } from "../common/settings";
import { Button } from "../controls/button";
import { useOpening } from "../controls/choice";
import { PathPicker, SettingField, SettingText } from "../controls/fields";
import { useFilter } from "../controls/filter";
import { withoutIndex, type Port } from "../model/checked_model";
import { sliderRange } from "../model/slider_range";
import { changeUndoably } from "../model/undo";
import { ringArrays, usualNumber, type Plan } from "../run/plan";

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

/** Whatever is set has a field, even in a long list, and even if it is one element of an array. */
function PortList({ ports, kind }: { ports: Port[]; kind: "set" | "init" }) {
  const id = useId();
  const given = new Map<string, string[]>();
  for (const [path] of settingsUnder(kind))
    given.set(withoutIndex(path), [...(given.get(withoutIndex(path)) ?? []), path]);
  const { shown, field, omitted } = useFilter(
    ports,
    ({ path }) => path,
    ({ path }) => given.has(path),
  );
  const withElements = (port: Port): Port[] => [
    port,
    ...(given.get(port.path) ?? [])
      .filter((path) => path !== port.path)
      .map((path) => ({ ...port, path, value: "as above", number: undefined, description: "" })),
  ];
  return (
    <>
      {field}
      {shown.flatMap(withElements).map((port, i) => {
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
      {omitted > 0 && <small>and {omitted} more</small>}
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

function StartValues({ variables }: { variables: Port[] }) {
  return (
    <details ref={useOpening(settingsUnder("init").length > 0)}>
      <summary>
        <h2>Start values</h2>
      </summary>
      <PortList ports={variables} kind="init" />
      <Reset kind="init" />
    </details>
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
      {model.variables.length > 0 && <StartValues variables={model.variables} />}
    </aside>
  );
}
