// Decides whose tasks a node starts when several share groups wait (policy/share-group.ts), from what each group has been
// measured to use. It is pure. The dispatcher's `FairClaims` tells it when tasks begin and end, and asks it for the order.
//
// Each thing that groups compete for has its own ledger, so that a tenant's use of one does not cost it its share of another:
//   the node     time on its slots. This orders the task queues, and the groups in a queue of tasks that compute
//   a queue      time in flight, for tasks that wait, since each such queue has its own adaptive limit
//   a limit      time with a permit, or the part of the rate, for each pair of a key and a group
import { priorityOf } from "../policy/share-group.ts";
import type { StepLimit } from "../workflow/graph.ts";
import type { AdmissionBottleneck, NextTurn } from "./allocate.ts";
import { compareWaiters, TurnOrder, type RankedWaiter, type Waiter } from "./turn-order.ts";
import { UseLedger, type Charge, type Use } from "./use-ledger.ts";

/** The resources that the tasks of one task queue need. */
export interface QueueDemand {
  signature: string;
  /** The slots that a task keeps busy while it runs. It is undefined until a task has been measured. */
  slots: number | undefined;
  /** Whether the node's slots are what the tasks wait for, and not the queue's own limit. */
  needsSlots: boolean;
  isPrefetched: boolean;
  /** The limit from which the tasks need permits, if they have one. */
  limit?: StepLimit;
}

/** The charges of one task in flight. */
export interface TaskShare {
  readonly priority: number;
  readonly node: Charge;
  readonly queue?: Charge;
  readonly limit?: { ledger: UseLedger; charge: Charge; weight: number; gapMs: number };
}

/** `queue` is the use that orders the groups within the task queue, which may be the node's. */
interface Entry extends RankedWaiter {
  node: Use;
  queue: Use;
  limit?: Use;
}

/** The engine's own work for a task. Without it, tasks that take microseconds would be almost free. */
const overheadMs = 0.05;

/** The waiters of one task queue in one allocation. Their order is worked out only if they do not all fit. */
export class QueueTurns {
  readonly demand: QueueDemand;
  readonly waiters: readonly Waiter[];
  readonly available: number;
  readonly #rank: () => Entry[];
  #entries: Entry[] | undefined;
  #order: TurnOrder<Entry> | undefined;

  constructor(demand: QueueDemand, waiters: readonly Waiter[], rank: () => Entry[]) {
    this.demand = demand;
    this.waiters = waiters;
    this.available = waiters.reduce((sum, { count }) => sum + count, 0);
    this.#rank = rank;
  }

