import type { ComponentChildren } from "preact";
import type { Task } from "../api/task";
import { Button } from "./button";
import { Failure, Progress } from "./notices";

interface Props {
  label: string;
  task: Task;
  /** The text of the button that starts the task. While the task runs, that button stops it. */
  verb: string;
  /** Undefined while there is nothing to work on. */
  start: (() => Promise<void>) | undefined;
  moreButtons?: ComponentChildren;
  children: ComponentChildren;
}

/** A task's settings, with its button, its progress and its failure. */
export function TaskForm({ label, task, verb, start, moreButtons, children }: Props) {
  const busy = task.busy.value;
  const submit = (event: Event) => {
    event.preventDefault();
    if (busy) task.cancel();
    else void start?.();
  };
  return (
    <>
      <form class="card options" aria-label={label} onSubmit={submit}>
        <div class="row">{children}</div>
        <div class="actions">
          <Button
            type="submit"
            icon={busy ? "stop" : "play"}
            class={busy ? "" : "primary"}
            disabled={!busy && !start}
          >
            {busy ? "Stop" : verb}
          </Button>
          {moreButtons}
          <Progress task={task} />
        </div>
      </form>
      <Failure text={task.failure.value} />
    </>
  );
}
