// What the page needs to know of a model that the server has accepted.

import {
  PortKind,
  type CheckModelResponse,
  type Component,
  type Model,
  type ModelSource,
  type PortSummary,
} from "malkus/v1/model_pb";

export interface Port extends PortSummary {
  path: string;
}

export function joinPath(parent: string, name: string): string {
  return parent === "" ? name : `${parent}.${name}`;
}

/** "buckets.m" for "buckets.m[3]". */
export function withoutIndex(path: string): string {
  return path.replace(/\[\d+\]$/, "");
}

/** The names and paths that an expression reads. */
export function namesIn(expression: string): string[] {
  return (
    expression.match(/(?<![\p{L}\p{N}_.])[\p{L}_][\p{L}\p{N}_.]*(?![\p{L}\p{N}_.]|\s*\()/gu) ?? []
  );
}

export class CheckedModel {
  readonly ports = new Map<string, Port>();
  /** Variables, each under its outermost path. */
  readonly variables: Port[];
  readonly settable: Port[];
  /** What changes in time, and so is worth a plot. Wired inputs only repeat their sources. */
  readonly recordable: Port[];
  readonly #counts = new Set<string>();

  constructor(
    /** Tells a new version of a model from another model. */
    readonly key: string,
    readonly source: ModelSource,
    readonly summary: CheckModelResponse,
  ) {
    for (const component of summary.components) {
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
    for (const { path, copies } of summary.components) if (copies > 0) this.#findCounts(path);
  }

  get description(): string {
    return this.summary.components[0]?.description ?? "";
  }

  get defaults() {
    return this.summary.model?.simulation;
  }

  /** What a run records unless it is told otherwise. */
  get defaultRecord(): string[] {
    if (this.defaults?.record.length) return this.defaults.record;
    const outputs = this.recordable.filter(
      (port) => port.kind === PortKind.OUTPUT && port.path === port.name,
    );
    return [...this.variables, ...outputs].map((port) => port.path);
  }

  /** Whether a number of copies is computed from it, so that it takes whole numbers only. */
  isCount(path: string): boolean {
    return this.#counts.has(path);
  }

  /** The component as it is written: as its parent names it, and with `use` followed. */
  written(path: string): { child: Component; body: Component } | undefined {
    let model: Model | undefined = this.summary.model;
    let [child, body] = [model?.root, model?.root];
    for (const name of path === "" ? [] : path.split(".")) {
      body = child = body?.children.find((candidate) => candidate.name === name);
      const use = child?.use;
      if (!use) continue;
      const imported = model?.imports.find((candidate) => candidate.name === use)?.model;
      body = imported?.root ?? model?.submodels.find((candidate) => candidate.name === use);
      model = imported ?? model;
    }
    return child && body && { child, body };
  }

  #findCounts(path: string): void {
    const parent = path.split(".").slice(0, -1).join(".");
    const names = namesIn(this.written(path)?.child.replicate ?? "");
    const paths = new Set(
      names.map((name) => (this.ports.has(joinPath(parent, name)) ? joinPath(parent, name) : name)),
    );
    for (const count of paths) {
      const port = this.ports.get(count);
      if (Number.isInteger(port?.number)) this.#counts.add(count);
      for (const source of namesIn(port?.value ?? "")) paths.add(source);
    }
  }
}
