// Divides a node's free cores, memory and task count among the task queues that have work waiting. It is a pure
// function, which `Budget` calls for runs and streams alike.
//
// Each queue's `TaskLimiter` estimates the cores and memory of one task, and limits how many may call their service at
// once.
import TinyQueue from "tinyqueue";
import type { Step } from "../workflow/graph.ts";
import type { FileBacklog } from "./file-window.ts";
import type { MemoryEstimator } from "./memory-estimator.ts";
import type { TaskLimiter } from "./task-limiter.ts";

/** The tasks of one signature that the dispatcher or a stream runs. */
export interface BudgetQueue {
  signature: string;
  workflow: string;
  step: Step;
  /** How many have begun and not ended. The budget keeps this count. */
  inFlight: number;
  /** For a step that makes files: the most tasks that may be in flight now, and the backlog that decides it. */
  fileLimit?: { max: number; backlog: FileBacklog };
}

/** An offer: the tasks of one queue that are waiting to start. */
export interface QueueOffer {
  queue: BudgetQueue;
  /** The rank of the first task. Lower goes first. */
  rank: number;
  /** How many are waiting. It is Infinity for jobs in the store, which does not count them. */
  available: number;
  /** Says whose tasks follow the first `taken`, if share groups compete. Either all offers have this, or none has. */
  nextTurn?: (taken: number) => NextTurn | undefined;
}

/** The next `count` tasks of an offer are those of a share group with this priority and this use of the node. */
export interface NextTurn {
  priority: number;
  useMs: number;
  count: number;
}

/** An amount of resources: either free for more tasks, or taken by the tasks in flight. */
export interface Resources {
  /** Tasks that compute and tasks that mostly wait have separate cores, so that neither kind can shut the other out. */
  computeCores: number;
  ioCores: number;
  bytes: number;
  tasks: number;
  /** Tasks with the effect "at-most-once", which a crash would put in doubt. */
  atMostOnce: number;
}

export interface FreeResources extends Resources {
  /**
   * `bytes` counts the guesses about other tasks in full. Less of them counts against tasks of a known size, and hardly
   * any against the first task of a queue.
   */
  bytesIfKnown: number;
  bytesIfFirst: number;
  /** The memory that tasks really take on this node and on its neighbours. It is Infinity if another's turn is due. */
  takenBytes: { node: number; neighbours: number };
}

export interface ResourcesInUse extends Resources {
  coresByWorkflow: Map<string, number>;
}

/** The cores that each task of a queue takes, and of which kind. */
export interface CoreNeed {
  cores: number;
  kind: "computeCores" | "ioCores";
}

/**
 * The reason why no more tasks of a queue may start. "doubt" is the node's maximum of at-most-once tasks, and "files" is
 * the backpressure on a step that makes files.
 */
export type AdmissionBottleneck = "limiter" | "cores" | "memory" | "tasks" | "doubt" | "files";

export interface QueueAllocation<Offer = QueueOffer> {
  offer: Offer;
  /** How many tasks may start. */
  count: number;
  /** It is absent if all waiting tasks may start. */
  bottleneck?: AdmissionBottleneck;
}

/** An offer with the estimated size of its tasks. `limit` is the most tasks that the limiter allows in flight. */
type SizedOffer<Offer> = { offer: Offer; limiter: TaskLimiter; limit: number; need: CoreNeed };
type Allocating<Offer> = SizedOffer<Offer> & QueueAllocation<Offer>;

/**
 * A task that needs less than this may start even when the budget is used up. Higher values delay fewer tasks, but
 * overcommit more.
 */
export const negligible = { cores: 0.1, bytes: 16 * 2 ** 20 };
/** A node whose tasks take less memory than this counts as empty. */
export const littleBytes = 4 * negligible.bytes;
const noMemory = { bytes: 0, bytesIfKnown: 0, bytesIfFirst: 0, takenBytes: { node: Infinity, neighbours: 0 } };

