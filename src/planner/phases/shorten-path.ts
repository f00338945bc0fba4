import { Draft } from "../draft.ts";
import { type Mapping, merged, urgentFirst } from "../mapping.ts";
import { allowance, type Problem } from "../problem.ts";
import type { Copy } from "../timetable/board.ts";
import { criticalChain } from "../timetable/critical-chain.ts";
import { type Schedule, schedule } from "../timetable/timetabler.ts";

/** Phase 3: remove transfers from the critical path, longest first, for as long as that helps. */
export function shortenPath(problem: Problem, start: Schedule, steps: number): Schedule {
  const spent = allowance(problem, steps);
  let best = start;
  for (let improved = true; improved && spent() < 1;) {
    improved = false;
    for (const { producer, consumer } of criticalTransfers(problem, best)) {
      for (const { homes, replicas } of waysAround(best.mapping, producer, consumer)) {
        const mapping = { homes, replicas, order: urgentFirst(problem.dag, homes), notBefore: [] };
        problem.meter.steps += 4 * problem.dag.size;
        const trial = schedule(problem, mapping, best.latency);
        // Where several paths are critical, shortening one lowers only the strain.
        if (!trial || trial.latency + trial.strain >= best.latency + best.strain - problem.dag.epsilon) continue;
        best = trial;
        improved = true;
      }
      if (improved || spent() >= 1) break;
    }
  }
  return best;
}

function criticalTransfers(problem: Problem, current: Schedule): { producer: Copy; consumer: Copy }[] {
  return criticalChain(problem, current)
    .flatMap((consumer) => {
      const producer = consumer.lastInput;
      return producer && producer.cluster !== consumer.cluster ? [{ producer, consumer }] : [];
    })
    .sort((a, b) => b.consumer.start - b.producer.end - (a.consumer.start - a.producer.end));
}

/** Cluster the two ends, or duplicate the producer with more and more of the ancestors that it waited for. */
function waysAround(mapping: Mapping, producer: Copy, consumer: Copy): Mapping[] {
  const ways = [merged(mapping, [[producer.cluster, consumer.cluster]])];
  let ancestor: Copy | undefined = producer;
  for (let copied = mapping; ancestor?.node.duplicable && ways.length <= 4; ancestor = ancestor.lastInput) {
    const draft = new Draft(copied);
    draft.add(ancestor.node, consumer.cluster);
    ways.push((copied = draft.done()));
  }
  return ways;
}
