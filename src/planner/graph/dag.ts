import type { Graph } from "../types.ts";
import { checkGraph } from "./check.ts";

/** A task, linked to its neighbours. */
export interface Node {
  readonly index: number;
  readonly id: string;
  readonly time: number;
  /** Time and wait together. */
  readonly span: number;
  readonly ordered: boolean;
  readonly duplicable: boolean;
  readonly inputs: Arc[];
  readonly outputs: Arc[];
}

/** An edge, linked to its ends. */
export interface Arc {
  readonly from: Node;
  readonly to: Node;
  readonly time: number;
  readonly send: number;
  readonly receive: number;
  /** All the arcs that carry this value, quickest first. One array is shared among them. */
  readonly twins: Arc[] | undefined;
}

export interface Dag {
  /** Every node comes after its inputs. */
  readonly nodes: readonly Node[];
  readonly arcs: readonly Arc[];
  readonly work: number;
  readonly criticalPath: number;
  /** Times closer than this are the same time. Far above rounding error, far below what the verifier allows. */
  readonly epsilon: number;
  /** Nodes and arcs together: the steps that one pass over the graph costs. */
  readonly size: number;
}

export function compile(graph: Graph): Dag {
  const nodes = checkGraph(graph).map((task, index): Node => {
    const { id, time, wait = 0, ordered = false, duplicable = true } = task;
    return { index, id, time, span: time + wait, ordered, duplicable: duplicable && !ordered, inputs: [], outputs: [] };
  });
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const values = new Map<string, Arc[]>();
  const arcs = graph.edges.map(({ from, to, time, send = 0, receive = 0, value }) => {
    const key = value === undefined ? undefined : JSON.stringify([from, value]);
    const twins = key === undefined ? undefined : (values.get(key) ?? values.set(key, []).get(key));
    const arc: Arc = { from: byId.get(from)!, to: byId.get(to)!, time, send, receive, twins };
    twins?.push(arc);
    arc.from.outputs.push(arc);
    arc.to.inputs.push(arc);
    return arc;
  });
  for (const twins of values.values()) twins.sort((a, b) => a.time - b.time);
  const work = sum(nodes, (node) => node.time);
  const criticalPath = greatest(levels(nodes, () => 0));
  const epsilon = 1e-11 * work + 1e-14 * criticalPath;
  return { nodes, arcs, work, criticalPath, epsilon, size: nodes.length + arcs.length };
}

/** For each node, the longest path from its start to the end of the graph, with arcs at the given cost. */
export function levels(nodes: readonly Node[], cost: (arc: Arc) => number): number[] {
  const level = nodes.map(() => 0);
  for (const node of nodes.toReversed()) {
    let rest = 0;
    for (const arc of node.outputs) rest = Math.max(rest, cost(arc) + level[arc.to.index]!);
    level[node.index] = node.span + rest;
  }
  return level;
}

/** The nodes with the longest path ahead first, which also puts each after its inputs. */
export function byUrgency(dag: Dag, cost: (arc: Arc) => number): Node[] {
  const level = levels(dag.nodes, cost);
  return dag.nodes.toSorted((a, b) => level[b.index]! - level[a.index]! || a.index - b.index);
}

export function sum<T>(items: readonly T[], of: (item: T) => number): number {
  let total = 0;
  for (const item of items) total += of(item);
  return total;
}

/** Unlike `Math.max(...values)`, takes any number of them. */
export function greatest(values: readonly number[]): number {
  return values.reduce((most, value) => Math.max(most, value), 0);
}
