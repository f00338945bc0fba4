import type { NodeState, RoleChange, SelectionStrategy, Split, Target } from "./strategies.ts";

/** Gives the nodes the target's roles, by the changes that the selection finds cheapest. */
export function assign(nodes: readonly NodeState[], target: Target, selection: SelectionStrategy): Split[] {
  const exclusive = !!target.exclusive;
  const seats = nodes.map((node) => ({ node, navigators: node.navigators, dispatchers: node.dispatchers }));
  type Seat = (typeof seats)[number];
  const total = (role: keyof Split): number => seats.reduce((sum, seat) => sum + seat[role], 0);
  const ranked = (role: RoleChange["role"], action: RoleChange["action"]): Seat[] =>
    seats
      .map((seat) => {
        const node = { ...seat.node, navigators: seat.navigators };
        return { seat, cost: selection.cost({ node, role, action, exclusive }) };
      })
      .sort((a, b) => a.cost - b.cost)
      .map(({ seat }) => seat);
  /** Moves the role's total towards the target, each node within its bounds. */
  const move = (role: RoleChange["role"], bounds: (seat: Seat) => [least: number, most: number]): void => {
    const key = `${role}s` as const;
    let missing = target[key] - total(key);
    for (const seat of missing === 0 ? [] : ranked(role, missing > 0 ? "start" : "stop")) {
      const [least, most] = bounds(seat);
      const count = Math.max(least, Math.min(most, seat[key] + missing));
      missing -= count - seat[key];
      seat[key] = count;
    }
  };

  move("navigator", () => [0, 1]);
  const capacity = (seat: Seat): number => Math.max(0, seat.node.info.slots - (exclusive ? seat.navigators : 0));
  for (const seat of seats) seat.dispatchers = Math.min(seat.dispatchers, capacity(seat));

  // Nodes with other code or labels may be the only ones for some task, so each kind keeps a dispatcher.
  const keepers = new Map<string, Seat>();
  const fitness = (seat: Seat): number => Math.sign(capacity(seat)) + Math.sign(seat.dispatchers);
  for (const seat of ranked("dispatcher", "stop")) {
    const { graphs, labels, slots } = seat.node.info;
    const kind = target.pinned ? "" : JSON.stringify([graphs, labels]);
    const rival = keepers.get(kind);
    if (slots > 0 && (!rival || fitness(seat) >= fitness(rival))) keepers.set(kind, seat);
  }
  const kept = new Set(keepers.values());
  // A navigator gives its slot up only as long as some other slot dispatches.
  for (const seat of kept) seat.dispatchers ||= 1;
  move("dispatcher", (seat) => [Number(kept.has(seat)), Math.max(Number(kept.has(seat)), capacity(seat))]);
  return seats.map(({ navigators, dispatchers }) => ({ navigators, dispatchers }));
}
