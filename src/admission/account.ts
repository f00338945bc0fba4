// Records what the dispatcher, or one stream, takes of its node's `Budget`, and what it waits for.
import type { Admission } from "./admission.ts";
import type { AdmissionBottleneck, BudgetQueue, QueueAllocation } from "./allocate.ts";

/** The state of the dispatcher's workers, or of a stream's workers, at one moment. */
export interface AccountLoad {
  /** The dispatcher's slots, or the stream's processors. */
  slots: number;
  /** The memory that its running tasks were last seen to hold on this node. */
  heldBytes: number;
  /**
   * The number of nodes on which a stream has processors. All are assumed to be like this node and to have equal
   * shares.
   */
  hosts?: number;
  /** The cores taken by tasks that were expected to be short and are not. */
  stuckCores?: number;
  /** The cores of prefetched tasks that may be given out again, because those tasks will make way. */
  yieldedCores?: number;
  /** How many at-most-once tasks a crash would put in doubt now. */
  atMostOnce?: number;
  /** The number of tasks in flight that the user has fixed (`--in-flight`). It overrides all measurements. */
  pinned?: number;
}

/**
 * An account that has not asked for this long no longer waits. A longer time allows for slower commits, but keeps room
 * idle after a cancel.
 */
const waitExpiryMs = 1000;

/** This node's share of an account's tasks, including those that it is claiming. See `MemoryEstimator` for the sizes. */
export interface Holding {
  tasks: number;
  reservedBytes: number;
  firmBytes: number;
  knownBytes: number;
  heldBytes: number;
}

/** The budget's record of the dispatcher or of one stream. Only the budget changes it. */
export class Account<Queue extends BudgetQueue = BudgetQueue> {
  /** The queues that have tasks in flight. */
  readonly active = new Set<Queue>();
  /** How many tasks of each queue are being claimed from the store. Their room is kept until the claim has an answer. */
  readonly claiming = new Map<BudgetQueue, number>();
  /** The queues whose tasks found no room at the time `at`, and how much of that resource the next task needs. */
  readonly #waits = new Map<BudgetQueue, { resource: "tasks" | "memory" | "cores"; need: number; at: number }>();
  /** When a task was last allowed to start. */
  servedAt = -Infinity;
  /** The load and the free memory at the last allocation. */
  load: AccountLoad = { slots: 0, heldBytes: 0 };
  freeBytes = Infinity;
  readonly isStream: boolean;

  constructor(holder: "runs" | "stream") {
    this.isStream = holder === "stream";
  }

  /** `allocations` are counted as if their tasks had begun. A stream's figures are divided among its hosts. */
  holding(admission: Admission, allocations: readonly QueueAllocation[] = []): Holding {
    const { hosts = 1, heldBytes } = this.load;
    const counts = new Map(this.claiming);
    for (const queue of this.active) counts.set(queue, (counts.get(queue) ?? 0) + queue.inFlight);
    for (const { offer, count } of allocations) counts.set(offer.queue, (counts.get(offer.queue) ?? 0) + count);
    let [tasks, reservedBytes, firmBytes, knownBytes] = [0, 0, 0, 0];
    for (const [queue, count] of counts) {
      const { memory } = admission.limiter(queue);
      tasks += count / hosts;
      reservedBytes += memory.reservedBytes(count) / hosts;
      firmBytes += memory.firmBytes(count) / hosts;
      knownBytes += (count * memory.bytes) / hosts;
    }
    // Tasks may hold more than was reserved for them.
    const held = this.active.size > 0 ? heldBytes : 0;
    [reservedBytes, firmBytes] = [Math.max(reservedBytes, held), Math.max(firmBytes, held)];
    return { tasks, reservedBytes, firmBytes, knownBytes, heldBytes: held };
  }

  /** The most that one of the account's waiting tasks needs of the resource, or undefined if none waits for it. */
  waitingNeed(resource: AdmissionBottleneck, now: number): number | undefined {
    let most: number | undefined;
    for (const wait of this.#waits.values())
      if (wait.resource === resource && now - wait.at < waitExpiryMs) most = Math.max(most ?? 0, wait.need);
    return most;
  }

  recordWaits(admission: Admission, allocations: readonly QueueAllocation[]): void {
    const at = admission.now();
    for (const { offer, count, bottleneck: resource } of allocations) {
      const { queue } = offer;
      if (count > 0) this.servedAt = at;
      // Tasks with a `limit` may be unable to use even the room that they have, because they also need permits.
      const mayWait = !this.load.pinned && (count === 0 || !queue.step.limit);
      if (mayWait && (resource === "tasks" || resource === "memory" || resource === "cores"))
        this.#waits.set(queue, { resource, at, need: resource === "memory" ? nextBytes(admission, queue) : 1 });
      else this.#waits.delete(queue);
    }
  }

  clearWaits(): void {
    this.#waits.clear();
  }

  /** Whether no task is in flight, being claimed or waiting. */
  isIdle(now: number): boolean {
    const hasTasks = this.active.size + this.claiming.size > 0;
    return !hasTasks && [...this.#waits.values()].every(({ at }) => now - at >= waitExpiryMs);
  }
}

/** The memory that the queue's next task needs. Others are not asked to make room for a guess about several tasks. */
export function nextBytes(admission: Admission, queue: BudgetQueue): number {
  const { memory } = admission.limiter(queue);
  return queue.inFlight > 0 ? memory.bytes : memory.reservedBytes(1);
}

export function addHolding(sum: Holding, holding: Holding): void {
  sum.tasks += holding.tasks;
  sum.reservedBytes += holding.reservedBytes;
  sum.firmBytes += holding.firmBytes;
  sum.knownBytes += holding.knownBytes;
  sum.heldBytes += holding.heldBytes;
}
