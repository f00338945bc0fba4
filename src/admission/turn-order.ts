// Puts the waiting tasks of one task queue in the order in which they should start: strictly by priority, and within a
// priority the least use first, counting the tasks that come earlier in the order. It is pure, and works out only as much
// of the order as `GroupShares` asks for.
import TinyQueue from "tinyqueue";

/** The tasks of one share group that wait in a task queue. If they need permits, they are under one limit and key. */
export interface Waiter {
  group: number;
  limitId?: number;
  /** The rank of the first task. */
  rank: number;
  /** The count is Infinity if many tasks wait. */
  count: number;
}

/** A waiter with its place in the order. Each task that it gets adds `stepMs` to `useMs`. */
export interface RankedWaiter {
  waiter: Waiter;
  priority: number;
  useMs: number;
  stepMs: number;
  servedAt: number;
}

/** Consecutive tasks of one waiter. `from` counts the tasks of all earlier turns, and `before` the waiter's own. */
export interface PlannedTurn<Entry> {
  entry: Entry;
  count: number;
  from: number;
  before: number;
}

/**
 * A turn has one task, and one more for this many that its waiter has had. A higher number follows the shares more closely
 * within one batch, but needs more turns.
 */
const tasksPerGrowth = 4;

export function compareWaiters(a: RankedWaiter, b: RankedWaiter, aTaken = 0, bTaken = 0): number {
  return (
    b.priority - a.priority ||
    a.useMs + aTaken * a.stepMs - (b.useMs + bTaken * b.stepMs) ||
    // Users with equal use take turns. Two users that were never served have a difference of NaN, which counts as equal.
    a.servedAt - b.servedAt ||
    a.waiter.rank - b.waiter.rank
  );
}

export class TurnOrder<Entry extends RankedWaiter> {
  readonly #heap: TinyQueue<{ entry: Entry; taken: number }>;
  readonly #turns: PlannedTurn<Entry>[] = [];
  #planned = 0;

  constructor(entries: readonly Entry[]) {
    const items = entries.map((entry) => ({ entry, taken: 0 }));
    this.#heap = new TinyQueue(items, (a, b) => compareWaiters(a.entry, b.entry, a.taken, b.taken));
  }

  /** The turn that holds the task at this position. */
  turnAt(position: number): PlannedTurn<Entry> | undefined {
    this.#planUpTo(position + 1);
    return position < this.#planned ? this.#turns.findLast(({ from }) => from <= position) : undefined;
  }

  /** The turns of the first `count` tasks. */
  first(count: number): PlannedTurn<Entry>[] {
    this.#planUpTo(count);
    const turns = this.#turns.filter(({ from }) => from < count);
    return turns.map((turn) => ({ ...turn, count: Math.min(turn.count, count - turn.from) }));
  }

  #planUpTo(total: number): void {
    for (let next; this.#planned < total && (next = this.#heap.pop());) {
      const { entry, taken } = next;
      const count = Math.min(entry.waiter.count - taken, 1 + Math.floor(taken / tasksPerGrowth));
      this.#turns.push({ entry, count, from: this.#planned, before: taken });
      this.#planned += count;
      if (taken + count < entry.waiter.count) this.#heap.push({ entry, taken: taken + count });
    }
  }
}
