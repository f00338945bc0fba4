import { Draft } from "../draft.ts";
import type { Node } from "../graph/dag.ts";
import { type Mapping, merged, urgentFirst } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import type { Random } from "../random.ts";

/** The copy that a move is about. */
export interface Focus {
  readonly node: Node;
  readonly cluster: number;
}

/** Edits the draft, or returns false if there is nothing to do here. */
type Move = (draft: Draft, focus: Focus, random: Random) => boolean;

const CARRIED_MAX = 40;
/** How readily a moving task takes each relative along. Long transfers call for whole families to move. */
const LOYALTIES = [0, 0, 0.5, 0.8, 1];

/** Moves a task to another cluster, perhaps with copies of the ancestors that it had beside it. */
const relocate: Move = (draft, { node, cluster }, random) => {
  const target = pickTarget(draft, node, random);
  if (target === cluster) return false;
  draft.move(node, cluster, target);
  copyAncestors(draft, node, cluster, target, random);
  draft.prune(node, cluster);
  return true;
};

/** Moves a task and some of what it feeds in its cluster. */
const relocateBranch: Move = (draft, { node, cluster }, random) => {
  const target = pickTarget(draft, node, random);
  if (target === cluster) return false;
  const loyalty = random.chance(0.5) ? 1 : 0.6;
  const branch = [node];
  draft.move(node, cluster, target);
  for (const { outputs } of branch)
    for (const { to } of outputs) {
      if (branch.length >= CARRIED_MAX || !draft.has(to, cluster) || !random.chance(loyalty)) continue;
      draft.move(to, cluster, target);
      branch.push(to);
    }
  if (random.chance(0.5)) for (const each of branch) copyAncestors(draft, each, cluster, target, random);
  for (const each of branch) draft.prune(each, cluster);
  return true;
};

/** Makes a remote input local. Its old copy goes too, if that now feeds nothing beside it. */
const fetchInput: Move = (draft, { node, cluster }, random) => {
  const remote = node.inputs.filter(({ from }) => !draft.has(from, cluster));
  if (remote.length === 0) return false;
  const { from } = random.pick(remote);
  const source = random.pick(draft.homes[from.index]!);
  draft.add(from, cluster);
  copyAncestors(draft, from, source, cluster, random);
  if (random.chance(0.6) && !from.outputs.some(({ to }) => draft.has(to, source)) && draft.remove(from, source))
    draft.prune(from, source);
  return true;
};

const dropCopy: Move = (draft, { node, cluster }) => {
  if (!draft.remove(node, cluster)) return false;
  draft.prune(node, cluster);
  return true;
};

/** Trades places with a task of about the same rank, which keeps full clusters in balance. */
const swap: Move = (draft, { node, cluster }, random) => {
  const other = draft.order[nearbyPlace(draft, node, random)]!;
  const target = random.pick(draft.homes[other.index]!);
  if (target === cluster) return false;
  draft.move(node, cluster, target);
  draft.move(other, target, cluster);
  if (random.chance(0.5)) {
    copyAncestors(draft, node, cluster, target, random);
    copyAncestors(draft, other, target, cluster, random);
  }
  draft.prune(node, cluster);
  draft.prune(other, target);
  return true;
};

/** Two clusters trade all that comes from this task on. */
const swapEndings: Move = (draft, { node, cluster }, random) => {
  const target = pickTarget(draft, node, random);
  if (target === cluster) return false;
  for (const later of draft.order.slice(draft.order.indexOf(node))) {
    const [here, there] = [draft.has(later, cluster), draft.has(later, target)];
    if (here && !there) draft.move(later, cluster, target);
    if (there && !here) draft.move(later, target, cluster);
  }
  return true;
};

const reorder: Move = (draft, { node }, random) => {
  const place = nearbyPlace(draft, node, random);
  if (draft.order[place] === node) return false;
  draft.reorder(node, place);
  return true;
};

const takeReplica: Move = (draft, { cluster }, random) => {
  const donor = random.below(draft.replicas.length);
  if (donor === cluster || draft.replicas[donor]! < 2) return false;
  draft.replicas = draft.replicas.with(donor, draft.replicas[donor]! - 1).with(cluster, draft.replicas[cluster]! + 1);
  return true;
};

const SHARES: [Move, number][] = [
  [relocate, 10],
  [relocateBranch, 4],
  [fetchInput, 8],
  [dropCopy, 4],
  [swap, 4],
  [swapEndings, 1],
  [reorder, 5],
  [takeReplica, 1],
];
const MOVES = SHARES.flatMap(([move, share]) => new Array<Move>(share).fill(move));

/** A mapping a small random change away. Its replicas must be 0 for empty clusters and only for those. */
export function neighbour({ dag, random, meter }: Problem, mapping: Mapping, pickFocus: () => Focus): Mapping {
  meter.steps += 30;
  const draft = new Draft(mapping);
  let focus = pickFocus();
  if (random.chance(0.01)) return merged(mapping, [[focus.cluster, pickCluster(draft, random)]]);
  for (let tries = 0; tries < 20 && !random.pick(MOVES)(draft, focus, random); tries++) focus = pickFocus();
  if (random.chance(0.1)) reorder(draft, focus, random);
  if (random.chance(0.03)) {
    draft.order = urgentFirst(dag, draft.homes);
    meter.steps += 4 * dag.size;
  }
  // Holding a task back served the old timetable, and may only delay the new one.
  if (draft.notBefore.length > 0 && random.chance(0.5))
    draft.notBefore = random.chance(0.5) ? [] : draft.notBefore.with(focus.node.index, 0);
  // Without wishes, the spare replicas go where the load now is.
  if (random.chance(0.5)) draft.replicas = draft.replicas.map(() => 0);
  return draft.done();
}

function copyAncestors(draft: Draft, node: Node, source: number, target: number, random: Random): void {
  const loyalty = random.pick(LOYALTIES);
  if (loyalty === 0) return;
  const family = [node];
  for (const { inputs } of family)
    for (const { from } of inputs) {
      if (family.length >= CARRIED_MAX || draft.has(from, target) || !draft.has(from, source)) continue;
      if (!random.chance(loyalty)) continue;
      draft.add(from, target);
      family.push(from);
    }
}

/** Most often the cluster of a task that this one talks to. */
function pickTarget(draft: Draft, { inputs, outputs }: Node, random: Random): number {
  const choice = random.next();
  if (choice < 0.15) return draft.openCluster();
  if (choice < 0.5 || inputs.length + outputs.length === 0) return pickCluster(draft, random);
  const at = random.below(inputs.length + outputs.length);
  const relative = at < inputs.length ? inputs[at]!.from : outputs[at - inputs.length]!.to;
  return random.pick(draft.homes[relative.index]!);
}

function pickCluster({ replicas, homes }: Draft, random: Random): number {
  const cluster = random.below(replicas.length);
  return replicas[cluster]! > 0 ? cluster : random.pick(random.pick(homes));
}

function nearbyPlace({ order }: Draft, node: Node, random: Random): number {
  const reach = 1 + random.below(Math.max(3, order.length * 0.3));
  const place = order.indexOf(node) + (random.chance(0.5) ? reach : -reach);
  return Math.max(0, Math.min(order.length - 1, place));
}
