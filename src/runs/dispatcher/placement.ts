// Decides which worker gets each task of a run, and how many more workers would help. It is a kind of bin packing, with
// a bin for each worker. The functions are pure, and `TaskPlacer` carries out their decisions.
//
// Tasks of one kind and one timeout class form a group, and each group has workers of its own while the node has room
// for them. Without room, groups share workers where that is safe.
import type { AttemptSpec } from "../../workflow/attempt.ts";
import type { ResourceEstimate } from "../../admission/resource-estimator.ts";
import type { Leftover } from "../../worker/protocol.ts";

/**
 * - "light" tasks mostly wait.
 * - "heavy" tasks compute, and would delay the tasks that wait.
 * - "large" tasks take so much memory that a few of them could fill a worker's heap.
 * - "once" tasks run at most once, and another task's crash would put them in doubt. They share with no other kind.
 * - An "alone" task is suspected of a crash. It gets a worker to itself, so that its next crash is clearly its own.
 */
export type WorkerKind = "light" | "heavy" | "large" | "once" | "alone";

export interface WorkerNeed {
  kind: WorkerKind;
  /**
   * The power of ten of the task's timeout. A task that ignores its timeout can be ended only with its worker. The other
   * tasks there should therefore end at about the same time, and not be long ones that would have to start again.
   */
  timeoutClass: number;
  /** The task's share of a worker's thread or heap. A worker is full at a load of 1. */
  load: number;
  /** The task is expected to take only microseconds. */
  isBrief: boolean;
  /** The task counts as heavy only because it has not been measured. */
  isGuess: boolean;
  /** An earlier attempt may have left something behind in its worker that would make this one hang too. */
  isRetry: boolean;
}

/** A worker during one call of `assignTasks`. It has no kind while it is idle. */
export interface WorkerBin<T> {
  kind: WorkerKind | undefined;
  timeoutClass?: number;
  load: number;
  /** One task has blocked the worker's thread for a long time, so no more tasks are queued behind it. */
  isStuck?: boolean;
  /** What stopped tasks have left in the worker. Such a worker is killed as soon as it has no task. */
  leftover?: Leftover;
  /** The worker began so recently that leftover code is no reason to start another. */
  isYoung?: boolean;
  assigned: [T, isBrief: boolean][];
}

/** How many workers the dispatcher could get beside those that it has, counting those that are starting. */
export interface WorkerRoom {
  /** Within both the node's memory and its maximum of workers. */
  wanted: number;
  /** Within the maximum alone. This room is for tasks that could otherwise not run at all. */
  essential: number;
}

export interface Placement<T> {
  unassigned: T[];
  /** Those of `unassigned` that wait because the node has no room for another worker. */
  crowdedOut: T[];
  /** How many more workers would help, and how many of those are essential. */
  workersNeeded: WorkerRoom;
}

/** This is above the class of the longest timeout, which is 100 years. */
const noTimeoutClass = 13;
/**
 * This many tasks with a timeout fill a worker, however little they compute. Fewer take more workers. But tasks that have
 * begun cannot move, so more leave cores idle if they start to compute, and more are killed if one blocks the thread.
 */
const timedTasksPerWorker = 128;

/**
 * Works out the kind of worker and the load for one task. `threadShare` and `bytes` are the task's estimated fraction
 * of a thread and its memory. `heapBytes` is the size of a worker's heap.
 */
export function needOf(
  { threadShare, isHeavy, bytes, isBrief, isGuess }: ResourceEstimate,
  heapBytes: number,
  spec?: AttemptSpec,
  timeoutMs?: number,
): WorkerNeed {
  // A task counts with twice its estimated memory, and is large if fewer than eight such tasks fit in a heap.
  const heapShare = Math.min(1, (2 * bytes) / heapBytes);
  const isLarge = heapShare > 0.125;
  const byUse = isLarge ? "large" : isHeavy ? "heavy" : "light";
  const kind = spec?.alone ? "alone" : spec?.once ? "once" : byUse;
  return {
    kind,
    timeoutClass: timeoutMs && kind !== "alone" ? Math.floor(Math.log10(timeoutMs)) : noTimeoutClass,
    load: Math.max(threadShare, isLarge ? heapShare : 0, timeoutMs && !isBrief ? 1 / timedTasksPerWorker : 0),
    isBrief: isBrief && kind === "light",
    isGuess: !!isGuess && kind === "heavy",
    isRetry: !!spec && spec.attempt > 1,
  };
}

