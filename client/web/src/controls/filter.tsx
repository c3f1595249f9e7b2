import { useSignal } from "@preact/signals";

const MOST_LISTED = 30;

/**
 * Cuts a long list to the items that are in use and the first that match what is typed. A short one
 * has no field for typing.
 */
export function useFilter<T>(all: T[], nameOf: (item: T) => string, isUsed: (item: T) => boolean) {
  const typed = useSignal("");
  const isLong = all.length > MOST_LISTED;
  const matching = all.filter((item) => !isLong || nameOf(item).includes(typed.value));
  const first = new Set(matching.slice(0, MOST_LISTED));
  const shown = all.filter((item) => first.has(item) || isUsed(item));
  const field = isLong && (
    <input
      type="search"
      aria-label="Filter by name"
      placeholder={`Filter ${all.length.toLocaleString("en")} names`}
      value={typed}
      onInput={(event) => (typed.value = event.currentTarget.value)}
    />
  );
  return {
    shown,
    field,
    omitted: matching.filter((item) => !first.has(item) && !isUsed(item)).length,
  };
}
