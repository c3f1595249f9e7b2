import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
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

/** A reference for details that open once there is a reason. Only the user closes them. */
export function useOpening(hasReason: boolean) {
  const details = useRef<HTMLDetailsElement>(null);
  useLayoutEffect(() => {
    if (hasReason && details.current) details.current.open = true;
  }, [hasReason]);
  return details;
}

/** The fields of a form that few users need. */
export function More({ isOpen, children }: { isOpen: boolean; children: ComponentChildren }) {
  return (
    <details class="more" ref={useOpening(isOpen)}>
      <summary>More options</summary>
      <div class="row">{children}</div>
    </details>
  );
}
