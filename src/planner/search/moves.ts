// The random moves of the local search, each of which makes a small change to a mapping. anneal.ts and feasible.ts call
// `randomNeighbour`. A mapping says which tasks (nodes) are in which clusters, and in what order they are given their
// times. A draft is a mapping that can be edited.
import { MappingDraft } from "../mapping-draft.ts";
import type { DagNode } from "../graph/dag.ts";
import { type Mapping, mergeClusters, priorityOrder } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import type { Random } from "../random.ts";

/**
 * The task that a move changes, and the cluster that it is in. A duplicated task has a copy in each of its clusters.
 */
export interface MoveFocus {
  readonly node: DagNode;
  readonly cluster: number;
}

/**
 * Edits the draft, or returns false if the move does not apply to this task. After a task has left a cluster,
 * `removeUnusedInputs` removes the duplicates that were there only to supply it.
 */
type SearchMove = (draft: MappingDraft, focus: MoveFocus, random: Random) => boolean;

/** The most tasks that one move takes along. Larger moves cost more and are rarely accepted. */
const MOVED_MAX = 40;
/**
 * The chance that each ancestor follows a moving task is drawn from this list. High chances help where transfers are
 * long, because whole groups of tasks must then move together.
 */
const FOLLOW_CHANCES = [0, 0, 0.5, 0.8, 1];

/** Moves a task to another cluster, perhaps with copies of its ancestors from the old cluster. */
const relocate: SearchMove = (draft, { node, cluster }, random) => {
  const target = pickTarget(draft, node, random);
  if (target === cluster) return false;
  draft.move(node, cluster, target);
  copyAncestors(draft, node, cluster, target, random);
  draft.removeUnusedInputs(node, cluster);
  return true;
};

/** Moves a task and some of its descendants in the same cluster. */
const relocateBranch: SearchMove = (draft, { node, cluster }, random) => {
  const target = pickTarget(draft, node, random);
  if (target === cluster) return false;
  const followChance = random.chance(0.5) ? 1 : 0.6;
  const branch = [node];
  draft.move(node, cluster, target);
  for (const { outputs } of branch)
    for (const { to } of outputs) {
      if (branch.length >= MOVED_MAX || !draft.has(to, cluster) || !random.chance(followChance)) continue;
      draft.move(to, cluster, target);
      branch.push(to);
    }
  if (random.chance(0.5)) for (const each of branch) copyAncestors(draft, each, cluster, target, random);
  for (const each of branch) draft.removeUnusedInputs(each, cluster);
  return true;
};

/**
 * Duplicates the producer of an input that comes from another cluster. The producer's old copy may be removed if no
 * task in that cluster uses it.
 */
const makeInputLocal: SearchMove = (draft, { node, cluster }, random) => {
  const remote = node.inputs.filter(({ from }) => !draft.has(from, cluster));
  if (remote.length === 0) return false;
  const { from } = random.pick(remote);
  const source = random.pick(draft.clustersOf[from.index]!);
  draft.add(from, cluster);
  copyAncestors(draft, from, source, cluster, random);
  if (random.chance(0.6) && !from.outputs.some(({ to }) => draft.has(to, source)) && draft.remove(from, source))
    draft.removeUnusedInputs(from, source);
  return true;
};

const dropCopy: SearchMove = (draft, { node, cluster }) => {
  if (!draft.remove(node, cluster)) return false;
  draft.removeUnusedInputs(node, cluster);
  return true;
};

/** Swaps clusters with a task that is near in the order, which keeps full clusters in balance. */
const swap: SearchMove = (draft, { node, cluster }, random) => {
  const other = draft.order[nearbyPosition(draft, node, random)]!;
  const target = random.pick(draft.clustersOf[other.index]!);
  if (target === cluster) return false;
  draft.move(node, cluster, target);
  draft.move(other, target, cluster);
  if (random.chance(0.5)) {
    copyAncestors(draft, node, cluster, target, random);
    copyAncestors(draft, other, target, cluster, random);
  }
  draft.removeUnusedInputs(node, cluster);
  draft.removeUnusedInputs(other, target);
  return true;
};

/** Two clusters swap all their tasks from this task on in the order. */
const swapSuffixes: SearchMove = (draft, { node, cluster }, random) => {
  const target = pickTarget(draft, node, random);
  if (target === cluster) return false;
  for (const later of draft.order.slice(draft.order.indexOf(node))) {
    const [here, there] = [draft.has(later, cluster), draft.has(later, target)];
    if (here && !there) draft.move(later, cluster, target);
    if (there && !here) draft.move(later, target, cluster);
  }
  return true;
};

