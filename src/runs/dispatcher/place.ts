import type { AttemptSpec } from "../../workflow/attempt.ts";
import type { Shape } from "../../admission/admission.ts";

/**
 * Tasks share a slot only with their own kind. A heavy one would delay those that wait, large ones could fill a heap
 * between them, a crash among others would put an at-most-once task in doubt, and a suspect runs alone so that its next
 * crash is plainly its own. A timed task has a permit and a timeout. If it hangs, it keeps the permit until its neighbours
 * have ended and its process can be killed, so those must have timeouts too.
 */
export type Kind = "light" | "timed" | "heavy" | "large" | "once" | "alone";

export interface Need {
  kind: Kind;
  /** Its share of a slot. */
  load: number;
  brief: boolean;
  /** It is only taken to be heavy. */
  unseen: boolean;
}

/** A slot during one round of placing. It has no kind while it is idle. */
export interface Place<T> {
  kind: Kind | undefined;
  load: number;
  /** One task has had its thread for long, so no more are queued behind it. */
  stuck?: boolean;
  given: [T, brief: boolean][];
}

/** The places that a kind has, and whether it may have more. */
interface Survey<T> {
  kind: Kind;
  own: Place<T>[];
  mayGrow: boolean;
}

/** `heapBytes` is what a slot's heap can hold. */
export function needOf(
  { thread, heavy, bytes, brief, unseen }: Shape,
  heapBytes: number,
  spec?: AttemptSpec,
  timed = false,
): Need {
  const ofHeap = Math.min(1, (2 * bytes) / heapBytes);
  const large = ofHeap > 0.125;
  const byUse = large ? "large" : heavy ? "heavy" : timed ? "timed" : "light";
  const kind = spec?.alone ? "alone" : spec?.once ? "once" : byUse;
  return {
    kind,
    load: large ? Math.max(thread, ofHeap) : thread,
    brief: brief && kind === "light",
    unseen: !!unseen && kind === "heavy",
  };
}

/**
 * Gives the tasks, in order, to the places, with at most `count` places for each kind. Says which found none, and how
 * many more places would help.
 */
export function place<T>(
  tasks: readonly T[],
  places: Place<T>[],
  count: number,
  needs: (task: T) => Need,
): { unplaced: T[]; lacking: number } {
  const unplaced: T[] = [];
  const open = places.filter((one) => !one.stuck);
  const unmet = new Map<Kind, number>();
  const vacancies = (kind: Kind): number => {
    const among = (some: Place<T>[]): number => some.filter((one) => one.kind === kind).length;
    // Tasks that wait need no core, so their slots may be replaced while they are stuck, once each.
    if (kind === "light") return Math.min(count - among(open), 2 * count - among(places));
    // The memory budget has already bounded the large ones.
    return (kind === "alone" ? Math.max(4, count) : kind === "large" ? 4 * count : count) - among(places);
  };
  /** It changes only when a place changes its kind, which is seldom. */
  let known: Survey<T> | undefined;
  const survey = (kind: Kind): Survey<T> => ({
    kind,
    own: kind === "alone" ? [] : open.filter((one) => one.kind === kind).slice(0, kind === "large" ? undefined : count),
    mayGrow: vacancies(kind) > 0,
  });
  for (const task of tasks) {
    const { kind, load, brief, unseen } = needs(task);
    if (known?.kind !== kind) known = survey(kind);
    const { own, mayGrow } = known;
    const least = own.reduce<Place<T> | undefined>((a, b) => (a && a.load <= b.load ? a : b), undefined);
    // Each new name that turns out to wait leaves a light slot behind, and would otherwise cost a process.
    const surplus = unseen && vacancies("light") < 0 ? open.findLast((one) => one.kind === "light") : undefined;
    const idle = mayGrow ? (open.find((one) => !one.kind) ?? surplus) : undefined;
    // Light tasks stay together while they can, since one large message costs less than two small ones.
    const fits = least && least.load + load <= (kind === "light" && !mayGrow ? Infinity : 1);
    const chosen = fits && (kind === "light" || !idle) ? least : idle;
    // Tasks that compute are soon better off with a core each.
    if (!chosen || (chosen === least && kind === "heavy"))
      unmet.set(kind, (unmet.get(kind) ?? 0) + (kind === "alone" ? 1 : Math.max(load, 0.01)));
    if (!chosen) {
      unplaced.push(task);
      continue;
    }
    if (chosen.kind !== kind) known = undefined;
    chosen.kind = kind;
    chosen.load += load;
    chosen.given.push([task, brief]);
  }
  const lacking = [...unmet].reduce(
    (sum, [kind, load]) => sum + Math.max(0, Math.min(Math.ceil(load), vacancies(kind))),
    0,
  );
  return { unplaced, lacking };
}
