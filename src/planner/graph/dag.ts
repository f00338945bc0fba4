// The directed acyclic graph (DAG) that the search works on. It is a user's graph with the tasks numbered in
// topological order and linked directly to their edges. `plan` and `evaluate` build it. In the planner, a node is
// always a vertex of this graph, and never a process.
import type { Graph } from "../types.ts";
import { checkGraph } from "./check.ts";

export interface DagNode {
  readonly index: number;
  readonly id: string;
  readonly time: number;
  /** The time until the result is ready. The processor is busy only for `time`, and then the task may wait. */
  readonly duration: number;
  /** Whether the task takes items one at a time and in order. */
  readonly ordered: boolean;
  readonly duplicable: boolean;
  readonly inputs: DagEdge[];
  readonly outputs: DagEdge[];
}

/**
 * `time` is the length of a transfer between two processors. The sender encodes the value during the first `send` of
 * that time, and the receiver decodes it during the last `receive`.
 */
export interface DagEdge {
  readonly from: DagNode;
  readonly to: DagNode;
  readonly time: number;
  readonly send: number;
  readonly receive: number;
  /** All the edges that carry the same value, quickest first. They share this one array. */
  readonly sameValue: DagEdge[] | undefined;
}

export interface Dag {
  /** The user's graph, against which each plan is verified. */
  readonly graph: Graph;
  /** Every node comes after its inputs. */
  readonly nodes: readonly DagNode[];
  readonly edges: readonly DagEdge[];
  /** The sum of all tasks' times. */
  readonly work: number;
  /** The duration of the longest chain of tasks, without transfers. */
  readonly criticalPath: number;
  /**
   * Times that are closer than this count as equal. It is far above rounding errors and far below the verifier's
   * tolerance.
   */
  readonly epsilon: number;
  /** The number of nodes and edges, which is the search effort that is counted for visiting the whole graph once. */
  readonly size: number;
}

export function buildDag(graph: Graph): Dag {
  const nodes = checkGraph(graph).map((task, index): DagNode => {
    const { id, time, wait = 0, ordered = false } = task;
    const duplicable = !ordered && (task.duplicable ?? true);
    return { index, id, time, duration: time + wait, ordered, duplicable, inputs: [], outputs: [] };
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
  return { graph, nodes, edges, work, criticalPath, epsilon, size: nodes.length + edges.length };
}

/**
 * For each node, the longest path from its start to the end of the graph (its bottom level), with edges at the given
 * cost.
 */
export function bottomLevels(nodes: readonly DagNode[], cost: (edge: DagEdge) => number): number[] {
  const level = nodes.map(() => 0);
  for (const node of nodes.toReversed()) {
    let rest = 0;
    for (const edge of node.outputs) rest = Math.max(rest, cost(edge) + level[edge.to.index]!);
    level[node.index] = node.duration + rest;
  }
  return level;
}

/** Sorts the nodes by falling bottom level, which also puts each node after its inputs. */
export function byLongestPath(dag: Dag, cost: (edge: DagEdge) => number): DagNode[] {
  const level = bottomLevels(dag.nodes, cost);
  return dag.nodes.toSorted((a, b) => level[b.index]! - level[a.index]! || a.index - b.index);
}

export function sum<T>(items: readonly T[], valueOf: (item: T) => number): number {
  let total = 0;
  for (const item of items) total += valueOf(item);
  return total;
}

/** Unlike `Math.max(...values)`, this cannot overflow the stack. It returns at least 0. */
export function maxOf(values: readonly number[]): number {
  return values.reduce((max, value) => Math.max(max, value), 0);
}
