// The one view of the core's state that code outside the core may read. The supervisor plans from it, and the reporter
// describes it. Taking a snapshot changes nothing.
import { limits } from "../../values/limits.ts";
import { availableHosts, isOnDesiredPlan } from "./placement.ts";
import type { OwnerState } from "./state.ts";
import { isConsumerBehind } from "./throttle.ts";

export type CoreSnapshot = ReturnType<typeof snapshotOf>;

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- The snapshot's type is inferred from here.
export function snapshotOf(owner: OwnerState) {
  const { source, pipeline, buffer, pool, layouts } = owner;
  const [oldest] = buffer.uncommitted;
  const holders = [...pool.processors.values()].filter(({ items }) => oldest && items.has(oldest.item));
  const isPaused = source.state === "paused" || source.state === "ended";
  return {
    counts: buffer.counts,
    inFlight: pipeline.passes.size,
    isExhausted: owner.isExhausted,
    isSourceEnded: source.state === "ended",
    /** How many items the source has given, and since when it has been read without a pause. */
    readItems: source.nextItem,
    readingSince: isPaused ? Infinity : source.resumedAt,
    /** When the oldest item that is not yet admitted arrived. */
    backlogSince: source.waiting[0]?.arrivedAt,
    /** The unfinished item that all later results wait for, with the processors that hold it. */
    oldest: oldest && !oldest.result ? { ...oldest, processors: holders.map(({ id }) => id) } : undefined,
    commitSentAt: buffer.pending ? buffer.sentAt : Infinity,
    isConsumerBehind: isConsumerBehind(owner) || 2 * buffer.unconsumedBytes > limits.streamBytes,
    hosts: availableHosts(owner),
    desired: pool.desired,
    isOnDesiredPlan: isOnDesiredPlan(owner),
    isAlwaysSafePlan: owner.isAlwaysSafePlan,
    /** The name of each replica's host, by cluster of the current layout. */
    clusters: layouts.current?.clusters.map(({ replicas }) => replicas.map(({ host }) => host.name)),
    firstLayoutAt: layouts.firstAt,
    idleLocalProcessor: layouts.current?.processors.find(({ host, items }) => !host.linkCost && items.size === 0)?.id,
    startProblem: pool.startProblem,
  };
}
