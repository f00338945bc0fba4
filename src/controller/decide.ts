import type { Assignment, Decision, Desired, Member } from "../space/cluster.ts";
import { plural } from "../values/units.ts";
import { route } from "./routing.ts";
import { processorsOf } from "./share.ts";

/** How many slots have each role. A node has at most one navigator. */
export interface Split {
  navigators: number;
  dispatchers: number;
}

export interface Snapshot {
  shards: number;
  /** The pool's nodes, oldest first. */
  members: readonly Member[];
  desired: Desired;
}

const unassigned: Assignment = { shards: [], dispatchers: 0 };

/** The roles that the pool's nodes should have, and a decision for each change. Without a split, all slots dispatch. */
export function decide(
  { shards, members, desired }: Snapshot,
  split: Split | undefined,
): { desired: Desired; decisions: Decision[] } {
  const before = (member: Member): Assignment => desired.nodes[member.id] ?? unassigned;
  const staying = members.filter((member) => !member.report?.draining);
  // The last nodes to leave still navigate, or the results of their last tasks would wait.
  const candidates = (staying.length > 0 ? staying : members).toSorted(
    (a, b) => before(b).shards.length - before(a).shards.length,
  );
  const navigators = candidates.slice(0, Math.min(shards, Math.max(1, split?.navigators ?? 1))).map(({ id }) => id);
  const routing = route(shards, navigators, new Map(members.map((member) => [member.id, before(member).shards])));

  let left = split?.dispatchers ?? Infinity;
  const nodes: Desired["nodes"] = {};
  for (const member of members.toSorted(
    (a, b) => Number(routing.has(a.id)) - Number(routing.has(b.id)) || before(b).dispatchers - before(a).dispatchers,
  )) {
    const leaving = !staying.includes(member);
    // A navigator gives its slot up only as long as some other slot dispatches.
    const reserved = split && routing.has(member.id) && (left < split.dispatchers || member.info.slots > 1) ? 1 : 0;
    const dispatchers = leaving
      ? before(member).dispatchers
      : Math.max(0, Math.min(left, member.info.slots - reserved));
    if (!leaving) left -= dispatchers;
    const { slots } = member.info;
    const runs = member.report?.dispatcher.running ? slots : 0;
    const processors = processorsOf(slots, runs, member.report?.streams?.wanted ?? 0);
    nodes[member.id] = {
      shards: routing.get(member.id) ?? [],
      dispatchers: Math.min(dispatchers, Math.max(1, slots - processors)),
      processors,
    };
  }
  return {
    desired: { nodes, wanted: staying.reduce((sum, { info }) => sum + info.slots, 0) },
    decisions: members.flatMap((member) => describe(member, before(member), nodes[member.id]!)),
  };
}

function describe({ info, report }: Member, from: Assignment, to: Assignment): Decision[] {
  const decisions: Decision[] = [];
  if (from.shards.join() !== to.shards.join()) {
    const figures = {
      shardsBefore: from.shards.length,
      shards: to.shards.length,
      cachedRuns: report?.navigator.cachedRuns ?? 0,
    };
    if (figures.shards === 0) {
      const text = `${info.name} stops navigating and hands on ${plural(figures.shardsBefore, "shard")} with ${plural(figures.cachedRuns, "cached run")}`;
      decisions.push({ kind: "stop-navigator", text, figures });
    } else {
      const kind = figures.shardsBefore === 0 ? "start-navigator" : "move-shards";
      decisions.push({
        kind,
        text: `${info.name} navigates ${plural(figures.shards, "shard")} (before: ${figures.shardsBefore})`,
        figures,
      });
    }
  }
  if (from.dispatchers !== to.dispatchers) {
    const { running = 0, unrepeatable = 0 } = report?.dispatcher ?? {};
    const figures = { slotsBefore: from.dispatchers, slots: to.dispatchers, running, unrepeatable };
    const stopping = to.dispatchers < from.dispatchers;
    const how =
      !stopping || running === 0
        ? ""
        : unrepeatable > 0
          ? `, draining ${plural(unrepeatable, "task")} that must not be killed`
          : `, killing tasks that may be repeated`;
    const text = `${info.name} dispatches on ${plural(to.dispatchers, "slot")} (before: ${from.dispatchers})${how}`;
    decisions.push({ kind: stopping ? "stop-dispatcher" : "start-dispatcher", text, figures });
  }
  const [slotsBefore, slots] = [from.processors ?? 0, to.processors ?? 0];
  if (slots !== slotsBefore) {
    const text = `${info.name} gives streams ${plural(slots, "slot")} (before: ${slotsBefore})`;
    decisions.push({
      kind: slots < slotsBefore ? "stop-processor" : "start-processor",
      text,
      figures: { slotsBefore, slots },
    });
  }
  return decisions;
}
