// The browser's storage, which may be full or switched off.

type Area = "localStorage" | "sessionStorage";
const PREFIX = "malkus.";

/** The stored entries whose keys start with `prefix`, by the rest of the key. */
export function loadAll(prefix: string, area: Area = "localStorage"): Map<string, string> {
  try {
    return new Map(
      Object.entries<string>(window[area])
        .filter(([key]) => key.startsWith(PREFIX + prefix))
        .map(([key, value]) => [key.slice(PREFIX.length + prefix.length), value]),
    );
  } catch {
    return new Map();
  }
}

export function load(key: string, area?: Area): string | undefined {
  return loadAll(key, area).get("");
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
