// The default rule for choosing the nodes that change roles (the selection strategy `cheapest`). It says what it would
// cost a node to start or stop a role. It prefers idle nodes, and then those with few cached runs or few tasks that
// cannot be repeated. `assignRoles` calls it. A node's `report` is the status that came with its last heartbeat, in
// which `busy` is how many slots a role keeps busy.
import type { NodeState, SelectionStrategy } from "./strategies.ts";

/**
 * Stopping one task that may be repeated costs 1. A task that must not be repeated costs far more, because the node has
 * to wait for it. A cached run costs little, because it only has to be read again.
 */
const weights = { unrepeatable: 1000, cachedRun: 0.01 };

function taskCostOf({ report }: NodeState): number {
  const { running = 0, unrepeatable = 0 } = report?.dispatcher ?? {};
  return running + weights.unrepeatable * unrepeatable;
}

export const cheapestStrategy: SelectionStrategy = {
  cost({ node, role, action, exclusive }) {
    const { navigator, dispatcher } = node.report ?? {};
    if (role === "navigator") {
      if (action === "stop") return weights.cachedRun * (navigator?.cachedRuns ?? 0) + (navigator?.busy ?? 0);
      // With `exclusive`, a navigator needs a slot to itself. `dispatchers` is the number of slots that run tasks, so a
      // full node would have to stop tasks.
      const takesSlot = exclusive && node.dispatchers >= node.info.slots;
      return takesSlot ? 1 + taskCostOf(node) : (dispatcher?.busy ?? 0) / Math.max(1, node.info.slots);
    }
    // It is best to dispatch on a node that navigates, where a task's result and its successors share one commit.
    if (action === "stop") return taskCostOf(node) + node.navigators / 2;
    // The best node to start on has tasks waiting (`runnable`), then has workers already (`processes`), and then
    // navigates. The costs 4, 2 and 1 make each of these outweigh all that follow it.
    const noWorkCost = dispatcher?.runnable?.length ? 0 : 4;
    return noWorkCost + (dispatcher?.processes ? 0 : 2) + (1 - node.navigators);
  },
};
