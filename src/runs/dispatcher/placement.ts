// Decides which worker gets each task of a run, and how many more workers would help. It is a kind of bin packing, with
// a bin for each worker. The functions are pure, and `TaskPlacer` carries out their decisions.
import type { AttemptSpec } from "../../workflow/attempt.ts";
import type { ResourceEstimate } from "../../admission/resource-estimator.ts";

/**
 * Tasks share a worker only with tasks of their own kind:
 * - "light" tasks mostly wait.
 * - "heavy" tasks compute, and would delay the tasks that wait.
 * - "large" tasks take so much memory that a few of them could fill a worker's heap.
 * - "once" tasks run at most once, and another task's crash would put them in doubt.
 * - An "alone" task is suspected of a crash. It gets a worker to itself, so that its next crash is clearly its own.
 * - A "timed" task has a permit and a timeout. If it hangs, it keeps the permit until the worker's other tasks have
 *   ended and the worker can be killed, so those tasks must have timeouts too.
 */
export type WorkerKind = "light" | "timed" | "heavy" | "large" | "once" | "alone";

export interface WorkerNeed {
  kind: WorkerKind;
  /** The task's share of a worker's thread or heap. A worker is full at a load of 1. */
  load: number;
  /** The task is expected to take only microseconds. */
  isBrief: boolean;
  /** The task counts as heavy only because it has not been measured. */
  isGuess: boolean;
}

/** A worker during one call of `assignTasks`. It has no kind while it is idle. */
export interface WorkerBin<T> {
  kind: WorkerKind | undefined;
  load: number;
  /** One task has blocked the worker's thread for a long time, so no more tasks are queued behind it. */
  isStuck?: boolean;
  assigned: [T, isBrief: boolean][];
}

/**
 * Works out the kind of worker and the load for one task. `threadShare` and `bytes` are the task's estimated fraction
 * of a thread and its memory. `heapBytes` is the size of a worker's heap.
 */
export function needOf(
  { threadShare, isHeavy, bytes, isBrief, isGuess }: ResourceEstimate,
  heapBytes: number,
  spec?: AttemptSpec,
  isTimed = false,
): WorkerNeed {
  // A task counts with twice its estimated memory, and is large if fewer than eight such tasks fit in a heap.
  const heapShare = Math.min(1, (2 * bytes) / heapBytes);
  const isLarge = heapShare > 0.125;
  const byUse = isLarge ? "large" : isHeavy ? "heavy" : isTimed ? "timed" : "light";
  const kind = spec?.alone ? "alone" : spec?.once ? "once" : byUse;
  const load = isLarge ? Math.max(threadShare, heapShare) : threadShare;
  return { kind, load, isBrief: isBrief && kind === "light", isGuess: !!isGuess && kind === "heavy" };
}

/**
 * Adds the tasks, in order, to the bins. A kind gets about as many workers as there are `slots`; see `workersAllowed`.
 */
export function assignTasks<T>(
  tasks: readonly T[],
  bins: WorkerBin<T>[],
  slots: number,
  needs: (task: T) => WorkerNeed,
): { unassigned: T[]; workersNeeded: number } {
  const unassigned: T[] = [];
  const usable = bins.filter((bin) => !bin.isStuck);
  // For each kind, the load that would be better placed in new workers.
  const unmet = new Map<WorkerKind, number>();
  // How many more workers the kind may have. The result is negative if it has too many.
  const workersAllowed = (kind: WorkerKind): number => {
    const countIn = (some: WorkerBin<T>[]): number => some.filter((bin) => bin.kind === kind).length;
    // Tasks that wait need no core, so each of their workers may be replaced once while it is stuck.
    if (kind === "light") return Math.min(slots - countIn(usable), 2 * slots - countIn(bins));
    // Large tasks may have more workers than slots, since the node's memory budget has already bounded their number.
    return (kind === "alone" ? Math.max(4, slots) : kind === "large" ? 4 * slots : slots) - countIn(bins);
  };
  /** The bins of the previous task's kind. The cache is dropped when a bin changes its kind, which is rare. */
  let cached: { kind: WorkerKind; ofKind: WorkerBin<T>[]; mayGrow: boolean } | undefined;
  const binsOf = (kind: WorkerKind): WorkerBin<T>[] =>
    kind === "alone" ? [] : usable.filter((bin) => bin.kind === kind).slice(0, kind === "large" ? undefined : slots);
  for (const task of tasks) {
    const { kind, load, isBrief, isGuess } = needs(task);
    if (cached?.kind !== kind) cached = { kind, ofKind: binsOf(kind), mayGrow: workersAllowed(kind) > 0 };
    const { ofKind, mayGrow } = cached;
    const emptiest = ofKind.reduce<WorkerBin<T> | undefined>((a, b) => (a && a.load <= b.load ? a : b), undefined);
    // An unmeasured task gets a heavy worker, which becomes light if the task turns out to wait. Reusing such surplus
    // workers saves starting processes.
    const surplus = isGuess && workersAllowed("light") < 0 ? usable.findLast((bin) => bin.kind === "light") : undefined;
    const idle = mayGrow ? (usable.find((bin) => !bin.kind) ?? surplus) : undefined;
    // Light tasks stay together while they can, since one large message costs less than two small ones. A light worker
    // is filled beyond a load of 1 only if the kind may have no more workers.
    const fits = emptiest && emptiest.load + load <= (kind === "light" && !mayGrow ? Infinity : 1);
    const chosen = fits && (kind === "light" || !idle) ? emptiest : idle;
    // Heavy tasks run faster with a core each, so a heavy task that has to share a worker also counts as unmet.
    if (!chosen || (chosen === emptiest && kind === "heavy"))
      unmet.set(kind, (unmet.get(kind) ?? 0) + (kind === "alone" ? 1 : Math.max(load, 0.01)));
    if (!chosen) {
      unassigned.push(task);
      continue;
    }
    if (chosen.kind !== kind) cached = undefined;
    chosen.kind = kind;
    chosen.load += load;
    chosen.assigned.push([task, isBrief]);
  }
  let workersNeeded = 0;
  for (const [kind, load] of unmet) workersNeeded += Math.max(0, Math.min(Math.ceil(load), workersAllowed(kind)));
  return { unassigned, workersNeeded };
}
