// Places a level's blocks and routes its wires, with the Eclipse Layout Kernel in a worker.

import { Code, ConnectError } from "@connectrpc/connect";
import Elk, { type ElkNode, type ElkPort } from "elkjs/lib/elk-api";
import { PortKind, type PortSummary } from "malkus/v1/model_pb";
import { formatNumber } from "../common/numbers";
import type { Block, Level, Wire } from "./level";

/** Of the monospaced font, at the diagram's size. */
const CHARACTER_WIDTH = 7.2;
const LONGEST_LABEL = 26;
export const TITLE_HEIGHT = 32;
const ROW_HEIGHT = 22;
const PILL_HEIGHT = 26;

const OPTIONS = {
  "elk.algorithm": "layered",
  "elk.direction": "RIGHT",
  "elk.edgeRouting": "ORTHOGONAL",
  "elk.padding": "[top=12,left=12,bottom=12,right=12]",
  "elk.spacing.nodeNode": "16",
  "elk.spacing.edgeNode": "16",
  "elk.layered.spacing.nodeNodeBetweenLayers": "30",
  "elk.layered.spacing.edgeNodeBetweenLayers": "16",
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
  "elk.layered.cycleBreaking.strategy": "GREEDY_MODEL_ORDER",
  "elk.layered.thoroughness": "20",
};

export function shorten(text: string): string {
  return text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text;
}

function widthOf(...texts: string[]): number {
  return CHARACTER_WIDTH * Math.max(0, ...texts.map((text) => shorten(text).length));
}

/** What stands after a port's name: a constant's value, or an array's or a matrix's size. */
export function portNote({ kind, number, size, rows }: PortSummary): string {
  if (rows > 0) return `[${rows}×${size / rows}]`;
  if (size > 0) return `[${size}]`;
  return number === undefined || kind === PortKind.VARIABLE ? "" : ` ${formatNumber(number)}`;
}

/** What stands after a block's name. */
export function blockNote({ use, copies, period }: Block): string {
  return [period && `every ${period}`, use, copies > 0 && `×${copies}`].filter(Boolean).join(" ");
}

export function rowMiddle(row: number): number {
  return TITLE_HEIGHT + 4 + (row + 0.5) * ROW_HEIGHT;
}

function end(side: "to" | "from", name: string, x: number, y: number): ElkPort {
  const layoutOptions = { "elk.port.side": side === "to" ? "WEST" : "EAST" };
  return { id: `${side} ${name}`, x, y, width: 0, height: 0, layoutOptions };
}

/** Each value that an own port reads has an arrow of its own, so that their wires do not merge. */
function arrival({ from, to, joins }: Wire): string {
  return joins || to.includes(".") ? to : `${to} ${from}`;
}

function portNode(port: PortSummary, wires: Wire[]): ElkNode {
  const arrivals = [...new Set(wires.filter((wire) => wire.to === port.name).map(arrival))];
  const width = widthOf(port.name) + widthOf(portNote(port)) + 24;
  const height = Math.max(PILL_HEIGHT, 9 * (arrivals.length + 1));
  const ports = [...arrivals.map((name) => end("to", name, 0, 0)), end("from", port.name, 0, 0)];
  const layoutOptions = { "elk.portConstraints": "FIXED_SIDE", "elk.spacing.portPort": "0" };
  return { id: `port ${port.name}`, width, height, ports, layoutOptions };
}

function blockNode(block: Block, portConstraints: string): ElkNode {
  const { name, inputs, outputs } = block;
  const width = Math.max(
    widthOf(name) + widthOf(blockNote(block)) + 54,
    widthOf(...inputs) + widthOf(...outputs) + 44,
  );
  const height = rowMiddle(Math.max(inputs.length, outputs.length) - 0.5) + 4;
  const ports = [
    ...inputs.map((port, row) => end("to", `${name}.${port}`, 0, rowMiddle(row))),
    ...outputs.map((port, row) => end("from", `${name}.${port}`, width, rowMiddle(row))),
  ];
  const layoutOptions = { "elk.portConstraints": portConstraints };
  return { id: `block ${name}`, width, height, ports, layoutOptions };
}

function graphOf({ blocks, ports, wires }: Level, portConstraints: string): ElkNode {
  return {
    id: "level",
    layoutOptions: OPTIONS,
    children: [
      ...blocks.map((block) => blockNode(block, portConstraints)),
      ...ports.map((port) => portNode(port, wires)),
    ],
    edges: wires.map((wire, i) => ({
      id: `wire ${i}`,
      sources: [`from ${wire.from}`],
      targets: [`to ${arrival(wire)}`],
    })),
  };
}

/** The level with each block's ports in their order in a draft, where the fewest wires cross. */
function untangled(level: Level, draft: ElkNode): Level {
  const placed = (draft.children ?? []).flatMap((node) => node.ports ?? []);
  const heights = new Map(placed.map(({ id, y = 0 }) => [id, y]));
  const sorted = (prefix: string, ports: string[]) =>
    [...ports].sort((a, b) => (heights.get(prefix + a) ?? 0) - (heights.get(prefix + b) ?? 0));
  const blocks = level.blocks.map((block) => ({
    ...block,
    inputs: sorted(`to ${block.name}.`, block.inputs),
    outputs: sorted(`from ${block.name}.`, block.outputs),
  }));
  return { ...level, blocks };
}

export interface Layout {
  level: Level;
  /** Its nodes are "block NAME" and "port NAME", and its edges are the wires, in their order. */
  graph: ElkNode;
}

export async function layOut(given: Level, signal: AbortSignal): Promise<Layout> {
  signal.throwIfAborted();
  const worker = new Worker("layout_worker.js");
  const failed = new Promise<never>((_resolve, reject) => {
    worker.onerror = signal.onabort = () => {
      reject(new ConnectError("the layout could not be loaded", Code.Unavailable));
    };
  });
  const elk = new Elk({ workerFactory: () => worker, algorithms: ["layered"] });
  const place = (graph: ElkNode) => Promise.race([elk.layout(graph), failed]);
  try {
    const level = untangled(given, await place(graphOf(given, "FIXED_SIDE")));
    return { level, graph: await place(graphOf(level, "FIXED_POS")) };
  } finally {
    worker.terminate();
  }
}
