// An editable copy of a mapping, which is a candidate plan without its times. search/moves.ts and
// phases/shorten-path.ts use it to change the clusters of tasks. The original is not changed. A node is a task of the
// graph, and each node always stays in at least one cluster.
import type { DagNode } from "./graph/dag.ts";
import { hasCluster, type Mapping } from "./mapping.ts";

export class MappingDraft implements Mapping {
  /** For each node, by its index, the clusters that run it. */
  readonly clustersOf: (readonly number[])[];
  /** The number of replicas that each cluster requests. */
  replicas: readonly number[];
  /** The order in which the nodes are given their times. Every node comes after its inputs. */
  order: readonly DagNode[];
  /** For each node, a time before which it may not start. */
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

  /** Duplicates the task into the cluster, or moves it there if it may not be duplicated. */
  add(node: DagNode, cluster: number): void {
    if (this.has(node, cluster)) return;
    this.clustersOf[node.index] = node.duplicable ? [...this.clustersOf[node.index]!, cluster] : [cluster];
  }

  /** Removes the task from the cluster, unless it is in no other cluster. Returns whether it was removed. */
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

  /** After `node` has left the cluster, removes the duplicates that were there only to supply its inputs. */
  removeUnusedInputs(node: DagNode, cluster: number): void {
    const removed = [node];
    for (const { inputs } of removed)
      for (const { from } of inputs) {
        if (this.clustersOf[from.index]!.length === 1 || from.outputs.some(({ to }) => this.has(to, cluster))) continue;
        if (this.remove(from, cluster)) removed.push(from);
      }
  }

  /**
   * Finds or adds an empty cluster. `replicas` must be 0 for the empty clusters and for no others, as it is in a
   * mapping that has been scheduled.
   */
  getEmptyCluster(): number {
    const empty = this.replicas.indexOf(0);
    if (empty >= 0) return empty;
    this.replicas = [...this.replicas, 0];
    return this.replicas.length - 1;
  }

  /** Moves a task to another position in the order, along with the tasks that must stay before or after it. */
  reorder(node: DagNode, position: number): void {
    const order = this.order.slice();
    const at = order.indexOf(node);
    const direction = position < at ? -1 : 1;
    const moved = [node];
    // The tasks that a moved task may not jump over: its inputs if it moves earlier, and otherwise its consumers.
    const linked = new Set<DagNode>();
    const addLinks = (each: DagNode): void => {
      if (direction < 0) for (const edge of each.inputs) linked.add(edge.from);
      else for (const edge of each.outputs) linked.add(edge.to);
    };
    addLinks(node);
    // The position that the next task which is not moved will shift into.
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
