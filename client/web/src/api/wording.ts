// The server's messages name the command line's flags. The page has fields in their place.

const FIELDS: [RegExp, string][] = [
  [/--set (\S+)=VALUE/, "a value in the field “$1”"],
  [/--time(?: NAME)?/, "“Time column”"],
  [/--set/, "the sidebar's “Inputs”"],
  [/--init/, "the sidebar's “Start values”"],
  [/--states/, "“States”"],
  [/--inputs/, "“Driven by”"],
  [/--after/, "“After time”"],
];

/** The server's own flags, such as its limits, keep their names. */
export function inPageTerms(message: string): string {
  return FIELDS.reduce(
    (text, [flag, field]) =>
      text.replace(new RegExp(`(?<=^|[ (])${flag.source}(?=$|[\\s,;)])`, "g"), field),
    message,
  );
}
