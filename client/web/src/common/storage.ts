// The browser's storage, which may be full or switched off.

type Area = "localStorage" | "sessionStorage";
const PREFIX = "malkus.";

/** All that is in local storage, by key. */
export function loadAll(): Map<string, string> {
  try {
    return new Map(
      Object.entries<string>(localStorage)
        .filter(([key]) => key.startsWith(PREFIX))
        .map(([key, value]) => [key.slice(PREFIX.length), value]),
    );
  } catch {
    return new Map();
  }
}

export function load(key: string, area: Area = "localStorage"): string | undefined {
  try {
    return window[area].getItem(PREFIX + key) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Stores the value, or removes the key. Returns whether the browser did so. */
export function store(
  key: string,
  value: string | undefined,
  area: Area = "localStorage",
): boolean {
  try {
    if (value === undefined) window[area].removeItem(PREFIX + key);
    else window[area].setItem(PREFIX + key, value);
    return true;
  } catch {
    return false;
  }
}
