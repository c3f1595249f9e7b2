import type { ButtonHTMLAttributes } from "preact";
import { useRef } from "preact/hooks";
import { Icon, type IconName } from "./icon";

/** A button with an icon before its text. It does not submit a form unless its type says so. */
export function Button({ icon, children, ...rest }: { icon: IconName } & ButtonHTMLAttributes) {
  return (
    <button type="button" {...rest}>
      <Icon name={icon} />
      {children}
    </button>
  );
}

export function FileButton({ label, onFiles }: { label: string; onFiles: (f: File[]) => unknown }) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button icon="upload" aria-label={label} onClick={() => input.current?.click()}>
        <span class="label">{label}</span>
      </Button>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          const files = [...(currentTarget.files ?? [])];
          // So that the same file can be chosen again.
          currentTarget.value = "";
          if (files.length > 0) onFiles(files);
        }}
      />
    </>
  );
}
