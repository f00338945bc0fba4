import type { NodeState, RoleChange, SelectionStrategy, Split, Target } from "./strategies.ts";

/** Gives the nodes the target's roles, by the changes that the selection finds cheapest. */
export function assignRoles(nodes: readonly NodeState[], target: Target, selection: SelectionStrategy): Split[] {
  const exclusive = !!target.exclusive;
  const entries = nodes.map((node) => ({ node, navigators: node.navigators, dispatchers: node.dispatchers }));
  type NodeRoles = (typeof entries)[number];
  const total = (role: keyof Split): number => entries.reduce((sum, entry) => sum + entry[role], 0);
  const ranked = (role: RoleChange["role"], action: RoleChange["action"]): NodeRoles[] =>
    entries
      .map((entry) => {
        const node = { ...entry.node, navigators: entry.navigators };
        return { entry, cost: selection.cost({ node, role, action, exclusive }) };
      })
      .sort((a, b) => a.cost - b.cost)
      .map(({ entry }) => entry);
  /** Moves the role's total towards the target, each node within its bounds. */
  const adjustRole = (role: RoleChange["role"], bounds: (entry: NodeRoles) => [least: number, most: number]): void => {
    const key = `${role}s` as const;
    let missing = target[key] - total(key);
    for (const entry of missing === 0 ? [] : ranked(role, missing > 0 ? "start" : "stop")) {
      const [min, max] = bounds(entry);
      const count = Math.max(min, Math.min(max, entry[key] + missing));
      missing -= count - entry[key];
      entry[key] = count;
    }
  };

  adjustRole("navigator", () => [0, 1]);
  const capacity = (entry: NodeRoles): number =>
    Math.max(0, entry.node.info.slots - (exclusive ? entry.navigators : 0));
  for (const entry of entries) entry.dispatchers = Math.min(entry.dispatchers, capacity(entry));

  // Nodes with other code or labels may be the only ones for some task, so each kind keeps a dispatcher.
  const requiredByKind = new Map<string, NodeRoles>();
  const score = (entry: NodeRoles): number => Math.sign(capacity(entry)) + Math.sign(entry.dispatchers);
  for (const entry of ranked("dispatcher", "stop")) {
    const { graphs, labels, slots } = entry.node.info;
    const kind = target.pinned ? "" : JSON.stringify([graphs, labels]);
    const current = requiredByKind.get(kind);
    if (slots > 0 && (!current || score(entry) >= score(current))) requiredByKind.set(kind, entry);
  }
  const required = new Set(requiredByKind.values());
  // A navigator gives its slot up only as long as some other slot dispatches.
  for (const entry of required) entry.dispatchers ||= 1;
  adjustRole("dispatcher", (entry) => [
    Number(required.has(entry)),
    Math.max(Number(required.has(entry)), capacity(entry)),
  ]);
  return entries.map(({ navigators, dispatchers }) => ({ navigators, dispatchers }));
}