/** The workers of one group. */
interface Group<T> {
  /** The workers that take tasks. */
  open: WorkerBin<T>[];
  /** The workers that should get no more tasks, so that they can be killed. The oldest comes first. */
  draining: WorkerBin<T>[];
  count: number;
  /** How many more workers the group may have. It is negative if the group has too many. */
  allowed: number;
}

function groupOf<T>(bins: readonly WorkerBin<T>[], kind: WorkerKind, timeoutClass: number, slots: number): Group<T> {
  const own = bins.filter((bin) => bin.kind === kind && bin.timeoutClass === timeoutClass);
  const count = own.length;
  if (kind === "alone") return { open: [], draining: [], count, allowed: slots + 2 - count };
  // A draining worker may have tasks that take hours. So workers with only leftover code drain one after another, and
  // timeouts or cancels cost the group one more worker and not one each.
  const oldest = own.find((bin) => bin.leftover);
  const draining = own.filter((bin) => bin === oldest || bin.leftover === "urgent");
  const staying = own.filter((bin) => !draining.includes(bin));
  const open = staying.filter((bin) => !bin.isStuck);
  // Large tasks may have more workers than slots, since the node's memory budget has already bounded their number.
  if (kind === "large") return { open, draining, count, allowed: Infinity };
  // Tasks that wait need no core, so a stuck worker of theirs is replaced.
  let allowed = Math.min(slots - (kind === "light" ? open : staying).length, slots + 1 - count);
  // Tasks that wait may keep their workers for hours, so they leave as many workers as there are slots to other kinds.
  if (kind === "light" && count > 0)
    allowed = Math.min(allowed, Math.max(0, slots + 2 - bins.filter((bin) => bin.kind === kind).length));
  return { open: open.slice(0, slots), draining, count, allowed };
}

function emptiestOf<T>(bins: readonly WorkerBin<T>[]): WorkerBin<T> | undefined {
  return bins.reduce<WorkerBin<T> | undefined>((a, b) => (a && a.load <= b.load ? a : b), undefined);
}

/** Tasks that wait may fill a worker beyond a load of 1, if there is no other worker for them. */
function canSqueeze(bin: WorkerBin<unknown>, { kind, load }: WorkerNeed): boolean {
  return !bin.isStuck && (kind === "light" || bin.load + load <= 1 || (bin.kind === "light" && bin.load <= 1));
}

/** Chooses a draining worker for a task whose group has no open one. `canGrow` says that a new worker will come. */
function chooseDraining<T>({ draining }: Group<T>, need: WorkerNeed, canGrow: boolean): WorkerBin<T> | undefined {
  const youngest = draining.at(-1);
  if (!youngest || !canSqueeze(youngest, need)) return undefined;
  // An urgent worker may be put off only while an older one drains, whose replacement will then take its tasks.
  if (youngest.leftover === "urgent") return !canGrow && draining.length > 1 ? youngest : undefined;
  return canGrow && need.isRetry ? undefined : youngest;
}

/** Returns the workers of other groups that a task may share, the most alike first. */
function sharableBins<T>(bins: readonly WorkerBin<T>[], { kind, timeoutClass }: WorkerNeed): WorkerBin<T>[] {
  if (kind === "alone") return [];
  const distance = (bin: WorkerBin<T>): number =>
    Math.abs(bin.timeoutClass! - timeoutClass) + (bin.kind === kind ? 0 : noTimeoutClass);
  return bins
    .filter((bin) => bin.kind && bin.kind !== "alone" && (bin.kind === "once") === (kind === "once"))
    .filter((bin) => bin.leftover !== "urgent")
    .sort((a, b) => distance(a) - distance(b));
}

