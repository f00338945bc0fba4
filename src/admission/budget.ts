// Keeps a node's budget of cores, memory and tasks in flight. The dispatcher and each stream have an `Account` with it.
// They ask the budget how many more tasks may start and what the bottleneck is, and tell it when each task begins and
// ends.
//
// An offer is the waiting tasks of one queue. Each queue's limiter estimates what one task takes, and has an adaptive
// limit on the tasks in flight. Cores are counted in two groups: `computeCores` for tasks that compute, and `ioCores`
// for tasks that mostly wait.
import { limits } from "../values/limits.ts";
import type { AttemptResult } from "../workflow/attempt.ts";
import type { Grant } from "./adaptive-limit.ts";
import type { Admission } from "./admission.ts";
import { allocate, negligible } from "./allocate.ts";
import type { BudgetQueue, CoreNeed, QueueAllocation, QueueOffer, Resources, ResourcesInUse } from "./allocate.ts";
import type { MachineMonitor } from "./machine.ts";

/** The user's settings for one node. */
export interface NodeCaps {
  slots: number;
  /** Whether the user chose the number of slots. If not, the node leaves cores to other programs. */
  hasFixedSlots: boolean;
  memoryBytes?: number;
  inFlightMax?: number;
  /** The most at-most-once tasks that the node holds, and so the most that one crash can put in doubt. */
  inDoubtMax?: number;
}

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
  /** How many at-most-once tasks a crash would put in doubt now. */
  atMostOnce?: number;
  /** The number of tasks in flight that the user has fixed (`--in-flight`). It overrides all measurements. */
  pinned?: number;
}

/** The budget's record of the dispatcher or of one stream. Only the budget changes it. */
export class Account<Queue extends BudgetQueue = BudgetQueue> {
  /** The queues that have tasks in flight. */
  readonly active = new Set<Queue>();
  /** The load and the free memory at the last allocation. */
  load: AccountLoad = { slots: 0, heldBytes: 0 };
  freeBytes = Infinity;
  readonly isStream: boolean;

  constructor(holder: "runs" | "stream") {
    this.isStream = holder === "stream";
  }
}

/** The default maximum of tasks in flight. More would serve more waiting tasks, but each takes memory in the node. */
const inFlightMax = 16_384;
/** The most tasks in one allocation. More would need fewer commits, but make each commit longer. */
const allocationMax = 8192;
/**
 * How long a reading of the free memory is reused. Reading costs system calls, so it is frequent only when memory is
 * tight.
 */
const readingTtlMs = { usual: 100, tight: 5 };
/**
 * How often memory readings are recorded, and for how long. A longer span evens out more noise, but follows other
 * programs more slowly.
 */
const history = { everyMs: 100, spanMs: 2000 };
/**
 * The memory that stays free. A larger margin absorbs worse estimates, but runs fewer tasks. It is `share` of the total
 * memory, but at most `bytesMax`.
 */
const margin = { share: 1 / 20, bytesMax: 512 * 2 ** 20 };

export class Budget {
  readonly admission: Admission;
  readonly #machine: Pick<MachineMonitor, "memory" | "externalCores">;
  readonly #caps: Required<NodeCaps>;
  /** The accounts that have tasks in flight. */
  readonly #accounts = new Set<Account>();
  /** The last reading, minus the margin. `capacityBytes` is what would be free if no task ran. */
  #memory = { at: -Infinity, freeBytes: Infinity, capacityBytes: Infinity };
  #capacities: { at: number; bytes: number }[] = [];

  constructor(admission: Admission, machine: Pick<MachineMonitor, "memory" | "externalCores">, caps: NodeCaps) {
    this.admission = admission;
    this.#machine = machine;
    const { memoryBytes = Infinity, inDoubtMax = limits.inDoubt } = caps;
    this.#caps = { ...caps, memoryBytes, inDoubtMax, inFlightMax: caps.inFlightMax ?? inFlightMax };
  }

