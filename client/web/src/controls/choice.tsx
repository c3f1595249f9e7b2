import type { ComponentChildren } from "preact";
import { setting } from "../common/settings";
import { Field, SettingSelect } from "./fields";

interface ChoiceProps {
  /** The setting's key. */
  name: string;
  label: string;
  options: string[];
  /** By default the setting, or else the first option. */
  value?: string | undefined;
}

/** A list under its label. */
export function Choice({ name, label, options, value }: ChoiceProps) {
  const chosen = value ?? options.find((option) => option === setting(name)) ?? options[0] ?? "";
  return (
    <Field label={label}>
      <SettingSelect {...{ name, label, options }} value={chosen} />
    </Field>
  );
}

/** The fields of a form that few users need. */
export function More({ isOpen, children }: { isOpen?: boolean; children: ComponentChildren }) {
  return (
    <details class="more" ref={(details) => void (details && isOpen && (details.open = true))}>
      <summary>More options</summary>
      <div class="row">{children}</div>
    </details>
  );
}
