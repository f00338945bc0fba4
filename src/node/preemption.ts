// Kills tasks of runs whose slots are needed by this node's streams or by a higher priority, where that repays the lost
// work. The node decides, because only the node knows the ages of its tasks. The lease session calls this after each
// heartbeat, and saves the records that it returns for `flyball why`.
import { preemptForPriority } from "../admission/priority-preemption.ts";
import { describePreemption } from "../controller/describe.ts";
import { preemptForStreams, streamsNeedSlots } from "../controller/stream-slots.ts";
import { requeueMs } from "../policy/preemption.ts";
import { DEFAULT_GROUP, priorityOf } from "../policy/share-group.ts";
import type { Dispatcher } from "../runs/dispatcher/dispatcher.ts";
import { priorityOfTask } from "../runs/dispatcher/make-way.ts";
import type { TaskSlotHolder } from "../runs/dispatcher/slot-holders.ts";
import type { QueueHead } from "../store/batch.ts";
import type { DecisionRecord, NodeAssignment, NodeInfo } from "../store/cluster.ts";
import type { Streaming } from "../streams/streaming.ts";
import { attemptLabel } from "../workflow/attempt.ts";

function namesOf({ tasks }: TaskSlotHolder): string[] {
  return tasks.map(({ queue, part, spec }) => `"${attemptLabel(spec, queue.step, part)}" of run ${spec.runId}`);
}

/** A node that cannot start workers could not replace a worker that it killed. */
function canReplaceWorkers({ placer }: Dispatcher): boolean {
  return placer.pool.health.problem === undefined;
}

/** The controller must allow these kills. controller/stream-slots.ts has their rule. */
export function freeSlotsForStreams(
  info: NodeInfo,
  assignment: NodeAssignment,
  dispatcher: Dispatcher,
  { localHosts: { usableMs } }: Streaming,
): DecisionRecord[] {
  if (usableMs.length === 0 || !canReplaceWorkers(dispatcher)) return [];
  const holders = dispatcher.slotHolders.map((holder) => ({ ...holder, names: namesOf(holder) }));
  const kills = preemptForStreams(info, assignment, holders, { usableMs, startMs: dispatcher.placer.pool.startMs });
  for (const { holder } of kills) holder.kill(streamsNeedSlots);
  return kills.map(({ decision }) => decision);
}

/** `heads` must come from a poll that has just been made, because another node may have taken the task that waited. */
export function freeSlotsForPriority(
  info: NodeInfo,
  dispatcher: Dispatcher,
  heads: readonly QueueHead[],
): DecisionRecord[] {
  const { shortage } = dispatcher.fair;
  if (!shortage || !canReplaceWorkers(dispatcher)) return [];
  const { queueId, priority, needs, since } = shortage;
  if (!heads.some((head) => head.queueId === queueId && priorityOf(head.group ?? DEFAULT_GROUP) >= priority)) return [];
  const holders = dispatcher.slotHolders.map((holder) => {
    return { ...holder, priority: Math.max(...holder.tasks.map(priorityOfTask)) };
  });
  // A task that is being killed is about to free its slot.
  if (dispatcher.placer.workers.some(({ tasks }) => tasks.some(({ preemptedFor }) => preemptedFor))) return [];
  const claim = { priority, needs, waitedMs: performance.now() - since };
  const node = { slots: dispatcher.claimer.cores, restartMs: requeueMs + dispatcher.placer.pool.startMs };
  return preemptForPriority(holders, claim, node).map(({ holder, savedMs }) => {
    holder.kill(`a task with the priority ${priority} needed its slot`);
    return describePreemption(
      info.name,
      namesOf(holder),
      holder.lostMs,
      savedMs,
      `the priority ${priority} needs the slot`,
    );
  });
}
