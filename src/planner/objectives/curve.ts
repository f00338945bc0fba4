import type { Mapping } from "../mapping.ts";
import type { Problem } from "../problem.ts";
import type { Schedule } from "../timetable/timetabler.ts";
import { trim } from "./fewest-processors.ts";
import { leastLatency } from "./least-latency.ts";
import { mostThroughput, quickest, speedUp } from "./most-throughput.ts";

const PROBES = 14;

/** Schedules from the least latency to the most throughput, none of which another beats on both. */
export function curve(problem: Problem, steps: number, hints: readonly Mapping[]): Schedule[] {
  const slowest = quickest(problem, steps, 0, hints);
  const fastest = mostThroughput(problem, slowest, Infinity, steps);
  const found = [speedUp(problem, slowest, slowest.latency), fastest];
  const asked: number[] = [];
  let rate: number | undefined = 1 / fastest.period;
  for (let probe = 0; probe < PROBES && rate !== undefined; probe++) {
    const near = front(problem, found).map((each) => each.mapping);
    const period: number = probe === 0 ? fastest.period : 1 / rate;
    const result = leastLatency({ ...problem, period }, { steps: steps / 4, hints: near });
    if (result) found.push(speedUp(problem, result, result.latency));
    asked.push(rate);
    rate = leastKnownRate(front(problem, found), asked);
  }
  const trimmed = front(problem, found).map((each) => trim({ ...problem, period: each.period }, each, steps / 20));
  return front(problem, trimmed);
}

/** By rising rate. */
function front({ dag }: Problem, schedules: readonly Schedule[]): Schedule[] {
  const kept: Schedule[] = [];
  for (const each of schedules.toSorted((a, b) => a.period - b.period)) {
    const faster = kept.at(-1);
    if (faster && each.latency >= faster.latency - dag.epsilon) continue;
    if (faster && each.period <= faster.period * 1.0002) kept.pop();
    kept.push(each);
  }
  return kept.reverse();
}

/** The middle of the stretch where most could still hide: wide, not yet asked about, and below a large step. */
function leastKnownRate(points: readonly Schedule[], asked: readonly number[]): number | undefined {
  let best: { rate: number; area: number } | undefined;
  for (const [i, upper] of points.slice(1).entries()) {
    const lower = points[i]!;
    const [from, to] = [1 / lower.period, 1 / upper.period];
    const marks = [from, ...asked.filter((rate) => rate > from && rate < to).sort((a, b) => a - b), to];
    for (const [j, mark] of marks.slice(1).entries()) {
      // A rate that was asked about and gave nothing better makes the rates above it less promising.
      const area = ((mark - marks[j]!) * Math.log(upper.latency / lower.latency)) / (j === 0 ? 1 : 4);
      if (mark > marks[j]! * 1.005 && area > (best?.area ?? 0)) best = { rate: (mark + marks[j]!) / 2, area };
    }
  }
  return best?.rate;
}
