import type { DagNode } from "./graph/dag.ts";
import { hasCluster, type Mapping } from "./mapping.ts";

/** A mapping being edited. The original is left alone, and every task always keeps a home. */
export class MappingDraft implements Mapping {
  readonly clustersOf: (readonly number[])[];
  replicas: readonly number[];
  order: readonly DagNode[];
  notBefore: readonly number[];

  constructor({ clustersOf, replicas, order, notBefore }: Mapping) {
    this.clustersOf = clustersOf.slice();
    this.replicas = replicas;
    this.order = order;
    this.notBefore = notBefore;
  }

  toMapping(): Mapping {
    return { clustersOf: this.clustersOf, replicas: this.replicas, order: this.order, notBefore: this.notBefore };
  }

  has(node: DagNode, cluster: number): boolean {
    return hasCluster(this.clustersOf[node.index]!, cluster);
  }

  /** Gives the cluster a copy, or the task itself if there may be only one. */
  add(node: DagNode, cluster: number): void {
    if (this.has(node, cluster)) return;
    this.clustersOf[node.index] = node.duplicable ? [...this.clustersOf[node.index]!, cluster] : [cluster];
  }

  /** Takes a copy away, unless it is the only one. */
  remove(node: DagNode, cluster: number): boolean {
    const clusters = this.clustersOf[node.index]!;
    if (clusters.length === 1 || !hasCluster(clusters, cluster)) return false;
    this.clustersOf[node.index] = clusters.filter((other) => other !== cluster);
    return true;
  }

  move(node: DagNode, from: number, to: number): void {
    if (from === to) return;
    this.add(node, to);
    this.remove(node, from);
  }

  /** Takes away the spare copies in a cluster that were there only to feed `node`, which has left. */
  removeUnusedInputs(node: DagNode, cluster: number): void {
    const removed = [node];
    for (const { inputs } of removed)
      for (const { from } of inputs) {
        if (this.clustersOf[from.index]!.length === 1 || from.outputs.some(({ to }) => this.has(to, cluster))) continue;
        if (this.remove(from, cluster)) removed.push(from);
      }
  }

  /** An empty cluster. The replicas must be those of a schedule, where only empty clusters have none. */
  getEmptyCluster(): number {
    const empty = this.replicas.indexOf(0);
    if (empty >= 0) return empty;
    this.replicas = [...this.replicas, 0];
    return this.replicas.length - 1;
  }

  /** Moves a task to another place in the order. Whatever must stay before or after it comes along. */
  reorder(node: DagNode, position: number): void {
    const order = this.order.slice();
    const at = order.indexOf(node);
    const direction = position < at ? -1 : 1;
    const moved = [node];
    const linked = new Set<DagNode>();
    const addLinks = (each: DagNode): void => {
      if (direction < 0) for (const edge of each.inputs) linked.add(edge.from);
      else for (const edge of each.outputs) linked.add(edge.to);
    };
    addLinks(node);
    let freeAt = at;
    for (let i = at + direction; i !== position + direction; i += direction) {
      const other = order[i]!;
      if (linked.has(other)) {
        moved.push(other);
        addLinks(other);
      } else {
        order[freeAt] = other;
        freeAt += direction;
      }
    }
    for (const [i, each] of moved.entries()) order[freeAt + i * direction] = each;
    this.order = order;
  }
}