/**
 * Says how many tasks of each offer may start, in the order of `demands`. `used` is what the caller's tasks in flight
 * take.
 *
 * The workflow that uses the fewest cores goes first, and within a workflow the oldest work. Each offer gets an even
 * share, and a second pass hands out what is left. A task that does not fit keeps later tasks from taking the resource
 * that it waits for. A task that is larger than the whole budget runs alone.
 *
 * If share groups compete and their tasks do not all fit, the groups' turns replace the even shares.
 */
export function allocate<Offer extends QueueOffer>(
  demands: readonly SizedOffer<Offer>[],
  free: FreeResources,
  used: ResourcesInUse,
): QueueAllocation<Offer>[] {
  const even = divide(demands, free, used, false);
  const isContested = even.length > 1 && even.some(({ offer, bottleneck }) => offer.nextTurn && bottleneck);
  return isContested ? divide(demands, free, used, true) : even;
}

function divide<Offer extends QueueOffer>(
  demands: readonly SizedOffer<Offer>[],
  free: FreeResources,
  used: ResourcesInUse,
  isByTurns: boolean,
): QueueAllocation<Offer>[] {
  const allocations = demands.map((demand): Allocating<Offer> => ({ count: 0, ...demand }));
  const ordered = byNeed(allocations, used);
  // The tasks that this call has allowed so far.
  const added = new Map<TaskLimiter, number>();
  const left = { ...free };
  // The memory that this call has given out, without the part that is a lasting guess.
  let firmBytes = 0;
  // A queue of tasks that mostly wait is guaranteed half of an even share of `ioCores`. Without this minimum, a queue
  // of very short tasks would at once reuse all the cores that it frees, and keep the other queues at one task each.
  const ioCoresMin = (free.ioCores + used.ioCores) / ordered.length / 2;

  /** Gives the offer up to `wanted` tasks, within one of `sharerCount` parts of `share`, and returns how many. */
  const give = (allocation: Allocating<Offer>, wanted: number, share: FreeResources, sharerCount: number): number => {
    const { offer, limiter, limit, need } = allocation;
    const { effect, resources } = offer.queue.step;
    const inFlight = limiter.inFlight + (added.get(limiter) ?? 0);
    let count = Math.min(wanted, offer.available - allocation.count);
    allocation.bottleneck = undefined;
    // Lowers `count` to `max` and records why. Returns whether any task may still start.
    const capAt = (max: number, bottleneck: AdmissionBottleneck): boolean => {
      if (max < count) [count, allocation.bottleneck] = [max, bottleneck];
      return count > 0;
    };
    const isAtMostOnce = effect === "at-most-once";
    if (isAtMostOnce && !capAt(Math.min(left.atMostOnce, Math.ceil(share.atMostOnce / sharerCount)), "doubt")) return 0;
    const { fileLimit, inFlight: ownInFlight } = offer.queue;
    if (fileLimit && !capAt(fileLimit.max - ownInFlight - (added.get(limiter) ?? 0), "files")) return 0;
    if (!capAt(limit - inFlight, "limiter")) return 0;
    if (!capAt(Math.min(left.tasks, Math.ceil(share.tasks / sharerCount)), "tasks")) return 0;

    const [coresEach, kind] = [Math.max(need.cores, 1e-6), need.kind];
    // Cores that the user reserved must fit in full. Measured cores are estimates, so the last task may exceed them.
    const fitting = resources?.cpus
      ? Math.floor((left[kind] + negligible.cores) / coresEach)
      : Math.ceil((left[kind] - negligible.cores) / coresEach);
    const fair = Math.max(1, Math.floor(share[kind] / sharerCount / coresEach));
    // Tasks that wait always get their minimum share. A task that computes may always start if no other task
    // computes.
    const guaranteed =
      kind === "ioCores"
        ? Math.max(1, Math.floor(ioCoresMin / coresEach)) - inFlight
        : Number(used.computeCores === 0 && left[kind] === free[kind]);
    if (!capAt(Math.max(Math.min(fitting, fair), guaranteed), "cores")) {
      left[kind] = 0;
      return 0;
    }
    const { memory } = limiter;
    // If the queue has nothing in flight and hardly any memory is in use, one task may start even if it does not fit.
    // A node never waits for its neighbours because of a guess.
    const { node, neighbours } = left.takenBytes;
    const isAlone = node + firmBytes + (memory.bytes > negligible.bytes ? neighbours : 0) < littleBytes;
    const mayStartFirst = inFlight === 0 && (isAlone || memory.reservedBytes(1) <= left.bytesIfFirst - firmBytes);
    const fit = fitInMemory(memory, inFlight, count, memory.isKnown ? left.bytesIfKnown : left.bytes);
    if (!capAt(Math.max(fit, Number(mayStartFirst)), "memory")) {
      // A queue that has nothing in flight keeps the later offers from taking the memory that it waits for.
      if (inFlight === 0) Object.assign(left, noMemory);
      return 0;
    }
    allocation.count += count;
    added.set(limiter, (added.get(limiter) ?? 0) + count);
    left[kind] -= count * coresEach;
    const bytes = memory.reservedBytes(inFlight + count) - memory.reservedBytes(inFlight);
    left.bytes -= bytes;
    left.bytesIfKnown -= bytes;
    firmBytes += memory.firmBytes(inFlight + count) - memory.firmBytes(inFlight);
    left.tasks -= count;
    if (isAtMostOnce) left.atMostOnce -= count;
    return count;
  };

  if (isByTurns) serveInTurn(ordered, (allocation, wanted) => give(allocation, wanted, left, 1));
  // The first pass divides the resources among all offers. In the second pass, each offer may take all that is left.
  else
    for (const sharerCount of [ordered.length, 1]) {
      const share = { ...left };
      for (const allocation of ordered) give(allocation, Infinity, share, sharerCount);
    }
  return allocations;
}

