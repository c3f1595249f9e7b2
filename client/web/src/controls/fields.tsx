// Controls whose values are settings in the URL.

import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { parseNumber } from "../common/numbers";
import { change, setting } from "../common/settings";
import { Icon } from "./icon";

interface TextProps {
  /** The setting's key. */
  name: string;
  /** What counts while it is empty. */
  usual: string;
  id?: string;
  isNumber?: boolean;
}

/** What is typed counts on Enter, or on leaving the field. */
export function SettingText({ name, usual, id, isNumber = false }: TextProps) {
  const value = setting(name) ?? "";
  const typed = useRef<string | undefined>(undefined);
  return (
    <input
      id={id}
      value={typed.current ?? value}
      placeholder={usual}
      spellcheck={false}
      autocomplete="off"
      aria-invalid={isNumber && value !== "" && parseNumber(value) === undefined}
      onInput={(event) => (typed.current = event.currentTarget.value)}
      onBlur={() => (typed.current = undefined)}
      onChange={(event) => {
        typed.current = undefined;
        change({ [name]: event.currentTarget.value.trim() || undefined });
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

/** A list is cut here, since nobody scrolls further and the page would be slow to build it. */
export const MOST_OPTIONS = 500;

interface PathsProps {
  name: string;
  label: string;
  chosen: string[];
  offered: string[];
  least?: number;
}

export function PathPicker({ name, label, chosen, offered, least = 0 }: PathsProps) {
  const set = (paths: string[]) => {
    change({ [name]: paths.join() || undefined });
  };
  const taken = new Set(chosen);
  const others = offered.filter((path) => !taken.has(path));
  const shown = chosen.slice(0, 24);
  return (
    <div class="field" role="group" aria-label={label}>
      <span>{label}</span>
      <div class="chips">
        {shown.map((path) => (
          <button
            type="button"
            class="chip"
            aria-label={`Remove ${path}`}
            disabled={chosen.length <= least}
            onClick={() => {
              set(chosen.filter((other) => other !== path));
            }}
          >
            <code>{path}</code>
            <Icon name="close" />
          </button>
        ))}
        {chosen.length > shown.length && (
          <span class="muted">and {chosen.length - shown.length} more</span>
        )}
        <select
          class="chip add"
          hidden={others.length === 0}
          aria-label={`Add to ${label}`}
          value=""
          onChange={(event) => {
            set([...chosen, event.currentTarget.value]);
          }}
        >
          <option value="" disabled>
            Add
          </option>
          {others.slice(0, MOST_OPTIONS).map((path) => (
            <option key={path}>{path}</option>
          ))}
        </select>
      </div>
    </div>
  );
}
