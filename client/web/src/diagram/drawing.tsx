// One level of a model, as SVG. Each block is a link to its inside.

import { useSignal } from "@preact/signals";
import type { ElkExtendedEdge, ElkNode } from "elkjs/lib/elk-api";
import { PortKind, type PortSummary } from "malkus/v1/model_pb";
import { linkTo } from "../common/settings";
import type { Block, Wire } from "./level";
import { blockNote, portNote, rowMiddle, shorten, TITLE_HEIGHT, type Layout } from "./layout";

/** Below this share of its size the text is hard to read, and the drawing scrolls instead. */
const LEAST_SCALE = 0.72;
const MOST_SCALE = 1.25;

function BlockShape({ block, node }: { block: Block; node: ElkNode }) {
  const { width = 0, height = 0 } = node;
  return (
    <a
      class={block.period ? "block sampled" : "block"}
      href={linkTo({ inside: block.path })}
      aria-label={`Open ${block.name}`}
    >
      <title>{block.description || `Open ${block.name}`}</title>
      {(block.copies > 0 ? [8, 4, 0] : [0]).map((offset) => (
        <rect x={offset} y={-offset} width={width} height={height} rx="8" />
      ))}
      <path class="rule" d={`M0 ${TITLE_HEIGHT}h${width}`} />
      <path class="chevron" d={`M${width - 16} 12l4 4-4 4`} />
      <text x="12" y={TITLE_HEIGHT / 2}>
        <tspan class="name">{shorten(block.name)} </tspan>
        <tspan class="note">{shorten(blockNote(block))}</tspan>
      </text>
      {block.inputs.map((port, row) => (
        <text x="12" y={rowMiddle(row)}>
          {shorten(port)}
        </text>
      ))}
      {block.outputs.map((port, row) => (
        <text x={width - 12} y={rowMiddle(row)} text-anchor="end">
          {shorten(port)}
        </text>
      ))}
    </a>
  );
}

function PortShape({ port, node }: { port: PortSummary; node: ElkNode }) {
  const { width = 0, height = 0 } = node;
  const kind = port.unknown ? "unknown" : PortKind[port.kind].toLowerCase();
  return (
    <g class={`pill ${kind} ${port.sampled ? "sampled" : ""}`}>
      <title>{[`${kind} ${port.name}`, port.description].filter(Boolean).join(": ")}</title>
      <rect width={width} height={height} rx={port.kind === PortKind.VARIABLE ? 13 : 5} />
      <text x="12" y={height / 2}>
        {shorten(port.name)}
        <tspan class="note">{portNote(port)}</tspan>
      </text>
    </g>
  );
}

function WireShape({ edge, joins, isLit }: Wire & { edge: ElkExtendedEdge; isLit: boolean }) {
  const [section] = edge.sections ?? [];
  if (!section) return null;
  const { startPoint, bendPoints = [], endPoint } = section;
  return (
    <g class={`wire ${joins ? "joins" : ""} ${isLit ? "lit" : ""}`}>
      <polyline
        points={[startPoint, ...bendPoints, endPoint].map(({ x, y }) => `${x},${y}`).join(" ")}
      />
      {joins || <path d={`M${endPoint.x} ${endPoint.y}l-7 -3.5v7z`} />}
    </g>
  );
}

export function Drawing({ level, graph }: Layout) {
  const { width = 0, height = 0, children = [], edges = [] } = graph;
  const { blocks, ports, wires } = level;
  const pointedAt = useSignal<string | undefined>(undefined);
  const isPointedAt = (end: string) => end.split(".")[0] === pointedAt.value;
  const placed = (id: string, name: string, shape: (node: ElkNode) => preact.JSX.Element) => {
    const node = children.find((child) => child.id === id);
    return (
      node && (
        <g
          transform={`translate(${node.x ?? 0} ${node.y ?? 0})`}
          onPointerEnter={() => (pointedAt.value = name)}
          onPointerLeave={() => (pointedAt.value = undefined)}
        >
          {shape(node)}
        </g>
      )
    );
  };
  return (
    <svg
      viewBox={`0 0 ${width} ${height}`}
      style={{
        minWidth: `${LEAST_SCALE * width}px`,
        maxWidth: `${MOST_SCALE * width}px`,
        "--least-height": `${LEAST_SCALE * height}px`,
      }}
    >
      {wires.map((wire, i) => {
        const [edge, isLit] = [edges[i], [wire.from, wire.to].some(isPointedAt)];
        return edge && <WireShape {...{ ...wire, edge, isLit }} />;
      })}
      {blocks.map((block) =>
        placed(`block ${block.name}`, block.name, (node) => (
          <BlockShape block={block} node={node} />
        )),
      )}
      {ports.map((port) =>
        placed(`port ${port.name}`, port.name, (node) => <PortShape port={port} node={node} />),
      )}
    </svg>
  );
}
