// A job's settings, its state and its result.

import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import type { Job, Kept } from "../jobs/job";
import { Button } from "./button";
import { Failure, Notice, Progress, Status } from "./notices";

interface Props<Request, Result> {
  label: string;
  job: Job<Request, Result>;
  children: ComponentChildren;
}

interface FormProps<Request, Result> extends Props<Request, Result> {
  /** The text of the button that starts the job. */
  verb: string;
  moreButtons?: ComponentChildren;
}

/** Stop is a button of its own, so that neither Enter nor a second click can mean it. */
export function JobForm<Request, Result>(props: FormProps<Request, Result>) {
  const { label, job, verb, moreButtons, children } = props;
  const submit = (event: Event) => {
    event.preventDefault();
    void job.start();
  };
  return (
    <>
      <form class="card options" aria-label={label} onSubmit={submit}>
        <div class="row">{children}</div>
        <div class="actions">
          <Button type="submit" icon="play" class="primary">
            {verb}
          </Button>
          {moreButtons}
          {job.busy.value && (
            <Button icon="stop" onClick={job.cancel}>
              Stop
            </Button>
          )}
          <Progress task={job} />
          {job.state.value === "interrupted" && (
            <span class="muted">It was interrupted. Press “{verb}” to start again.</span>
          )}
        </div>
      </form>
      <Failure text={job.failure.value} />
      {job.isOutdated.value && (
        <Notice kind="doubtful">
          <b>Outdated.</b> The model or the settings have changed since this result was made. Press
          “{verb}” for a new one.
        </Notice>
      )}
    </>
  );
}

/** For a view with no button: its job runs whenever the settings change. */
export function useFollowing<Request, Result>(job: Job<Request, Result>): void {
  useEffect(() => job.follow(), [job]);
}

interface OutcomeProps<Request, Result> {
  job: Job<Request, Result>;
  /** What stands in for a result while there is none. */
  empty?: ComponentChildren;
  children: (kept: Kept<Request, Result>) => ComponentChildren;
}

/** The result. An outdated one is dimmed, and nothing in it can be pressed. */
export function Outcome<Request, Result>({ job, empty, children }: OutcomeProps<Request, Result>) {
  const [shown, isOutdated] = [job.shown.value, job.isOutdated.value];
  if (!shown) return <>{empty}</>;
  return (
    <fieldset class={isOutdated ? "outcome stale" : "outcome"} disabled={isOutdated}>
      {children(shown)}
    </fieldset>
  );
}

export function JobStatus<Request, Result>({ label, job, children }: Props<Request, Result>) {
  const state = job.state.value;
  return (
    <Status label={label} state={state}>
      {state.charAt(0).toUpperCase() + state.slice(1)} · {children}
    </Status>
  );
}
