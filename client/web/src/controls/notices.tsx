import type { ComponentChildren } from "preact";
import type { Task } from "../api/task";

type Props<T> = T & { children?: ComponentChildren };

export function Notice({ kind, children }: Props<{ kind: "bad" | "doubtful" }>) {
  return (
    <div class={`notice ${kind}`} role="alert">
      {children}
    </div>
  );
}

export function Failure({ text }: { text: string | undefined }) {
  return text === undefined ? null : <Notice kind="bad">{text}</Notice>;
}

export function Progress({ task }: { task: Pick<Task, "busy" | "progress"> }) {
  const { text, fraction } = task.progress.value;
  if (!task.busy.value) return null;
  return (
    <span class="progress">
      <progress value={Number.isFinite(fraction) ? fraction : 0} aria-label="Progress" />
      <span class="muted">{text}</span>
    </span>
  );
}

/** A line of text after a dot, whose colour shows the state. */
export function Status({ label, state, children }: Props<{ label: string; state: string }>) {
  return (
    <p class={`status ${state}`} role="status" aria-label={label}>
      <i class="swatch" />
      {children}
    </p>
  );
}

/** What each swatch stands for, by its classes. */
export function Legend({ items }: { items: Record<string, string> }) {
  return (
    <ul class="legend">
      {Object.entries(items).map(([swatch, meaning]) => (
        <li>
          <i class={`swatch ${swatch}`} />
          {meaning}
        </li>
      ))}
    </ul>
  );
}

export function Empty({ title, children }: Props<{ title: string }>) {
  return (
    <div class="card empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}
