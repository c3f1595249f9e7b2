// The server's messages name fields of the request, and say where. The page has labels for them.

import { isMessage, type Message } from "@bufbuild/protobuf";
import type { Mention } from "malkus/v1/mention_pb";

/** By how a field's path ends. The first that fits counts. */
const LABELS: [string, string][] = [
  [".overrides.set", "the sidebar's “Inputs”"],
  [".overrides.init", "the sidebar's “Start values”"],
  [".t_end", "“End time”"],
  [".time", "“Time column”"],
  [".states", "“States”"],
  [".inputs", "“Driven by”"],
  [".options.after", "“From time”"],
  [".after", "“After time”"],
  [".vary", "“Vary”"],
  [".dt", "“Row spacing”"],
  [".bands", "the plot “bands”"],
  [".draws", "“Runs”"],
  [".sheet", "“Sheet”"],
  [".by", "“Run column”"],
  [".sample_time", "“Sample time”"],
  [".t_start", "“Start time”"],
  [".estimate", "“Estimate”"],
  [".lower_bound", "“Bounds”"],
  [".observe", "“Columns”"],
  [".noise", "“Noise”"],
  [".starts", "“Searches”"],
  [".break_at", "“Loop opened at”"],
  [".outputs", "“Response of”"],
  [".omega", "“From ω” and “To ω”"],
  [".near", "“Near”"],
  [".hold", "“Hold”"],
  [".free", "“Free”"],
];

function labelOf({ field, value }: Mention): string | undefined {
  const label = LABELS.find(([ending]) => `.${field}`.endsWith(ending))?.[1];
  if (label === undefined || value === "" || /^(NAME|COLUMN|H)$/.test(value)) return label;
  if (value.endsWith("=GUESS")) return "its field in the sidebar";
  if (value.endsWith("=VALUE")) return `a value in the field “${value.slice(0, -"=VALUE".length)}”`;
  return `${label} ${value}`;
}

/** The text with labels in place of those mentions, which are all its own. */
export function withLabels(text: string, mentions: Mention[]): string {
  const bytes = new TextEncoder().encode(text);
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let [labelled, from] = ["", 0];
  for (const mention of mentions) {
    const label = labelOf(mention);
    const before = decoder.decode(bytes.subarray(from, mention.start));
    // A second remedy that the page does not offer is left out.
    const isOther = label === undefined && from > 0 && before === " or ";
    if (label === undefined && !isOther) continue;
    if (label !== undefined) labelled += before + label;
    from = mention.end;
  }
  return labelled + decoder.decode(bytes.subarray(from));
}

/** Puts labels into every text of the message and of those within it, and drops their mentions. */
export function putLabels<T extends Message>(message: T): T {
  const fields = message as Record<string, unknown>;
  const mentions = (fields.mentions as Mention[] | undefined)?.splice(0) ?? [];
  for (const name of new Set(mentions.map(({ text }) => text))) {
    const labelled = (text: string, index: number) =>
      withLabels(
        text,
        mentions.filter((each) => each.text === name && each.index === index),
      );
    const texts = fields[name] as string | string[] | undefined;
    fields[name] = typeof texts === "string" ? labelled(texts, 0) : texts?.map(labelled);
  }
  Object.values(fields).forEach(visit);
  return message;
}

function visit(value: unknown): void {
  if (isMessage(value)) putLabels(value);
  // A list of numbers may be long, and holds no text.
  else if (Array.isArray(value) && isMessage(value[0])) value.forEach(visit);
  // The choice of a oneof.
  else if (value instanceof Object && "case" in value && "value" in value) visit(value.value);
}
