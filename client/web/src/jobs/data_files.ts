// The user's data files, and the settings that belong to them.

import { computed, signal } from "@preact/signals";
import { advance, setting, settingsUnder, type Changes } from "../common/settings";
import { changeUndoably } from "../model/undo";

const BETWEEN_NAMES = "|";

/**
 * The setting "PREFIX.file" names the open files, and the others under that prefix describe them. So
 * whatever keeps, clears or restores the settings does the same to the files.
 */
export class DataFiles {
  readonly #opened = signal(new Map<string, File[]>());
  readonly files = computed(() => this.#opened.value.get(setting(this.#key) ?? "") ?? []);

  /** `others` are further settings that make sense only for the same files. */
  constructor(
    private readonly prefix: string,
    private readonly others: string[] = [],
  ) {}

  get #key(): string {
    return `${this.prefix}.file`;
  }

  /** What a new address needs, to keep the files open. */
  get settings(): Changes {
    const own = settingsUnder(this.prefix).map(([name]) => `${this.prefix}.${name}`);
    return Object.fromEntries([...own, ...this.others].map((key) => [key, setting(key)]));
  }

  /** In place of the open ones, as a step that the Back button undoes. */
  open(files: File[], changes: Changes = {}): void {
    const before = setting(this.#key)?.split(BETWEEN_NAMES);
    const areOthers = before && !files.some(({ name }) => before.includes(name));
    advance({ ...(areOthers && this.#cleared()), ...this.#naming(files), ...changes });
  }

  remove(index: number): void {
    const files = this.files.peek();
    const rest = files.filter((_, i) => i !== index);
    const changes = rest.length > 0 ? this.#naming(rest) : this.#cleared();
    changeUndoably(`Closed ${files[index]?.name ?? ""}.`, changes);
  }

  #naming(files: File[]): Changes {
    const names = files.map((file) => file.name).join(BETWEEN_NAMES);
    this.#opened.value = new Map(this.#opened.peek()).set(names, files);
    return { [this.#key]: names };
  }

  #cleared(): Changes {
    return Object.fromEntries(Object.keys(this.settings).map((key) => [key, undefined]));
  }
}

/** A browser refuses to read a file that has changed since the user chose it. */
export async function readData(file: File): Promise<Uint8Array<ArrayBuffer>> {
  try {
    return new Uint8Array(await file.arrayBuffer());
  } catch {
    throw new Error(
      `${file.name} has changed on disk, or has moved, since you opened it. Open it again.`,
    );
  }
}