function byNeed<Demand extends SizedOffer<QueueOffer>>(demands: readonly Demand[], used: ResourcesInUse): Demand[] {
  const coresOf = ({ offer }: Demand): number => used.coresByWorkflow.get(offer.queue.workflow) ?? 0;
  // A task that was never measured may need no core at all, and running one is the way to find out.
  const isUntried = ({ limiter }: Demand): number => Number(limiter.estimate.isGuess && limiter.inFlight === 0);
  return demands.toSorted(
    (a, b) => coresOf(a) - coresOf(b) || isUntried(b) - isUntried(a) || a.offer.rank - b.offer.rank,
  );
}

/** Serves the turns of all offers by priority, and then by least use. An offer drops out once it gets nothing. */
function serveInTurn<Allocation extends QueueAllocation>(
  ordered: readonly Allocation[],
  give: (allocation: Allocation, wanted: number) => number,
): void {
  type Place = NextTurn & { index: number };
  const heap = new TinyQueue<Place>([], (a, b) => b.priority - a.priority || a.useMs - b.useMs || a.index - b.index);
  const enqueue = (index: number): void => {
    const { offer, count } = ordered[index]!;
    const turn = offer.nextTurn!(count);
    if (turn) heap.push({ ...turn, index });
  };
  ordered.forEach((_, index) => enqueue(index));
  for (let place; (place = heap.pop());) if (give(ordered[place.index]!, place.count) > 0) enqueue(place.index);
}

/** How many more tasks, up to `count`, fit in `bytes` beside those in flight. */
function fitInMemory(memory: MemoryEstimator, inFlight: number, count: number, bytes: number): number {
  // The tasks of a queue may always take a negligible amount together.
  const total = Math.max(memory.reservedBytes(inFlight) + Math.max(0, bytes), negligible.bytes);
  if (memory.reservedBytes(inFlight + count) <= total) return count;
  // Until their memory is known, each of several tasks reserves more than a single task does.
  return Math.min(count, Math.floor(total / (memory.reservedBytes(2) / 2)) - inFlight);
}
