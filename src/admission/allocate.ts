import type { EstimateWithLimit, ResourceEstimate, TaskLimiter } from "./admission.ts";
import type { TaskQueue } from "../runs/dispatcher/task-queues.ts";

/** Work that could be taken from one lane. */
export interface QueueOffer {
  queue: Pick<TaskQueue, "workflow" | "step">;
  limiter: Pick<TaskLimiter, "inFlight" | "reservedBytes">;
  estimate: EstimateWithLimit;
  /** The rank of its first job. */
  rank: number;
  /** Infinity where the jobs are in the store, which does not count them. */
  available: number;
}

/** What is left for more tasks, or what those in flight take. */
export interface ResourceAmounts {
  /** Cores for tasks that compute, and for tasks that mostly wait. Apart, neither kind can shut the other out. */
  computeCores: number;
  ioCores: number;
  bytes: number;
  tasks: number;
}

export interface ResourcesInUse extends ResourceAmounts {
  coresByWorkflow: Map<string, number>;
}

/** What keeps a node from taking more of a lane. */
export type AdmissionBottleneck = "limiter" | "cores" | "memory" | "tasks" | "doubt";

export interface QueueAllocation {
  count: number;
  /** Absent if all were taken. */
  bottleneck?: AdmissionBottleneck;
}

/** A task this light may have one of its lane in flight even when the budget is spent. */
const negligible = { cores: 0.1, bytes: 16 * 2 ** 20 };

export function coresKind(
  { step }: QueueOffer["queue"],
  { cores, prefetchMs }: ResourceEstimate,
): "computeCores" | "ioCores" {
  const isCpuBound = step.via !== "http" && (cores >= negligible.cores || prefetchMs);
  return isCpuBound || step.resources?.cpus ? "computeCores" : "ioCores";
}

/**
 * How many to take from each offer. The workflow that has least goes first, and within it the oldest work. Each gets an
 * even share of the room, and what is left goes round again in the same order. A task that does not fit keeps later
 * ones from taking what it waits for, and one that is larger than the whole budget runs alone. `atMostOnce` is how
 * many more at-most-once tasks the node may hold.
 */
export function allocate(
  offers: readonly QueueOffer[],
  free: ResourceAmounts,
  used: ResourcesInUse,
  atMostOnce = Infinity,
): Map<QueueOffer, QueueAllocation> {
  const coresOf = (offer: QueueOffer): number => used.coresByWorkflow.get(offer.queue.workflow) ?? 0;
  // A task that was never seen may need no core at all, and one of it tells.
  const isUntried = ({ estimate, limiter }: QueueOffer): number => Number(!!estimate.isGuess && limiter.inFlight === 0);
  const ordered = offers.toSorted((a, b) => coresOf(a) - coresOf(b) || isUntried(b) - isUntried(a) || a.rank - b.rank);
  const allocations = new Map(ordered.map((offer): [QueueOffer, QueueAllocation] => [offer, { count: 0 }]));
  const added = new Map<QueueOffer["limiter"], number>();
  const left = { ...free, atMostOnce };
  // Else a lane of brief tasks, by taking back whatever it frees, would keep the lanes behind it at one task each.
  const ioCoresMin = (free.ioCores + used.ioCores) / ordered.length / 2;

  for (const sharers of [ordered.length, 1]) {
    const share = { ...left };
    for (const [offer, allocation] of allocations) {
      const { queue, limiter, estimate } = offer;
      const inFlight = limiter.inFlight + (added.get(limiter) ?? 0);
      let count = offer.available - allocation.count;
      allocation.bottleneck = undefined;
      const capAt = (max: number, bottleneck: AdmissionBottleneck): boolean => {
        if (max < count) [count, allocation.bottleneck] = [max, bottleneck];
        return count > 0;
      };
      const isAtMostOnce = queue.step.effect === "at-most-once";
      if (isAtMostOnce && !capAt(Math.min(left.atMostOnce, Math.ceil(share.atMostOnce / sharers)), "doubt")) continue;
      if (!capAt(estimate.limit - inFlight, "limiter")) continue;
      if (!capAt(Math.min(left.tasks, Math.ceil(share.tasks / sharers)), "tasks")) continue;

      const coresEach = Math.max(estimate.cores, 1e-6);
      const kind = coresKind(queue, estimate);
      const fitting = queue.step.resources?.cpus
        ? Math.floor((left[kind] + negligible.cores) / coresEach)
        : Math.ceil((left[kind] - negligible.cores) / coresEach);
      const fair = Math.max(1, Math.floor(share[kind] / sharers / coresEach));
      const guaranteed =
        kind === "ioCores"
          ? Math.max(1, Math.floor(ioCoresMin / coresEach)) - inFlight
          : Number(used.computeCores === 0 && left[kind] === free[kind]);
      if (!capAt(Math.max(Math.min(fitting, fair), guaranteed), "cores")) {
        left[kind] = 0;
        continue;
      }
      const isAlone = inFlight === 0 && used.bytes + free.bytes - left.bytes < 4 * negligible.bytes;
      if (!capAt(Math.max(fitInMemory(offer, inFlight, count, left.bytes), Number(isAlone)), "memory")) {
        if (inFlight === 0) left.bytes = Math.min(left.bytes, 0);
        continue;
      }
      allocation.count += count;
      added.set(limiter, (added.get(limiter) ?? 0) + count);
      left[kind] -= count * coresEach;
      left.bytes -= limiter.reservedBytes(inFlight + count) - limiter.reservedBytes(inFlight);
      left.tasks -= count;
      if (isAtMostOnce) left.atMostOnce -= count;
    }
  }
  return allocations;
}

/** The most, up to `count`, that fit in `bytes` beside those in flight. */
function fitInMemory({ limiter }: QueueOffer, inFlight: number, count: number, bytes: number): number {
  const held = limiter.reservedBytes(inFlight);
  if (limiter.reservedBytes(inFlight + count) - held <= Math.max(0, bytes)) return count;
  const many = Math.floor((held + bytes) / (limiter.reservedBytes(2) / 2)) - inFlight;
  const one = inFlight === 0 && limiter.reservedBytes(1) <= Math.max(bytes, negligible.bytes) ? 1 : 0;
  return Math.min(count, Math.max(many || 0, one));
}
