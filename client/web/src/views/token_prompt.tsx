import { useLayoutEffect, useRef } from "preact/hooks";
import { connection, connectWithToken } from "../api/connection";
import { Field } from "../controls/fields";
import { Failure } from "../controls/notices";

export function TokenPrompt() {
  const dialog = useRef<HTMLDialogElement>(null);
  const input = useRef<HTMLInputElement>(null);
  // Without a token the page can do nothing, so Escape only brings the prompt back.
  const show = () => dialog.current?.showModal();
  useLayoutEffect(show, []);
  const submit = (event: Event) => {
    event.preventDefault();
    void connectWithToken(input.current?.value ?? "");
  };
  return (
    <dialog class="card" ref={dialog} aria-labelledby="token-title" onClose={show}>
      <form onSubmit={submit}>
        <h2 id="token-title">This server wants a token</h2>
        <p class="muted">
          It is the text of the server's <code>--token-file</code>. This tab keeps it until you
          close it.
        </p>
        <Field label="Token">
          <input ref={input} type="password" autocomplete="off" required />
        </Field>
        {connection.value === "wrong token" && <Failure text="The server refused that token." />}
        <button class="primary">Connect</button>
      </form>
    </dialog>
  );
}
