// One level of a model as a graph: a component's own ports, its children, and what joins them.

import { PortKind, type Definition, type PortSummary } from "malkus/v1/model_pb";
import { joinPath, namesIn, type CheckedModel } from "./checked_model";

/** Where a number of copies enters a child. No port can have this name. */
const COPIES = "# copies";

export interface Block {
  name: string;
  path: string;
  description: string;
  use: string;
  copies: number;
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

export interface Wiring {
  ports: PortSummary[];
  blocks: Block[];
  wires: Wire[];
}

export function textOfDefinition({ value }: Definition): string {
  if (value.case === "array") return `[${value.value.values.join(", ")}]`;
  return String(value.value ?? "");
}

/** Undefined if the model was too large for the server to send back. */
export function wiringOf(model: CheckedModel, path: string): Wiring | undefined {
  const body = model.written(path)?.body;
  const summaries = new Map(model.summary.components.map((summary) => [summary.path, summary]));
  const own = summaries.get(path);
  if (!body || !own) return undefined;

  const wires = new Map<string, Wire>();
  const exists = (end: string) => end.endsWith(COPIES) || model.ports.has(joinPath(path, end));
  const add = (from: string, to: string, joins = false) => {
    if (from !== to && exists(from) && exists(to)) wires.set(`${from} ${to}`, { from, to, joins });
  };
  const addReads = (expression: string, to: string) => {
    for (const name of namesIn(expression)) add(name, to);
  };
  for (const definition of [...body.inputs, ...body.outputs, ...body.odes]) {
    addReads(textOfDefinition(definition), definition.name);
  }
  for (const child of body.children) {
    addReads(child.replicate, `${child.name}.${COPIES}`);
    for (const name of child.forward) add(name, `${child.name}.${name}`);
    for (const fed of child.with) addReads(textOfDefinition(fed), `${child.name}.${fed.name}`);
  }
  for (const { source, destinations } of body.directedWires) {
    for (const destination of destinations) add(source, destination);
  }
  // A join has no direction. Of a child's several variables, the first is drawn as coming in, so that
  // a flow from one variable to another reads from left to right.
  const joined = new Set(body.variableWires.flatMap((wire) => wire.childPorts));
  const read = new Set([...wires.values()].map((wire) => wire.from));
  const comingIn = new Set(
    body.children.flatMap(({ name }) => {
      const ports = summaries.get(joinPath(path, name))?.ports ?? [];
      const ends = ports.map((port) => `${name}.${port.name}`).filter((end) => joined.has(end));
      return ends.length > 1 ? ends.slice(0, 1).filter((end) => !read.has(end)) : [];
    }),
  );
  for (const { childPorts, result } of body.variableWires) {
    for (const port of childPorts) {
      if (comingIn.has(port)) add(result.value ?? "", port, true);
      else add(port, result.value ?? "", true);
    }
  }

  const starts = new Set([...wires.values()].map((wire) => wire.from));
  const ends = new Set([...wires.values()].map((wire) => wire.to));
  const blocks = body.children.map(({ name }): Block => {
    const childPath = joinPath(path, name);
    const { ports = [], description = "", use = "", copies = 0 } = summaries.get(childPath) ?? {};
    const among = (wired: Set<string>) =>
      [COPIES, ...ports.map((port) => port.name)].filter((port) => wired.has(`${name}.${port}`));
    const [inputs, outputs] = [among(ends), among(starts)];
    return { name, path: childPath, description, use, copies, inputs, outputs };
  });
  // Every component can read a parameter, so one is drawn only where it is read.
  const ports = own.ports.filter(
    (port) => port.kind !== PortKind.PARAMETER || starts.has(port.name),
  );
  return { ports, blocks, wires: [...wires.values()] };
}
