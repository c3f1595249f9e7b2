import type { ComponentChildren } from "preact";
import { setting } from "../common/settings";
import { Field, MOST_OPTIONS, SettingSelect } from "./fields";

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
  // A long list is cut, but never before its choice.
  const listed = options.indexOf(chosen) < MOST_OPTIONS ? options : [chosen, ...options];
  return (
    <Field label={label}>
      <SettingSelect name={name} label={label} options={listed} value={chosen} />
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