/** Adds the tasks, in order, to the bins, which come in the order in which their workers were acquired. */
export function assignTasks<T>(
  tasks: readonly T[],
  allBins: readonly WorkerBin<T>[],
  slots: number,
  room: WorkerRoom,
  needs: (task: T) => WorkerNeed,
): Placement<T> {
  const placement: Placement<T> = { unassigned: [], crowdedOut: [], workersNeeded: { wanted: 0, essential: 0 } };
  const bins = [...allBins];
  /** By group: the load that would be better placed in new workers, and whether the tasks can run nowhere else. */
  const unmet = new Map<string, { need: WorkerNeed; load: number; isEssential: boolean }>();
  /** The group of the previous task. The cache is dropped when a bin changes its group, which is rare. */
  let cached: { need: WorkerNeed; group: Group<T> } | undefined;
  let hasClosedBin = false;

  for (const task of tasks) {
    const need = needs(task);
    const { kind, timeoutClass, load } = need;
    if (cached?.need.kind !== kind || cached.need.timeoutClass !== timeoutClass)
      cached = { need, group: groupOf(bins, kind, timeoutClass, slots) };
    const { group } = cached;
    const idle = group.allowed > 0 ? (bins.find((bin) => !bin.kind) ?? surplusFor(need, bins, slots)) : undefined;
    const canGrow = group.allowed > 0 && (!!idle || room.wanted > 0);
    const emptiest = emptiestOf(group.open);
    // Light tasks stay together while they can, since one large message costs less than two small ones.
    const fits = emptiest && (canGrow ? emptiest.load + load <= 1 : canSqueeze(emptiest, need));
    const own = fits && (kind === "light" || !idle) ? emptiest : idle;
    let chosen = own ?? (emptiest ? undefined : chooseDraining(group, need, canGrow));
    // A worker whose tasks have timeouts will soon have drained, so waiting for it is better than sharing.
    const mustShare =
      !chosen && !canGrow && group.count === (timeoutClass < noTimeoutClass ? 0 : group.draining.length);
    const sharable = mustShare ? sharableBins(bins, need) : [];
    chosen ??= sharable.find((bin) => canSqueeze(bin, need));
    const isEssential = mustShare && sharable.length === 0 && group.count === 0;

    // Heavy tasks run faster with a core each, so a heavy task that has to share a worker also counts as unmet.
    const wantsNewWorker = !own && !(chosen?.isYoung && group.draining.includes(chosen));
    if (group.allowed > 0 && (wantsNewWorker || (chosen && chosen !== idle && kind === "heavy"))) {
      const key = `${kind} ${timeoutClass}`;
      const before = unmet.get(key)?.load ?? 0;
      unmet.set(key, { need, load: before + (kind === "alone" ? 1 : Math.max(load, 0.01)), isEssential });
    }
    if (chosen) {
      // The worker's group changes if it was idle, or if it no longer has only tasks that wait.
      if (chosen === idle || (chosen.kind === "light" && kind !== "light")) [chosen.kind, cached] = [kind, undefined];
      if (chosen === idle) chosen.timeoutClass = timeoutClass;
      chosen.load += load;
      chosen.assigned.push([task, need.isBrief && chosen.kind === "light"]);
      continue;
    }
    placement.unassigned.push(task);
    if (canGrow || (isEssential && room.essential > 0)) continue;
    if (group.allowed > 0 || !emptiest) placement.crowdedOut.push(task);
    // A busy worker might never become idle by itself, so the one that is likely to finish first gets no later task.
    if (!isEssential || hasClosedBin || bins.length === 0) continue;
    const donor = emptiestOf(bins.filter((bin) => bin.kind === "heavy")) ?? emptiestOf(bins)!;
    bins.splice(bins.indexOf(donor), 1);
    [hasClosedBin, cached] = [true, undefined];
  }

  for (const { need, load, isEssential } of unmet.values()) {
    const { allowed } = groupOf(allBins, need.kind, need.timeoutClass, slots);
    placement.workersNeeded.wanted += Math.max(0, Math.min(Math.ceil(load), allowed));
    if (isEssential && placement.workersNeeded.essential < room.essential) placement.workersNeeded.essential++;
  }
  return placement;
}

/**
 * An unmeasured task gets a heavy worker, which becomes light if the task turns out to wait. Reusing such surplus workers
 * saves starting processes.
 */
function surplusFor<T>(need: WorkerNeed, bins: readonly WorkerBin<T>[], slots: number): WorkerBin<T> | undefined {
  if (!need.isGuess) return undefined;
  const { timeoutClass } = need;
  const light = bins.filter(
    (bin) => bin.kind === "light" && bin.timeoutClass === timeoutClass && !bin.isStuck && !bin.leftover,
  );
  return light.length > slots ? light.at(-1) : undefined;
}
