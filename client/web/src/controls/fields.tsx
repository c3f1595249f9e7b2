// Controls whose values are settings in the URL.

import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { parseNumber } from "../common/numbers";
import { change, commitTyped, setting, typed, type Changes } from "../common/settings";
import { Icon } from "./icon";

interface TextProps {
  /** The setting's key. */
  name: string;
  /** What counts while it is empty. */
  usual: string;
  id?: string;
  isNumber?: boolean;
  "aria-label"?: string;
  /** The id of a list of suggestions. */
  list?: string;
}

/** What is typed counts on Enter, on leaving the field, or when a button acts on it. */
export function SettingText({ name, usual, isNumber = false, ...rest }: TextProps) {
  const value = setting(name) ?? "";
  const isTypedHere = () => typed.value?.key === name;
  // A field that goes takes what was typed with it.
  useLayoutEffect(
    () => () => {
      if (isTypedHere()) typed.value = undefined;
    },
    [name],
  );
  return (
    <input
      {...rest}
      value={isTypedHere() ? typed.value?.text : value}
      placeholder={usual}
      spellcheck={false}
      autocomplete="off"
      aria-invalid={isNumber && value !== "" && parseNumber(value) === undefined}
      enterkeyhint="done"
      onInput={(event) => (typed.value = { key: name, text: event.currentTarget.value })}
      onBlur={commitTyped}
      onKeyDown={(event) => {
        if (event.key === "Enter") commitTyped();
      }}
    />
  );
}

export function Field({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

export function SettingField({ label, ...text }: TextProps & { label: string }) {
  return (
    <Field label={label}>
      <SettingText {...text} />
    </Field>
  );
}

/** A list is cut here, since nobody scrolls further and the page would be slow to build it. */
export const MOST_OPTIONS = 500;

interface SelectProps {
  /** The setting's key. */
  name: string;
  label: string;
  value: string;
  options: string[];
  /** The changes that a choice makes, where they are more than to set `name` to it. */
  changes?: (choice: string) => Changes;
  class?: string;
}

export function SettingSelect({ name, label, options, changes, ...rest }: SelectProps) {
  return (
    <select
      {...rest}
      aria-label={label}
      title={label}
      onChange={({ currentTarget: { value } }) => {
        change({ [name]: value, ...changes?.(value) });
      }}
    >
      {options.slice(0, MOST_OPTIONS).map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}

interface ChipsProps {
  label: string;
  names: string[];
  /** Without it, none can be removed. */
  remove: ((index: number) => void) | undefined;
  children?: ComponentChildren;
}

/** Names, each on a button that removes it. */
export function Chips({ label, names, remove, children }: ChipsProps) {
  return (
    <div class="field" role="group" aria-label={label}>
      <span>{label}</span>
      <div class="chips">
        {names.map((name, i) => (
          <button
            type="button"
            class="chip"
            aria-label={`Remove ${name}`}
            disabled={!remove}
            onClick={() => remove?.(i)}
          >
            <code>{name}</code>
            <Icon name="close" />
          </button>
        ))}
        {children}
      </div>
    </div>
  );
}

/** No path can be spelled so. */
const ADD = "Add…";

interface PathsProps {
  name: string;
  label: string;
  chosen: string[];
  offered: string[];
  least?: number;
}

export function PathPicker({ name, label, chosen, offered, least = 0 }: PathsProps) {
  const listing = (paths: string[]) => ({ [name]: paths.join() || undefined });
  const remove = (index: number) => {
    change(listing(chosen.filter((_, i) => i !== index)));
  };
  const taken = new Set(chosen);
  const others = offered.filter((path) => !taken.has(path));
  const shown = chosen.slice(0, 24);
  return (
    <Chips label={label} names={shown} remove={chosen.length > least ? remove : undefined}>
      {chosen.length > shown.length && (
        <span class="muted">and {chosen.length - shown.length} more</span>
      )}
      {others.length > 0 && (
        <SettingSelect
          class="chip add"
          name={name}
          label={`Add to ${label}`}
          value={ADD}
          options={[ADD, ...others]}
          changes={(path) => listing([...chosen, path])}
        />
      )}
    </Chips>
  );
}
