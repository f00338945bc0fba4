// Kills tasks of runs that hold the slots of this node's streams, where controller/stream-slots.ts finds that this
// repays the lost work. The controller only allows it. The node decides, because only the node knows the ages of its
// tasks. The lease session calls this after each heartbeat.
import { preemptForStreams, streamsNeedSlots } from "../controller/stream-slots.ts";
import type { Dispatcher } from "../runs/dispatcher/dispatcher.ts";
import type { DecisionRecord, NodeAssignment, NodeInfo } from "../store/cluster.ts";
import type { Streaming } from "../streams/streaming.ts";
import { taskLabel } from "../workflow/graph.ts";

/** Returns a record of each kill, for `flyball why`. */
export function freeSlotsForStreams(
  info: NodeInfo,
  assignment: NodeAssignment,
  dispatcher: Dispatcher,
  { localHosts: { usableMs } }: Streaming,
): DecisionRecord[] {
  const { health, startMs } = dispatcher.placer.pool;
  // A node that cannot start workers could not replace a worker that it killed.
  if (usableMs.length === 0 || health.problem !== undefined) return [];
  const holders = dispatcher.slotHolders.map((holder) => {
    const names = holder.tasks.map(
      ({ queue, part, spec }) => `"${spec.within ?? ""}${taskLabel(queue.step, part)}" of run ${spec.runId}`,
    );
    return { ...holder, names };
  });
  const kills = preemptForStreams(info, assignment, holders, { usableMs, startMs });
  for (const { holder } of kills) holder.kill(streamsNeedSlots);
  return kills.map(({ decision }) => decision);
}
