const PATHS = {
  play: "M5 3.2v9.6L13 8z",
  stop: "M4.5 4.5h7v7h-7z",
  restart: "M2.8 8a5.2 5.2 0 1 0 1.7-3.85L2.8 5.8M2.8 2.6v3.2H6",
  download: "M8 2.5v8M4.8 7.5 8 10.6l3.2-3.1M3 13.5h10",
  upload: "M8 10.5v-8M4.8 5.6 8 2.5l3.2 3.1M3 13.5h10",
  close: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  plus: "M8 3v10M3 8h10",
  pen: "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
  clock: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11zM8 5v3l2 1.5",
  sliders: "M2.5 5h11M2.5 11h11M6 3v4M10.5 9v4",
  arrow: "M3 8h10M9 4l4 4-4 4",
  moon: "M13.3 9.6A5.6 5.6 0 0 1 6.4 2.7a5.6 5.6 0 1 0 6.9 6.9z",
  sun: "M8 5.4a2.6 2.6 0 1 0 0 5.2 2.6 2.6 0 0 0 0-5.2zM8 1.5v1.2M8 13.3v1.2M1.5 8h1.2M13.3 8h1.2M3.4 3.4l.9.9M11.7 11.7l.9.9M3.4 12.6l.9-.9M11.7 4.3l.9-.9",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
