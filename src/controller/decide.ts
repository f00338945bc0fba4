// Decides the roles of a pool's nodes: which of them navigate which shards (fixed sets of runs), and how many slots
// each gives to the tasks of runs (`dispatchers`) and to streams (`processors`). It is pure. `Controller` and the
// simulator call it after each heartbeat. Three strategies, which users may replace, take part: `information` measures
// the load, `optimization` chooses a target (the pool's total for each role), and `selection` chooses the nodes that
// change. A node's `report` is the status that it sends with each heartbeat.
import type { NodeAssignment, PoolBacklog, DecisionRecord, DesiredState, Member } from "../store/cluster.ts";
import { messageOf } from "../values/errors.ts";
import { badValue } from "../values/units.ts";
import { assignRoles } from "./assign.ts";
import { defaultStrategies } from "./builtin.ts";
import { describeChanges, unassigned } from "./describe.ts";
import { usableSlots } from "./liveness.ts";
import { assignShards } from "./routing.ts";
import { slotsForStreams, reserveForRuns, type SlotReservation } from "./stream-slots.ts";
import type { Load, NodeState, Split, Strategies, Target } from "./strategies.ts";

export interface PoolSnapshot {
  now: number;
  shards: number;
  /** The pool's nodes, oldest first. */
  members: readonly Member[];
  /** The roles that the controller assigned last. */
  desired: DesiredState;
  /** The counts of the waiting events and tasks. */
  backlog: PoolBacklog;
}

/** The last result of the optimization strategy, and the inputs that led to it. */
type LastOptimization = { target: Target; load: Load; memory: unknown; nodesKey: string; urgent: boolean };

/** The state that one call of `decideRoles` passes to the next. */
export interface ControllerMemory {
  last?: LastOptimization;
  /** For each lease, the slots that are kept for the node's runs. */
  reserved?: ReadonlyMap<number, SlotReservation>;
  /** The error of a user's strategy, after which the built-in strategies are used. */
  failure?: string;
}

export interface RolesDecision {
  desired: DesiredState;
  decisions: DecisionRecord[];
  memory: ControllerMemory;
}

/** Nodes report twice a second, so the strategy runs for every other report. */
const optimizeEveryMs = 900;

/** Returns the roles that the pool's nodes should have, and a record of each change for `flyball why`. */
export function decideRoles(
  snapshot: PoolSnapshot,
  memory: ControllerMemory = {},
  strategies = defaultStrategies,
): RolesDecision {
  if (memory.failure) return decideWith(defaultStrategies, snapshot, memory);
  try {
    return decideWith(strategies, snapshot, memory);
  } catch (error) {
    // A fault in a user's strategy must not stop the pool, or its recovery from dead nodes.
    const failure = messageOf(error);
    const result = decideWith(defaultStrategies, snapshot, { failure });
    const text = `switched to the built-in strategies, because a custom strategy failed: ${failure}`;
    return { ...result, decisions: [{ kind: "strategy-failed", text }, ...result.decisions] };
  }
}

