import type { ButtonHTMLAttributes } from "preact";
import { useRef } from "preact/hooks";
import { Icon, type IconName } from "./icon";

type ButtonProps = Omit<ButtonHTMLAttributes, "onClick"> & {
  icon: IconName;
  onClick?: () => unknown;
};

/**
 * A button with an icon before its text. It does not submit a form unless its type says so. A double
 * click counts once, since the second would reach whatever the first has put in its place.
 */
export function Button({ icon, children, onClick, ...rest }: ButtonProps) {
  return (
    <button
      type="button"
      {...rest}
      onClick={(event) => {
        if (event.detail > 1) event.preventDefault();
        else onClick?.();
      }}
    >
      <Icon name={icon} />
      {children}
    </button>
  );
}

interface FileProps {
  label: string;
  onFiles: (files: File[]) => unknown;
  isFolder?: boolean;
}

export function FileButton({ label, onFiles, isFolder = false }: FileProps) {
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
        {...(isFolder && { webkitdirectory: true })}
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
