// Phase 3 of the heuristic in three-phases.ts. It removes transfers from the critical path, longest first, for as long
// as that helps (hill climbing). A mapping says which tasks are in which clusters, and a solution is a mapping with its
// times. A `PlacedCopy` is one task (`node`) in one cluster, and its `lastInput` is the producer whose value came last.
// The budget is the effort that the search may spend.
import { MappingDraft } from "../mapping-draft.ts";
import { type Mapping, mergeClusters, priorityOrder } from "../mapping.ts";
import { trackBudget, type Problem } from "../problem.ts";
import type { PlacedCopy } from "../timetable/builder.ts";
import { criticalChain } from "../timetable/critical-chain.ts";
import { costOf, type Solution, scheduleMapping } from "../timetable/timetabler.ts";

export function shortenPath(problem: Problem, start: Solution, budget: number): Solution {
  const spentShare = trackBudget(problem, budget);
  let best = start;
  for (let improved = true; improved && spentShare() < 1;) {
    improved = false;
    for (const { producer, consumer } of criticalTransfers(problem, best)) {
      for (const { clustersOf, replicas } of waysToAvoidTransfer(best.mapping, producer, consumer)) {
        // The tasks are sorted again for the new clusters, which counts as four visits to each task and edge. An empty
        // `notBefore` means that no task is delayed.
        const mapping = { clustersOf, replicas, order: priorityOrder(problem.dag, clustersOf), notBefore: [] };
        problem.counter.spent += 4 * problem.dag.size;
        const trial = scheduleMapping(problem, mapping, best.latency);
        // If several paths are critical, shortening one of them leaves the latency unchanged, but still lowers
        // `costOf`, which also counts the other paths. `epsilon` allows for rounding errors.
        if (!trial || costOf(trial) >= costOf(best) - problem.dag.epsilon) continue;
        best = trial;
        improved = true;
      }
      if (improved || spentShare() >= 1) break;
    }
  }
  return best;
}

function criticalTransfers(problem: Problem, current: Solution): { producer: PlacedCopy; consumer: PlacedCopy }[] {
  return criticalChain(problem, current)
    .flatMap((consumer) => {
      const producer = consumer.lastInput;
      return producer && producer.cluster !== consumer.cluster ? [{ producer, consumer }] : [];
    })
    .sort((a, b) => b.consumer.start - b.producer.end - (a.consumer.start - a.producer.end));
}

/**
 * Returns the mappings that avoid a transfer. The first merges the two clusters, and the others duplicate the producer
 * with zero to three of the ancestors that it waited for.
 */
function waysToAvoidTransfer(mapping: Mapping, producer: PlacedCopy, consumer: PlacedCopy): Mapping[] {
  const ways = [mergeClusters(mapping, [[producer.cluster, consumer.cluster]])];
  let ancestor: PlacedCopy | undefined = producer;
  for (let copied = mapping; ancestor?.node.duplicable && ways.length <= 4; ancestor = ancestor.lastInput) {
    const draft = new MappingDraft(copied);
    draft.add(ancestor.node, consumer.cluster);
    ways.push((copied = draft.toMapping()));
  }
  return ways;
}
