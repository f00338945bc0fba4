import type { Encoded } from "../values/codec.ts";
import { InputError } from "../values/errors.ts";
import type { Schema } from "../values/schema.ts";
import type { WorkflowGraph, StepLimit } from "./graph.ts";

export const definitionKey = Symbol.for("flyball.workflow");
declare const types: unique symbol;

/** A workflow that takes an `I` and yields an `O`. */
export interface Workflow<I = unknown, O = unknown> {
  readonly name: string;
  readonly [types]?: (input: I) => O;
}

type Fn = (...args: unknown[]) => unknown;

/** The user's functions for one step. */
export interface StepCode {
  fn?: Fn;
  when?: Fn;
  fallback?: Fn;
  undo?: Fn;
  limitKey?: Fn;
  limitCost?: Fn;
  schema?: Schema;
  /** A scan's first state. */
  initial?: Encoded;
}

/** All that lies behind a `Workflow`: the graph, and beside it the code, by step index. */
export interface WorkflowDefinition {
  graph: WorkflowGraph;
  hash: string;
  code: StepCode[];
  children: WorkflowDefinition[];
  /** Levels of child runs beneath it. */
  depth: number;
}

export function definitionOf(value: unknown): WorkflowDefinition | undefined {
  return (value as { [definitionKey]?: WorkflowDefinition } | null | undefined)?.[definitionKey];
}

/** The definitions and all that they call, each once. Refuses those that cannot live side by side. */
export function withDescendants(roots: readonly WorkflowDefinition[]): WorkflowDefinition[] {
  const found = new Map<string, WorkflowDefinition>();
  const visit = (definition: WorkflowDefinition): void => {
    const { name, version } = definition.graph;
    const known = found.get(`${name}~${version}`);
    if (known === definition) return;
    // Also if their graphs are alike: stored work finds its code by name, and their functions may differ.
    if (known)
      throw new InputError(
        `two workflows are named "${name}"; define it once, or give each a name or version of its own`,
      );
    found.set(`${name}~${version}`, definition);
    definition.children.forEach(visit);
  };
  roots.forEach(visit);
  checkLimitsAgree([...found.values()].map(({ graph }) => graph));
  return [...found.values()];
}

function checkLimitsAgree(graphs: WorkflowGraph[]): void {
  const first = new Map<string, { limit: StepLimit; where: string }>();
  for (const graph of graphs) {
    for (const { limit, name } of graph.steps) {
      if (!limit) continue;
      const where = `task "${name}" of "${graph.name}"`;
      const other = first.get(limit.name) ?? { limit, where };
      if (other.limit.concurrency !== limit.concurrency || other.limit.perSecond !== limit.perSecond) {
        throw new InputError(
          `the limit "${limit.name}" has one concurrency or rate in ${other.where} and another in ${where}`,
        );
      }
      first.set(limit.name, other);
    }
  }
}