const reorder: SearchMove = (draft, { node }, random) => {
  const position = nearbyPosition(draft, node, random);
  if (draft.order[position] === node) return false;
  draft.reorder(node, position);
  return true;
};

/** Moves one replica from a random cluster to the task's cluster. */
const takeReplica: SearchMove = (draft, { cluster }, random) => {
  const donor = random.below(draft.replicas.length);
  if (donor === cluster || draft.replicas[donor]! < 2) return false;
  draft.replicas = draft.replicas.with(donor, draft.replicas[donor]! - 1).with(cluster, draft.replicas[cluster]! + 1);
  return true;
};

/** How often each move is picked, relative to the others. */
const MOVE_WEIGHTS: [SearchMove, number][] = [
  [relocate, 10],
  [relocateBranch, 4],
  [makeInputLocal, 8],
  [dropCopy, 4],
  [swap, 4],
  [swapSuffixes, 1],
  [reorder, 5],
  [takeReplica, 1],
];
const MOVES = MOVE_WEIGHTS.flatMap(([move, weight]) => new Array<SearchMove>(weight).fill(move));

/**
 * Returns a mapping that differs by a small random change. In `mapping`, exactly the empty clusters must have 0
 * replicas.
 */
export function randomNeighbour(problem: Problem, mapping: Mapping, pickFocus: () => MoveFocus): Mapping {
  const { dag, random, counter } = problem;
  // The search measures its effort with this counter. One unit is about the work of looking at one task or edge.
  counter.spent += 30;
  const draft = new MappingDraft(mapping);
  let focus = pickFocus();
  if (random.chance(0.01)) return mergeClusters(mapping, [[focus.cluster, pickCluster(draft, random)]]);
  for (let tries = 0; tries < 20 && !random.pick(MOVES)(draft, focus, random); tries++) focus = pickFocus();
  if (random.chance(0.1)) reorder(draft, focus, random);
  // Now and then, sort all tasks again by their longest path to the end of the graph.
  if (random.chance(0.03)) {
    draft.order = priorityOrder(dag, draft.clustersOf);
    counter.spent += 4 * dag.size;
  }
  // `notBefore` has the earliest allowed start of each task. A delay that helped the old timetable may only slow down
  // the new timetable.
  if (draft.notBefore.length > 0 && random.chance(0.5))
    draft.notBefore = random.chance(0.5) ? [] : draft.notBefore.with(focus.node.index, 0);
  // If no cluster requests replicas, the spare ones go to the clusters that are now busiest.
  if (random.chance(0.5)) draft.replicas = draft.replicas.map(() => 0);
  return draft.toMapping();
}

function copyAncestors(draft: MappingDraft, node: DagNode, source: number, target: number, random: Random): void {
  const followChance = random.pick(FOLLOW_CHANCES);
  if (followChance === 0) return;
  const copied = [node];
  for (const { inputs } of copied)
    for (const { from } of inputs) {
      if (copied.length >= MOVED_MAX || draft.has(from, target) || !draft.has(from, source)) continue;
      if (!random.chance(followChance)) continue;
      draft.add(from, target);
      copied.push(from);
    }
}

/** Picks an empty cluster (15%), a random cluster (35%), or the cluster of an adjacent task (50%). */
function pickTarget(draft: MappingDraft, { inputs, outputs }: DagNode, random: Random): number {
  const choice = random.next();
  if (choice < 0.15) return draft.getEmptyCluster();
  if (choice < 0.5 || inputs.length + outputs.length === 0) return pickCluster(draft, random);
  const at = random.below(inputs.length + outputs.length);
  const adjacent = at < inputs.length ? inputs[at]!.from : outputs[at - inputs.length]!.to;
  return random.pick(draft.clustersOf[adjacent.index]!);
}

/** Picks a random cluster that is not empty. */
function pickCluster({ replicas, clustersOf }: MappingDraft, random: Random): number {
  const cluster = random.below(replicas.length);
  return replicas[cluster]! > 0 ? cluster : random.pick(random.pick(clustersOf));
}

function nearbyPosition({ order }: MappingDraft, node: DagNode, random: Random): number {
  const distance = 1 + random.below(Math.max(3, order.length * 0.3));
  const position = order.indexOf(node) + (random.chance(0.5) ? distance : -distance);
  return Math.max(0, Math.min(order.length - 1, position));
}