  get entries(): Entry[] {
    return (this.#entries ??= this.#rank());
  }

  /** The turn that follows the first `taken` tasks, with its group's use of the node. */
  readonly nextTurn = (taken: number): NextTurn | undefined => {
    const turn = (this.#order ??= new TurnOrder(this.entries)).turnAt(taken);
    if (!turn) return undefined;
    const { priority, node } = turn.entry;
    const useMs = node.usedMs + node.pendingMs + (turn.before + taken - turn.from) * node.taskMs;
    return { priority, useMs, count: turn.from + turn.count - taken };
  };

  /** Whose tasks the first `count` are, in order. A limit may have room for fewer, so there the order always matters. */
  first(count: number): { waiter: Waiter; count: number }[] {
    if (count === 0) return [];
    if (count >= this.available && !this.demand.limit)
      return this.waiters.map((waiter) => ({ waiter, count: waiter.count }));
    const turns = (this.#order ??= new TurnOrder(this.entries)).first(count);
    return turns.map(({ entry, count }) => ({ waiter: entry.waiter, count }));
  }
}

/** The result of an allocation for one task queue. */
export interface ServedQueue {
  turns: QueueTurns;
  count: number;
  bottleneck?: AdmissionBottleneck;
}

export class GroupShares {
  readonly #node = new UseLedger();
  /** By a task queue's signature, and by a limit's name. The node's code bounds the number of both. */
  readonly #queues = new Map<string, UseLedger>();
  readonly #limits = new Map<string, UseLedger>();
  /** How many tasks of each priority are in flight. */
  readonly #inFlight = new Map<number, number>();
  #lowestPriority: number | undefined;

  /** The lowest priority that has a task in flight, or Infinity if there is none. */
  get lowestPriority(): number {
    return (this.#lowestPriority ??= [...this.#inFlight.keys()].reduce((a, b) => Math.min(a, b), Infinity));
  }

  /** Whether the group has no task in flight, and is less than `ms` ahead of the others in its use of the node. */
  isBehind(group: number, ms: number, now: number): boolean {
    return this.#node.tasksOf(group) === 0 && this.#node.useOf(group, now).usedMs < ms;
  }

  /** Records that a task is claimed. `cost` is how much it counts against its limit. */
  begin(demand: QueueDemand, task: Pick<Waiter, "group" | "limitId">, now: number, cost = 1): TaskShare {
    const { signature, slots = 0, isPrefetched, limit } = demand;
    const priority = priorityOf(task.group);
    this.#countTask(priority, 1);
    const node = this.#node.begin(task.group, priority, now, slots, isPrefetched);
    const queue = isPrefetched ? undefined : ledgerIn(this.#queues, signature).begin(task.group, priority, now, 1);
    if (!limit) return { priority, node, queue };
    // A task uses the larger of two parts: its time in the limit's places, and its time of the rate in all those places.
    const weight = limit.concurrency ? (limit.perSecond ? 1 : cost) : 0;
    const gapMs = limit.perSecond ? ((1000 * cost) / limit.perSecond) * (limit.concurrency ?? 1) : 0;
    const ledger = ledgerIn(this.#limits, limit.name);
    const charge = ledger.begin(pairKey(task), priority, now, weight);
    return { priority, node, queue, limit: { ledger, charge, weight, gapMs } };
  }

  /** `ranMs` is undefined if the task never began. `demand` may have changed since the task was claimed. */
  end({ signature, slots = 1 }: QueueDemand, share: TaskShare, now: number, ranMs: number | undefined): void {
    const { priority, node, queue, limit } = share;
    const used = (weight: number, leastMs = 0): number | undefined =>
      ranMs === undefined ? undefined : Math.max((ranMs + overheadMs) * weight, leastMs);
    this.#countTask(priority, -1);
    this.#node.end(node, now, used(slots));
    if (queue) ledgerIn(this.#queues, signature).end(queue, now, used(1));
    limit?.ledger.end(limit.charge, now, used(limit.weight, limit.gapMs));
  }

  turnsOf(demand: QueueDemand, waiters: readonly Waiter[], now: number): QueueTurns {
    return new QueueTurns(demand, waiters, () => this.#rank(demand, waiters, now));
  }

  /** The `count` waiters that should go first. */
  mostDeserving(demand: QueueDemand, waiters: readonly Waiter[], count: number, now: number): Waiter[] {
    const ranked = this.#rank(demand, waiters, now).sort((a, b) => compareWaiters(a, b));
    return ranked.slice(0, count).map(({ waiter }) => waiter);
  }

  /** Raises the ledgers' floors to the least use among those whom an allocation has left waiting. */
  recordAllocation(queues: readonly ServedQueue[]): void {
    const floors = new Map<UseLedger, Map<number, number>>();
    const lowerTo = (ledger: UseLedger, priority: number, usedMs: number): void => {
      const byPriority = floors.get(ledger) ?? new Map<number, number>();
      floors.set(ledger, byPriority.set(priority, Math.min(byPriority.get(priority) ?? Infinity, usedMs)));
    };
    for (const { turns, count, bottleneck } of queues) {
      const { limit } = turns.demand;
      const ledger = this.#queueLedger(turns.demand);
      if (!limit && count >= turns.available) {
        for (const priority of new Set(turns.waiters.map(({ group }) => priorityOf(group))))
          lowerTo(ledger, priority, Infinity);
        continue;
      }
      const taken = new Map<Waiter, number>();
      // The store may refuse a permit, so under a limit all count as waiting.
      for (const turn of limit ? [] : turns.first(count))
        taken.set(turn.waiter, (taken.get(turn.waiter) ?? 0) + turn.count);
      for (const { waiter, priority, node, queue, limit: ofLimit } of turns.entries) {
        const isServed = taken.get(waiter) === waiter.count;
        lowerTo(ledger, priority, isServed ? Infinity : queue.usedMs);
        if (bottleneck && bottleneck !== "limiter" && !isServed) lowerTo(this.#node, priority, node.usedMs);
        if (ofLimit) lowerTo(ledgerIn(this.#limits, limit!.name), priority, ofLimit.usedMs);
      }
    }
    for (const [ledger, byPriority] of floors)
      for (const [priority, usedMs] of byPriority) ledger.raiseFloor(priority, usedMs);
  }

  #queueLedger({ signature, needsSlots }: QueueDemand): UseLedger {
    return needsSlots ? this.#node : ledgerIn(this.#queues, signature);
  }

  #rank(demand: QueueDemand, waiters: readonly Waiter[], now: number): Entry[] {
    const ledger = this.#queueLedger(demand);
    const limitLedger = demand.limit && ledgerIn(this.#limits, demand.limit.name);
    const entries = waiters.map((waiter): Entry => {
      const node = this.#node.useOf(waiter.group, now);
      const queue = ledger === this.#node ? node : ledger.useOf(waiter.group, now);
      const limit = limitLedger?.useOf(pairKey(waiter), now);
      const { taskMs: stepMs, servedAt } = limit ?? queue;
      return {
        waiter,
        priority: priorityOf(waiter.group),
        useMs: totalOf(queue),
        stepMs,
        servedAt,
        node,
        queue,
        limit,
      };
    });
    if (limitLedger) rankUnderLimit(entries);
    return entries;
  }

  #countTask(priority: number, change: number): void {
    const before = this.#inFlight.get(priority) ?? 0;
    if (before + change > 0) this.#inFlight.set(priority, before + change);
    else this.#inFlight.delete(priority);
    if (before === 0 || before + change === 0) this.#lowestPriority = undefined;
  }
}

/**
 * Gives each waiter under a limit one number, such that three rules hold. The groups under one key go by their use of that
 * key. The keys of one group go by that use too. Groups under different keys go by their use of the task queue, so more
 * keys get a tenant no larger share. For that, each key takes its place from its leader, the group that goes first there.
 */
function rankUnderLimit(entries: Entry[]): void {
  const leaders = new Map<number | undefined, Entry>();
  const groups = new Map<number, { keys: number; leastMs: number }>();
  for (const entry of entries) {
    const { group, limitId } = entry.waiter;
    const useMs = totalOf(entry.limit!);
    const leader = leaders.get(limitId);
    if (!leader || (entry.priority - leader.priority || totalOf(leader.limit!) - useMs) > 0)
      leaders.set(limitId, entry);
    const { keys = 0, leastMs = Infinity } = groups.get(group) ?? {};
    groups.set(group, { keys: keys + 1, leastMs: Math.min(leastMs, useMs) });
  }
  for (const entry of entries) {
    const leader = leaders.get(entry.waiter.limitId)!;
    entry.useMs = totalOf(leader.queue) - groups.get(leader.waiter.group)!.leastMs + totalOf(entry.limit!);
    entry.stepMs *= groups.get(entry.waiter.group)!.keys;
  }
}

/** Orders task queues that may wait for the same limit, by the first waiter of each. */
export function compareAtLimit(a: QueueTurns, b: QueueTurns): number {
  const firstOf = ({ entries }: QueueTurns): RankedWaiter =>
    entries
      .map((entry) => ({ ...entry, useMs: totalOf(entry.limit!) }))
      .reduce((first, entry) => (compareWaiters(entry, first) < 0 ? entry : first));
  return compareWaiters(firstOf(a), firstOf(b));
}

function totalOf({ usedMs, pendingMs }: Use): number {
  return usedMs + pendingMs;
}

/** Names a group's tasks under one limit and key, or all of its tasks if they have no limit. */
export function pairKey({ group, limitId }: Pick<Waiter, "group" | "limitId">): number | string {
  return limitId === undefined ? group : `${group} ${limitId}`;
}

function ledgerIn(ledgers: Map<string, UseLedger>, name: string): UseLedger {
  let ledger = ledgers.get(name);
  if (!ledger) ledgers.set(name, (ledger = new UseLedger()));
  return ledger;
}
