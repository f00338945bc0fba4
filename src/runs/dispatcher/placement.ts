import type { AttemptSpec } from "../../workflow/attempt.ts";
import type { ResourceEstimate } from "../../admission/admission.ts";

/**
 * Tasks share a slot only with their own kind. A heavy one would delay those that wait, large ones could fill a heap
 * between them, a crash among others would put an at-most-once task in doubt, and a suspect runs alone so that its next
 * crash is plainly its own. A timed task has a permit and a timeout. If it hangs, it keeps the permit until its neighbours
 * have ended and its process can be killed, so those must have timeouts too.
 */
export type WorkerKind = "light" | "timed" | "heavy" | "large" | "once" | "alone";

export interface WorkerNeed {
  kind: WorkerKind;
  /** Its share of a slot. */
  load: number;
  isBrief: boolean;
  /** It is only taken to be heavy. */
  isGuess: boolean;
}

/** A slot during one round of placing. It has no kind while it is idle. */
export interface WorkerBin<T> {
  kind: WorkerKind | undefined;
  load: number;
  /** One task has had its thread for long, so no more are queued behind it. */
  isStuck?: boolean;
  assigned: [T, isBrief: boolean][];
}

/** The places that a kind has, and whether it may have more. */
interface BinsOfKind<T> {
  kind: WorkerKind;
  bins: WorkerBin<T>[];
  mayGrow: boolean;
}

/** `heapBytes` is what a slot's heap can hold. */
export function needOf(
  { threadShare, isHeavy, bytes, isBrief, isGuess }: ResourceEstimate,
  heapBytes: number,
  spec?: AttemptSpec,
  isTimed = false,
): WorkerNeed {
  const heapShare = Math.min(1, (2 * bytes) / heapBytes);
  const isLarge = heapShare > 0.125;
  const byUse = isLarge ? "large" : isHeavy ? "heavy" : isTimed ? "timed" : "light";
  const kind = spec?.alone ? "alone" : spec?.once ? "once" : byUse;
  return {
    kind,
    load: isLarge ? Math.max(threadShare, heapShare) : threadShare,
    isBrief: isBrief && kind === "light",
    isGuess: !!isGuess && kind === "heavy",
  };
}

/**
 * Gives the tasks, in order, to the places, with at most `count` places for each kind. Says which found none, and how
 * many more places would help.
 */
export function assignTasks<T>(
  tasks: readonly T[],
  bins: WorkerBin<T>[],
  slots: number,
  needs: (task: T) => WorkerNeed,
): { unassigned: T[]; workersNeeded: number } {
  const unassigned: T[] = [];
  const usable = bins.filter((bin) => !bin.isStuck);
  const unmet = new Map<WorkerKind, number>();
  const freeSlots = (kind: WorkerKind): number => {
    const countIn = (some: WorkerBin<T>[]): number => some.filter((bin) => bin.kind === kind).length;
    // Tasks that wait need no core, so their slots may be replaced while they are stuck, once each.
    if (kind === "light") return Math.min(slots - countIn(usable), 2 * slots - countIn(bins));
    // The memory budget has already bounded the large ones.
    return (kind === "alone" ? Math.max(4, slots) : kind === "large" ? 4 * slots : slots) - countIn(bins);
  };
  /** It changes only when a place changes its kind, which is seldom. */
  let cached: BinsOfKind<T> | undefined;
  const binsOfKind = (kind: WorkerKind): BinsOfKind<T> => ({
    kind,
    bins:
      kind === "alone" ? [] : usable.filter((bin) => bin.kind === kind).slice(0, kind === "large" ? undefined : slots),
    mayGrow: freeSlots(kind) > 0,
  });
  for (const task of tasks) {
    const { kind, load, isBrief, isGuess } = needs(task);
    if (cached?.kind !== kind) cached = binsOfKind(kind);
    const { bins: ofKind, mayGrow } = cached;
    const emptiest = ofKind.reduce<WorkerBin<T> | undefined>((a, b) => (a && a.load <= b.load ? a : b), undefined);
    // Each new name that turns out to wait leaves a light slot behind, and would otherwise cost a process.
    const surplus = isGuess && freeSlots("light") < 0 ? usable.findLast((bin) => bin.kind === "light") : undefined;
    const idle = mayGrow ? (usable.find((bin) => !bin.kind) ?? surplus) : undefined;
    // Light tasks stay together while they can, since one large message costs less than two small ones.
    const fits = emptiest && emptiest.load + load <= (kind === "light" && !mayGrow ? Infinity : 1);
    const chosen = fits && (kind === "light" || !idle) ? emptiest : idle;
    // Tasks that compute are soon better off with a core each.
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
  const workersNeeded = [...unmet].reduce(
    (sum, [kind, load]) => sum + Math.max(0, Math.min(Math.ceil(load), freeSlots(kind))),
    0,
  );
  return { unassigned, workersNeeded };
}
