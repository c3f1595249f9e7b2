// One level of the server's graph, with each wire's direction and each block's sides chosen.

import { create } from "@bufbuild/protobuf";
import { PortKind, PortSummarySchema, type PortSummary, type WireEnd } from "malkus/v1/model_pb";
import { joinPath, type CheckedModel } from "../model/checked_model";

/** Where a number of copies enters a child. No port can have this name. */
const COPIES = "# copies";
/** Nor this one, which stands for the component's own clock. */
const CLOCK = "# clock";

export interface Block {
  name: string;
  path: string;
  description: string;
  use: string;
  copies: number;
  /** Of its clock. Empty unless it is sampled. */
  period: string;
  /** The ports that wires end at, and those that they start from. */
  inputs: string[];
  outputs: string[];
}

/** An end is the name of an own port, or "child.port". */
export interface Wire {
  from: string;
  to: string;
  /** It joins variables. Any other wire passes a value on. */
  joins: boolean;
}

export interface Level {
  ports: PortSummary[];
  blocks: Block[];
  wires: Wire[];
}

/** Undefined if the server had no room for it in its reply. */
export function levelOf(model: CheckedModel, path: string): Level | undefined {
  const { diagram, ports = [] } = model.components.get(path) ?? {};
  if (!diagram) return undefined;
  const nameOf = (end?: WireEnd) =>
    joinPath(end?.child ?? "", end?.port || (end?.child ? COPIES : CLOCK));
  const given = diagram.wires.map(({ source, destination, joins }): Wire => {
    return { from: nameOf(source), to: nameOf(destination), joins };
  });
  const endsOf = (side: "from" | "to", wires: Wire[]) => new Set(wires.map((wire) => wire[side]));
  const among = (ends: Set<string>, child: string) => {
    const names = model.components.get(joinPath(path, child))?.ports.map((port) => port.name);
    return [COPIES, ...(names ?? [])].filter((port) => ends.has(`${child}.${port}`));
  };
  // A join has no direction. Of a child's several variables, the first is drawn as coming in, so that
  // a flow from one variable to another reads from left to right.
  const sources = (joins: boolean) =>
    endsOf(
      "from",
      given.filter((wire) => wire.joins === joins),
    );
  const [joined, read] = [sources(true), sources(false)];
  const comingIn = new Set(
    diagram.children.flatMap((child) => {
      const [first, second] = among(joined, child).map((port) => `${child}.${port}`);
      return first && second && !read.has(first) ? [first] : [];
    }),
  );
  const wires = given.map((wire) =>
    comingIn.has(wire.from) ? { ...wire, from: wire.to, to: wire.from } : wire,
  );

  const [starts, ends] = [endsOf("from", wires), endsOf("to", wires)];
  const blocks = diagram.children.map((name): Block => {
    const inside = joinPath(path, name);
    const { description = "", use = "", copies = 0, clock } = model.components.get(inside) ?? {};
    const [inputs, outputs] = [among(ends, name), among(starts, name)];
    return {
      name,
      path: inside,
      description,
      use,
      copies,
      period: clock?.period ?? "",
      inputs,
      outputs,
    };
  });
  const own = ports.filter((port) => port.kind !== PortKind.PARAMETER);
  if (ends.has(CLOCK)) own.push(create(PortSummarySchema, { name: CLOCK, kind: PortKind.TIME }));
  return { ports: [...diagram.shared, ...own], blocks, wires };
}
