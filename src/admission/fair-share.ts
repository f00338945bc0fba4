// Divides one resource among those who compete for it: the runs and the streams of a node, or the nodes of a machine.
// It is a pure function, which `Budget` calls. Running tasks are never stopped for fairness. Instead, the room that
// they free is left to whoever waits and has less than an equal share (max-min fairness).

/** A competitor whose tasks wait for the resource. */
export interface Contender {
  /** How much of the resource its tasks in flight take. */
  held: number;
  /** How much its next task needs. */
  need: number;
  /** The time since which it has waited without starting a task. */
  since: number;
}

/** Whether `a` goes before `b`. Equal holders take turns, which matters if there is room for only one task. */
function goesFirst(a: Contender, b: Contender): boolean {
  return a.held < b.held || (a.held === b.held && a.since < b.since);
}

export function hasTurn(own: Contender, others: readonly Contender[]): boolean {
  return !others.some((other) => goesFirst(other, own));
}

/** How much of `free` the contender `own` may take. */
export function fairRoom(free: number, own: Contender, others: readonly Contender[]): number {
  if (others.length === 0 || free === Infinity) return free;
  const share = others.reduce((sum, { held }) => sum + held, free + own.held) / (others.length + 1);
  // A task that is larger than an equal share must get its room too, when it is its turn.
  const owed = (other: Contender): number => Math.max(share - other.held, goesFirst(other, own) ? other.need : 0);
  const left = others.reduce((rest, other) => rest - owed(other), free);
  return hasTurn(own, others) ? Math.max(left, Math.min(free, own.need)) : left;
}
