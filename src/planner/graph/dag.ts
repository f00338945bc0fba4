import type { Graph } from "../types.ts";
import { checkGraph } from "./check.ts";

/** A task, linked to its neighbours. */
export interface DagNode {
  readonly index: number;
  readonly id: string;
  readonly time: number;
  /** Time and wait together. */
  readonly duration: number;
  readonly ordered: boolean;
  readonly duplicable: boolean;
  readonly inputs: DagEdge[];
  readonly outputs: DagEdge[];
}

/** An edge, linked to its ends. */
export interface DagEdge {
  readonly from: DagNode;
  readonly to: DagNode;
  readonly time: number;
  readonly send: number;
  readonly receive: number;
  /** All the arcs that carry this value, quickest first. One array is shared among them. */
  readonly sameValue: DagEdge[] | undefined;
}

export interface Dag {
  /** Every node comes after its inputs. */
  readonly nodes: readonly DagNode[];
  readonly edges: readonly DagEdge[];
  readonly work: number;
  readonly criticalPath: number;
  /** Times closer than this are the same time. Far above rounding error, far below what the verifier allows. */
  readonly epsilon: number;
  /** Nodes and arcs together: the steps that one pass over the graph costs. */
  readonly size: number;
}

export function buildDag(graph: Graph): Dag {
  const nodes = checkGraph(graph).map((task, index): DagNode => {
    const { id, time, wait = 0, ordered = false, duplicable = true } = task;
    return {
      index,
      id,
      time,
      duration: time + wait,
      ordered,
      duplicable: duplicable && !ordered,
      inputs: [],
      outputs: [],
    };
  });
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const byValue = new Map<string, DagEdge[]>();
  const edges = graph.edges.map(({ from, to, time, send = 0, receive = 0, value }) => {
    const key = value === undefined ? undefined : JSON.stringify([from, value]);
    const sameValue = key === undefined ? undefined : (byValue.get(key) ?? byValue.set(key, []).get(key));
    const edge: DagEdge = { from: byId.get(from)!, to: byId.get(to)!, time, send, receive, sameValue };
    sameValue?.push(edge);
    edge.from.outputs.push(edge);
    edge.to.inputs.push(edge);
    return edge;
  });
  for (const sameValue of byValue.values()) sameValue.sort((a, b) => a.time - b.time);
  const work = sum(nodes, (node) => node.time);
  const criticalPath = maxOf(bottomLevels(nodes, () => 0));
  const epsilon = 1e-11 * work + 1e-14 * criticalPath;
  return { nodes, edges, work, criticalPath, epsilon, size: nodes.length + edges.length };
}

/** For each node, the longest path from its start to the end of the graph, with arcs at the given cost. */
export function bottomLevels(nodes: readonly DagNode[], cost: (edge: DagEdge) => number): number[] {
  const level = nodes.map(() => 0);
  for (const node of nodes.toReversed()) {
    let rest = 0;
    for (const edge of node.outputs) rest = Math.max(rest, cost(edge) + level[edge.to.index]!);
    level[node.index] = node.duration + rest;
  }
  return level;
}

/** The nodes with the longest path ahead first, which also puts each after its inputs. */
export function byLongestPath(dag: Dag, cost: (edge: DagEdge) => number): DagNode[] {
  const level = bottomLevels(dag.nodes, cost);
  return dag.nodes.toSorted((a, b) => level[b.index]! - level[a.index]! || a.index - b.index);
}

export function sum<T>(items: readonly T[], valueOf: (item: T) => number): number {
  let total = 0;
  for (const item of items) total += valueOf(item);
  return total;
}

/** Unlike `Math.max(...values)`, takes any number of them. */
export function maxOf(values: readonly number[]): number {
  return values.reduce((max, value) => Math.max(max, value), 0);
}