function decideWith(strategies: Strategies, snapshot: PoolSnapshot, memory: ControllerMemory): RolesDecision {
  const { now, shards, members, desired } = snapshot;
  const before = (member: Member): NodeAssignment => desired.nodes[member.id] ?? unassigned;
  // A node is draining while it shuts down.
  const staying = members.filter((member) => !member.report?.draining);
  // If all nodes are shutting down, they still navigate, because the results of their last tasks need a navigator.
  const serving = staying.length > 0 ? staying : members;
  const states = serving.map((member): NodeState => {
    const { shards, dispatchers } = before(member);
    // A node that cannot start workers has fewer usable slots than it was given.
    const info = { ...member.info, slots: usableSlots(member) };
    return { info, report: member.report, navigators: Math.sign(shards.length), dispatchers };
  });
  const nodesKey = serving.map((member) => `${member.id}:${usableSlots(member)}`).join();
  const last = optimize(strategies, snapshot, states, nodesKey, memory.last);
  const { target, load } = last;

  const roles = new Map(assignRoles(states, target, strategies.selection).map((split, at) => [serving[at]!.id, split]));
  const navigators = [...roles].flatMap(([id, split]) => (split.navigators > 0 ? [id] : []));
  const routing = assignShards(shards, navigators, (id) => desired.nodes[id]?.shards ?? []);
  const reserved = new Map<number, SlotReservation>();
  const nodes: DesiredState["nodes"] = {};
  let streamSlots = 0;
  for (const member of members) {
    const { id, info, report } = member;
    reserved.set(id, reserveForRuns(member, memory.reserved?.get(id), now));
    const assigned = report?.draining ? before(member).dispatchers : roles.get(id)!.dispatchers;
    const requested = report?.streams?.wanted ?? 0;
    const processors = slotsForStreams(info.slots, Math.min(assigned, reserved.get(id)!.slots), requested);
    const dispatchers = Math.min(assigned, Math.max(1, info.slots - processors));
    // With `drain`, a worker that the node gives up finishes its tasks and is not killed. `inFlight`, if set, fixes how
    // many tasks the node runs at once.
    const drain = !target.kill || processors > 0 || undefined;
    // With a fixed number in flight, a node would at once start another task in place of one that it killed.
    const preempt = (target.preempt && processors > 0 && !target.inFlight) || undefined;
    nodes[id] = { shards: routing.get(id) ?? [], dispatchers, processors, drain, preempt, inFlight: target.inFlight };
    streamSlots += requested;
  }

  // With `exclusive`, each navigator takes up a slot too.
  const forRuns = target.wanted ?? target.dispatchers + (target.exclusive ? target.navigators : 0);
  const [wantedBefore, exact] = [desired.wanted ?? 0, forRuns + streamSlots];
  // `wanted` is the number of slots that an autoscaler should provide. It follows only changes of more than 20%,
  // because each change wakes every node.
  const wanted = Math.abs(exact - wantedBefore) > wantedBefore / 5 ? exact : wantedBefore;
  const decisions = describeChanges(members, desired, { nodes, wanted }, target, load);
  return { desired: { nodes, wanted }, decisions, memory: { ...memory, last, reserved } };
}

/**
 * Runs the strategies about once a second. It runs them at once if a node joins, leaves, changes its health or runs out
 * of slots. `nodesKey` changes whenever the nodes or their usable slots change.
 */
function optimize(
  { information, optimization }: Strategies,
  { now, backlog, shards }: PoolSnapshot,
  states: NodeState[],
  nodesKey: string,
  last: LastOptimization | undefined,
): LastOptimization {
  // A node reports `urgent` when it has just run out of slots.
  const urgent = states.some(({ report }) => report?.dispatcher.urgent);
  const isRecent = last && Math.abs(now - last.load.now) < optimizeEveryMs;
  if (isRecent && nodesKey === last.nodesKey && (!urgent || last.urgent)) return last;

  const load = information.measure({ now, nodes: states, ...backlog });
  const total = (role: keyof Split): number => states.reduce((sum, state) => sum + state[role], 0);
  const current = { navigators: total("navigators"), dispatchers: total("dispatchers") };
  const { target, memory } = optimization.optimize(load, current, last?.memory);
  // A user's strategy may return anything, so each count is checked.
  const readCount = (key: "navigators" | "dispatchers" | "inFlight" | "wanted"): number => {
    if (Number.isFinite(target?.[key])) return Math.max(1, Math.ceil(target[key]!));
    throw badValue(`the target's ${key}`, "a number", target?.[key]);
  };
  const checked = {
    ...target,
    navigators: Math.min(shards, readCount("navigators")),
    dispatchers: readCount("dispatchers"),
    inFlight: target.inFlight === undefined ? undefined : readCount("inFlight"),
    wanted: target.wanted === undefined ? undefined : readCount("wanted"),
  };
  return { target: checked, load, memory, nodesKey, urgent };
}
