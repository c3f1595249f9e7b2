// What the page needs to know of a model that the server has accepted.

import {
  PortKind,
  type CheckModelResponse,
  type ComponentSummary,
  type ModelSource,
  type PortSummary,
} from "malkus/v1/model_pb";

export interface Port extends PortSummary {
  path: string;
}

export function joinPath(parent: string, name: string): string {
  return parent === "" ? name : `${parent}.${name}`;
}

/** "buckets.m" for "buckets.m[3]", and "A" for "A[0,1]". */
export function withoutIndex(path: string): string {
  return path.replace(/\[\d+(, *\d+)?\]$/, "");
}

/** More are of no use in a list. */
const MOST_ELEMENTS = 1000;

/** The port's own path if it is a number, and else those of its first elements. */
export function elementsOf({ path, size, rows }: Port): string[] {
  const index = (i: number) =>
    rows > 0 ? `${Math.floor(i / (size / rows))},${i % (size / rows)}` : i;
  const length = Math.min(size, MOST_ELEMENTS);
  return size === 0 ? [path] : Array.from({ length }, (_, i) => `${path}[${index(i)}]`);
}

export class CheckedModel {
  readonly components = new Map<string, ComponentSummary>();
  readonly ports = new Map<string, Port>();
  /** Variables, each under its outermost path. */
  readonly variables: Port[];
  readonly settable: Port[];
  /** What changes in time, and so is worth a plot. Wired inputs only repeat their sources. */
  readonly recordable: Port[];

  constructor(
    /** Tells a new version of a model from another model. */
    readonly key: string,
    readonly source: ModelSource,
    readonly summary: CheckModelResponse,
  ) {
    for (const component of summary.components) {
      this.components.set(component.path, component);
      for (const port of component.ports) {
        const path = joinPath(component.path, port.name);
        this.ports.set(path, { ...port, path });
      }
    }
    const all = [...this.ports.values()];
    this.variables = all.filter((port) => port.kind === PortKind.VARIABLE && !port.joinedTo);
    this.settable = all.filter((port) => port.settable);
    const outputs = all.filter((port) => port.kind === PortKind.OUTPUT);
    this.recordable = [...this.variables, ...outputs, ...this.settable];
  }

  get description(): string {
    return this.summary.components[0]?.description ?? "";
  }

  get defaults() {
    return this.summary.model?.simulation;
  }

  get declaredRing() {
    return this.summary.model?.picture?.ring;
  }

  /** What a run records unless it is told otherwise. */
  get defaultRecord(): string[] {
    if (this.defaults?.record.length) return this.defaults.record;
    const outputs = this.recordable.filter(
      (port) => port.kind === PortKind.OUTPUT && port.path === port.name,
    );
    return [...this.variables, ...outputs].map((port) => port.path);
  }
}
