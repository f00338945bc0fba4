// Finds the plans that trade latency for throughput (the Pareto front), for `tradeOff`. It starts from the two ends of
// the curve. It then searches at single rates in between (probes), where the curve could still improve most. A solution
// is a candidate plan, and a budget is the effort that a search may spend. A solution's period is the time between two
// items, so its rate is 1 / period.
import type { Mapping } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import type { Solution } from "../timetable/timetabler.ts";
import { trimSolution } from "./fewest-processors.ts";
import { leastLatency } from "./least-latency.ts";
import { mostThroughput, leastLatencyAtAnyRate, shortenPeriod } from "./most-throughput.ts";

/** More probes give a finer curve, and each costs a quarter of a whole search. */
const PROBES_MAX = 14;

/**
 * Returns solutions from the least latency to the most throughput. None beats another on both. `hints` are further
 * starting points for the search, as mappings (plans without their times).
 */
export function tradeOffCurve(problem: Problem, budget: number, hints: readonly Mapping[]): Solution[] {
  const lowLatency = leastLatencyAtAnyRate(problem, { budget, hints });
  const highRate = mostThroughput(problem, lowLatency, Infinity, budget);
  // `shortenPeriod` raises a solution's rate as far as the given latency allows.
  const found = [shortenPeriod(problem, lowLatency, lowLatency.latency), highRate];
  const probed: number[] = [];
  let rate: number | undefined = 1 / highRate.period;
  for (let probe = 0; probe < PROBES_MAX && rate !== undefined; probe++) {
    const hints = paretoFront(problem, found).map((each) => each.mapping);
    const period: number = probe === 0 ? highRate.period : 1 / rate;
    const result = leastLatency({ ...problem, period }, { budget: budget / 4, hints });
    if (result) found.push(shortenPeriod(problem, result, result.latency));
    probed.push(rate);
    rate = nextProbeRate(paretoFront(problem, found), probed);
  }
  // Remove the duplicates and replicas that don't lower the latency.
  const trimmed = paretoFront(problem, found).map((each) =>
    trimSolution({ ...problem, period: each.period }, each, budget / 20),
  );
  return paretoFront(problem, trimmed);
}

/** Keeps the solutions that no other one beats on both measures, in the order of rising rate. */
function paretoFront({ dag }: Problem, solutions: readonly Solution[]): Solution[] {
  const kept: Solution[] = [];
  for (const each of solutions.toSorted((a, b) => a.period - b.period)) {
    const faster = kept.at(-1);
    // `epsilon` allows for rounding errors.
    if (faster && each.latency >= faster.latency - dag.epsilon) continue;
    // If two rates are almost equal, only the solution with less latency is kept.
    if (faster && each.period <= faster.period * 1.0002) kept.pop();
    kept.push(each);
  }
  return kept.reverse();
}

/** Chooses the middle of the most promising range of rates: wide, not yet probed, and below a large jump in latency. */
function nextProbeRate(points: readonly Solution[], probed: readonly number[]): number | undefined {
  let best: { rate: number; area: number } | undefined;
  for (const [i, upper] of points.slice(1).entries()) {
    const lower = points[i]!;
    const [from, to] = [1 / lower.period, 1 / upper.period];
    const rates = [from, ...probed.filter((rate) => rate > from && rate < to).sort((a, b) => a - b), to];
    for (const [j, end] of rates.slice(1).entries()) {
      // A probe that found nothing better makes the rates above it less promising.
      const area = ((end - rates[j]!) * Math.log(upper.latency / lower.latency)) / (j === 0 ? 1 : 4);
      // A range of less than 0.5% is not worth a probe.
      if (end > rates[j]! * 1.005 && area > (best?.area ?? 0)) best = { rate: (end + rates[j]!) / 2, area };
    }
  }
  return best?.rate;
}
