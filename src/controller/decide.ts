import type { Assignment, Backlog, Decision, Desired, Member } from "../store/cluster.ts";
import { messageOf } from "../values/errors.ts";
import { expected } from "../values/units.ts";
import { assign } from "./assign.ts";
import { defaultStrategies } from "./builtin.ts";
import { describe, describeWanted } from "./describe.ts";
import { usableSlots } from "./liveness.ts";
import { route } from "./routing.ts";
import { processorsOf, reserveForRuns, type Reservation } from "./share.ts";
import type { Load, NodeState, Split, Strategies, Target } from "./strategies.ts";

export interface Snapshot {
  now: number;
  shards: number;
  /** The pool's nodes, oldest first. */
  members: readonly Member[];
  desired: Desired;
  backlog: Backlog;
}

/** What one decision passes to the next. */
export interface Memory {
  /** The last word of the optimization strategy, and what it was given. */
  last?: { target: Target; load: Load; memory: unknown; nodes: string; urgent: boolean };
  /** By lease: the slots that its runs could use. */
  reserved?: ReadonlyMap<number, Reservation>;
  /** Why the user's strategies were set aside. */
  failure?: string;
}

export interface Verdict {
  desired: Desired;
  decisions: Decision[];
  memory: Memory;
}

const unassigned: Assignment = { shards: [], dispatchers: 0 };
/** Reports come twice a second, so this makes it every other. */
const optimizeMs = 900;

/** The roles that the pool's nodes should have, and a decision for each change. */
export function decide(snapshot: Snapshot, memory: Memory = {}, strategies = defaultStrategies): Verdict {
  if (memory.failure) return decideBy(defaultStrategies, snapshot, memory);
  try {
    return decideBy(strategies, snapshot, memory);
  } catch (error) {
    // A fault in a user's strategy must not stop the pool, nor its healing.
    const failure = messageOf(error);
    const verdict = decideBy(defaultStrategies, snapshot, { failure });
    const text = `a strategy failed, so the built-in ones take over: ${failure}`;
    return { ...verdict, decisions: [{ kind: "strategy-failed", text }, ...verdict.decisions] };
  }
}

function decideBy(strategies: Strategies, snapshot: Snapshot, memory: Memory): Verdict {
  const { now, shards, members, desired } = snapshot;
  const before = (member: Member): Assignment => desired.nodes[member.id] ?? unassigned;
  const staying = members.filter((member) => !member.report?.draining);
  // The last nodes to leave still navigate, or the results of their last tasks would wait.
  const serving = staying.length > 0 ? staying : members;
  const states = serving.map((member): NodeState => {
    const { shards, dispatchers } = before(member);
    const info = { ...member.info, slots: usableSlots(member) };
    return { info, report: member.report, navigators: Math.sign(shards.length), dispatchers };
  });
  const capacities = serving.map((member) => `${member.id}:${usableSlots(member)}`).join();
  const last = optimize(strategies, snapshot, states, capacities, memory.last);
  const { target, load } = last;

  const roles = new Map(assign(states, target, strategies.selection).map((split, at) => [serving[at]!.id, split]));
  const navigators = [...roles].flatMap(([id, split]) => (split.navigators > 0 ? [id] : []));
  const routing = route(shards, navigators, new Map(members.map((member) => [member.id, before(member).shards])));
  const reserved = new Map(
    members.map((member) => [member.id, reserveForRuns(member, memory.reserved?.get(member.id), now)]),
  );
  const nodes: Desired["nodes"] = {};
  let streamSlots = 0;
  for (const member of members) {
    const { id, info, report } = member;
    const given = report?.draining ? before(member).dispatchers : roles.get(id)!.dispatchers;
    const asked = report?.streams?.wanted ?? 0;
    const processors = processorsOf(info.slots, Math.min(given, reserved.get(id)!.slots), asked);
    const dispatchers = Math.min(given, Math.max(1, info.slots - processors));
    const drain = !target.kill || processors > 0 || undefined;
    nodes[id] = { shards: routing.get(id) ?? [], dispatchers, processors, drain, inFlight: target.inFlight };
    streamSlots += asked;
  }

  const forRuns = target.wanted ?? target.dispatchers + (target.exclusive ? target.navigators : 0);
  const [wantedBefore, exact] = [desired.wanted ?? 0, forRuns + streamSlots];
  // Each change wakes every node, and an autoscaler has no use for small ones.
  const wanted = Math.abs(exact - wantedBefore) > wantedBefore / 5 ? exact : wantedBefore;
  return {
    desired: { nodes, wanted },
    decisions: [
      ...members.flatMap((member) => describe(member, before(member), nodes[member.id]!, target, load)),
      ...describeWanted(wantedBefore, wanted, target, load),
    ],
    memory: { ...memory, last, reserved },
  };
}

/** About once a second, and at once when nodes come, go or change their health, or one runs out of slots. */
function optimize(
  { information, optimization }: Strategies,
  { now, backlog, shards }: Snapshot,
  states: NodeState[],
  nodes: string,
  last: Memory["last"],
): NonNullable<Memory["last"]> {
  const urgent = states.some(({ report }) => report?.dispatcher.urgent);
  const recent = last && Math.abs(now - last.load.now) < optimizeMs;
  if (recent && nodes === last.nodes && (!urgent || last.urgent)) return last;

  const load = information.measure({ now, nodes: states, ...backlog });
  const total = (role: keyof Split): number => states.reduce((sum, state) => sum + state[role], 0);
  const current = { navigators: total("navigators"), dispatchers: total("dispatchers") };
  const { target, memory } = optimization.optimize(load, current, last?.memory);
  const whole = (key: "navigators" | "dispatchers" | "inFlight" | "wanted"): number => {
    if (Number.isFinite(target?.[key])) return Math.max(1, Math.ceil(target[key]!));
    throw expected(`the target's ${key}`, "a number", target?.[key]);
  };
  const checked = {
    ...target,
    navigators: Math.min(shards, whole("navigators")),
    dispatchers: whole("dispatchers"),
    inFlight: target.inFlight === undefined ? undefined : whole("inFlight"),
    wanted: target.wanted === undefined ? undefined : whole("wanted"),
  };
  return { target: checked, load, memory, nodes, urgent };
}