  /** The whole cores that other programs leave to this node. A core that is over 40% free is still worth using. */
  get cores(): number {
    const { slots, hasFixedSlots } = this.#caps;
    return hasFixedSlots ? slots : Math.max(1, Math.ceil(slots - this.#machine.externalCores - 0.4));
  }

  /** Records that a task begins. An auxiliary attempt does not run the task's function, such as a fallback. */
  begin<Queue extends BudgetQueue>(account: Account<Queue>, queue: Queue, isAuxiliary = false): Grant {
    if (queue.inFlight++ === 0) {
      account.active.add(queue);
      this.#accounts.add(account);
    }
    return this.admission.limiter(queue).begin(isAuxiliary);
  }

  /** See `TaskLimiter.end` for `onVerdict`. */
  end(
    account: Account,
    queue: BudgetQueue,
    grant: Grant,
    result: Pick<AttemptResult, "outcome" | "ms">,
    onVerdict?: (isExcused: boolean) => void,
  ): void {
    this.admission.limiter(queue).end(grant, result, onVerdict);
    if (--queue.inFlight === 0) account.active.delete(queue);
    if (account.active.size === 0) this.#accounts.delete(account);
  }

  /** Says how many tasks of each offer may start now, and what holds the rest back. */
  allocate<Offer extends QueueOffer>(account: Account, load: AccountLoad, offers: Offer[]): QueueAllocation<Offer>[] {
    account.load = load;
    if (offers.length === 0) return [];
    const demands = offers.map((offer) => {
      const limiter = this.admission.limiter(offer.queue);
      const limit = limiter.updateLimit();
      return { offer, limiter, limit: load.pinned ? Infinity : limit, need: this.#needOf(account, offer.queue) };
    });
    const used = this.usedBy(account);
    const atMostOnce = this.#caps.inDoubtMax - used.atMostOnce;
    const free = load.pinned
      ? { computeCores: Infinity, ioCores: Infinity, bytes: Infinity, tasks: load.pinned - used.tasks }
      : this.#measureFree(account, used);
    return allocate(demands, { ...free, atMostOnce }, used);
  }

  usedBy(account: Account): ResourcesInUse {
    const { stuckCores = 0, atMostOnce = 0 } = account.load;
    const used = { computeCores: stuckCores, ioCores: 0, bytes: 0, tasks: 0, atMostOnce, coresByWorkflow: new Map() };
    for (const queue of account.active) {
      const { cores, kind } = this.#needOf(account, queue);
      const { workflow, inFlight } = queue;
      used[kind] += inFlight * cores;
      used.bytes += this.admission.limiter(queue).reservedBytes(inFlight);
      used.tasks += inFlight;
      used.coresByWorkflow.set(workflow, (used.coresByWorkflow.get(workflow) ?? 0) + inFlight * cores);
    }
    return used;
  }

  /** How many slots the account's tasks keep busy. A node is as busy as its scarcest resource is. */
  busySlots(account: Account): number {
    const { computeCores, ioCores, bytes, tasks, atMostOnce } = this.usedBy(account);
    const { slots, inFlightMax, inDoubtMax } = this.#caps;
    const { pinned } = account.load;
    // Each share is the fraction of one resource that is in use. The + 1 avoids a division by zero.
    const memoryShare = bytes / (bytes + Math.max(0, account.freeBytes) + 1);
    let share = Math.max(memoryShare, tasks / (pinned ?? inFlightMax), atMostOnce / inDoubtMax);
    for (const queue of pinned ? [] : account.active)
      share = Math.max(share, queue.inFlight / this.admission.limiter(queue).limits.max);
    return Math.max(computeCores + ioCores, slots * share);
  }

  /** The most tasks of the queue that could be in flight if they had the node to themselves. */
  limitAlone(queue: BudgetQueue): number {
    const { limits, estimate } = this.admission.limiter(queue);
    return Math.min(limits.steady, Math.max(1, Math.round(this.cores / estimate.cores)), this.#caps.inFlightMax);
  }

  /**
   * A stream's processors schedule their own tasks, so only the cores that a step asks for in `resources` count for a
   * stream.
   */
  #needOf({ isStream }: Account, queue: BudgetQueue): CoreNeed {
    const { via, resources } = queue.step;
    if (resources?.cpus) return { cores: resources.cpus, kind: "computeCores" };
    if (isStream) return { cores: 0, kind: "ioCores" };
    const { cores, prefetchMs } = this.admission.limiter(queue).estimate;
    // A task computes if it takes a noticeable part of a core, or is a short computation that is claimed in advance
    // (`prefetchMs`).
    return { cores, kind: via !== "http" && (cores >= negligible.cores || prefetchMs) ? "computeCores" : "ioCores" };
  }

  /**
   * Works out what the account may still use. A stream's figures are divided by its number of hosts, to get this node's
   * share.
   */
  #measureFree(account: Account, used: ResourcesInUse): Omit<Resources, "atMostOnce"> {
    const { slots, heldBytes, hosts = 1 } = account.load;
    let bytes = Math.max(used.bytes / hosts, heldBytes);
    let tasks = used.tasks / hosts;
    let othersHeldBytes = 0;
    for (const other of this.#accounts) {
      if (other === account) continue;
      othersHeldBytes += other.load.heldBytes;
      // Runs have priority over streams. A stream starts a task as soon as another ends, but the dispatcher only at its
      // next commit, so runs would starve if they waited for what streams have reserved. For runs, only the memory that
      // streams really use is subtracted.
      if (!account.isStream) continue;
      const theirs = this.usedBy(other);
      bytes += Math.max(theirs.bytes / (other.load.hosts ?? 1), other.load.heldBytes);
      tasks += theirs.tasks / (other.load.hosts ?? 1);
    }
    this.#readMemory(heldBytes + othersHeldBytes, account.freeBytes < used.bytes);
    const capacityBytes = this.#memory.capacityBytes - (account.isStream ? 0 : othersHeldBytes);
    account.freeBytes = Math.min(this.#memory.freeBytes, capacityBytes - bytes, this.#caps.memoryBytes - bytes);
    const freeTasks = Math.min(allocationMax, Math.round(hosts * (this.#caps.inFlightMax - tasks)));
    const cores = account.isStream ? slots : Math.min(slots, this.cores);
    return {
      // Tasks that wait can take at most half of the cores away from tasks that compute.
      computeCores: Math.max(cores - used.ioCores, cores / 2) - used.computeCores,
      ioCores: slots - used.ioCores,
      bytes: hosts * account.freeBytes,
      // An account with nothing in flight may always start one task, so that it cannot starve.
      tasks: Math.max(freeTasks, used.tasks === 0 ? 1 : 0),
    };
  }

  #readMemory(heldBytes: number, isTight: boolean): void {
    const at = this.admission.now();
    if (at - this.#memory.at < (isTight ? readingTtlMs.tight : readingTtlMs.usual)) return;
    const reading = this.#machine.memory();
    const freeBytes = reading.freeBytes - Math.min(reading.totalBytes * margin.share, margin.bytesMax);
    if (at - (this.#capacities.at(-1)?.at ?? -Infinity) >= history.everyMs) {
      this.#capacities = this.#capacities.filter((earlier) => at - earlier.at < history.spanMs);
      this.#capacities.push({ at, bytes: freeBytes + heldBytes });
    }
    // Workers report their memory later than the machine shows it, so a single sum of free and held memory may be too
    // high or too low. The 70th percentile of the recent sums is steadier.
    const sorted = this.#capacities.map(({ bytes }) => bytes).sort((a, b) => a - b);
    this.#memory = { at, freeBytes, capacityBytes: sorted[Math.floor(0.7 * sorted.length)]! };
  }
}
