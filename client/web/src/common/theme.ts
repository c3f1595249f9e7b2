// Light or dark: the system's choice until the user makes one.

import { computed, signal } from "@preact/signals";
import { load, store } from "./storage";

const system = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(system.matches);
const chosen = signal(load("theme"));
system.addEventListener("change", () => (systemIsDark.value = system.matches));

export const isDark = computed(() => (chosen.value ? chosen.value === "dark" : systemIsDark.value));

export function toggleTheme(): void {
  const dark = !isDark.value;
  chosen.value = dark === systemIsDark.value ? undefined : dark ? "dark" : "light";
  store("theme", chosen.value);
}

/** Puts the theme on the page, and gives the style sheet's colours for drawing on canvases. */
export const palette = computed(() => {
  document.documentElement.dataset.theme = isDark.value ? "dark" : "light";
  const style = getComputedStyle(document.documentElement);
  const read = (name: string) => style.getPropertyValue(`--${name}`).trim();
  const series = [0, 1, 2, 3, 4, 5].map((n) => read(`series-${n}`));
  return {
    card: read("card"),
    ink: read("ink"),
    muted: read("muted"),
    grid: read("grid"),
    axis: read("axis"),
    bad: read("bad"),
    water: read("water"),
    highlight: read("highlight"),
    font: `11px ${style.fontFamily}`,
    series: (n: number) => series[n % series.length] ?? "",
    /** From teal at 0 through blue and violet to rose at 1. */
    ramp: (share: number) =>
      `hsl(${180 + 150 * share} ${isDark.value ? "85% 68%" : `72% ${38 + 16 * Math.sqrt(share)}%`})`,
  };
});

export type Palette = typeof palette.value;
