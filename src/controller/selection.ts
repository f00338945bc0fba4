// The selection strategy `cheapest`, which says what it would cost a node to start or stop a role. It prefers idle
// nodes, and then those with few cached runs or few tasks that cannot be repeated. `assignRoles` calls it.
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
      const takesSlot = exclusive && node.dispatchers >= node.info.slots;
      return takesSlot ? 1 + taskCostOf(node) : (dispatcher?.busy ?? 0) / Math.max(1, node.info.slots);
    }
    // It is best to dispatch on a node that navigates, where a task's result and its successors share one commit.
    if (action === "stop") return taskCostOf(node) + node.navigators / 2;
    // The best node to start on has tasks waiting, then has workers already, and then navigates.
    const noWorkCost = dispatcher?.runnable?.length ? 0 : 4;
    return noWorkCost + (dispatcher?.processes ? 0 : 2) + (1 - node.navigators);
  },
};
