import type { ComponentChildren } from "preact";
import type { Task } from "../api/task";
import { Icon } from "./icon";

export function Notice({
  kind,
  children,
}: {
  kind: "bad" | "doubtful";
  children: ComponentChildren;
}) {
  return (
    <div class={`notice ${kind}`} role="alert">
      {children}
    </div>
  );
}

export function Failure({ text }: { text: string | undefined }) {
  return text === undefined ? null : <Notice kind="bad">{text}</Notice>;
}

export function Progress({ task }: { task: Task }) {
  const { text, fraction } = task.progress.value;
  if (!task.busy.value) return null;
  return (
    <span class="progress">
      <progress value={Number.isFinite(fraction) ? fraction : 0} aria-label="Progress" />
      <span class="muted">{text}</span>
    </span>
  );
}

/** Submits its form, or stops the task that this started. */
export function TaskButton({
  task,
  label,
  disabled,
}: {
  task: Task;
  label: string;
  disabled: boolean;
}) {
  const busy = task.busy.value;
  return (
    <button
      class={busy ? "" : "primary"}
      disabled={disabled && !busy}
      onClick={(event) => {
        if (!busy) return;
        event.preventDefault();
        task.cancel();
      }}
    >
      <Icon name={busy ? "stop" : "play"} />
      {busy ? "Stop" : label}
    </button>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="card empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}
