import { FlyballError } from "../values/errors.ts";
import { plural } from "../values/units.ts";
import { throughputBound } from "./bounds.ts";
import type { Problem } from "./problem.ts";
import type { Objective, Plan, Unit } from "./types.ts";
import { duration, quote, rate } from "./words.ts";

/** No plan was found for the objective. The message says why, and `nearest` is the plan that comes closest. */
export class UnmetObjective extends FlyballError {
  override name = "UnmetObjective";
  readonly nearest: Plan;

  constructor(reason: string, nearest: Plan, unit?: Unit) {
    const figures = `${rate(nearest.throughput, unit, "down")} with a latency of ${duration(nearest.latency, unit, "up")}`;
    super(`${reason}. The nearest plan gives ${figures} on ${plural(nearest.processors, "processor")}.`);
    this.nearest = nearest;
  }
}

/** "Can't" where a bound proves it, and "found no plan" where only the search failed. */
export function whyNotRate({ dag, processors }: Problem, throughput: number, nearest: Plan, unit?: Unit): string {
  const bound = throughputBound(dag, processors);
  const [asked, machine] = [rate(throughput, unit), plural(processors, "processor")];
  if (throughput <= bound.rate)
    return `found no plan for ${asked} on ${machine}: ordered tasks can't be replicated, and the bottleneck is ${bottleneckText(nearest)}`;
  const cause = bound.ordered
    ? `${quote(bound.ordered.id)} is ordered and takes ${duration(bound.ordered.span, unit)}`
    : `an item is ${duration(dag.work, unit)} of work for ${machine}`;
  return `can't reach ${asked}: ${cause}, so at most ${rate(bound.rate, unit, "down")}`;
}

export function whyNotLatency({ dag, processors }: Problem, objective: Objective, nearest: Plan, unit?: Unit): string {
  const { latency = 0, throughput } = objective;
  const [asked, machine] = [`a latency of ${duration(latency, unit)}`, plural(processors, "processor")];
  if (latency < dag.criticalPath)
    return `can't reach ${asked}: the longest chain of tasks takes ${duration(dag.criticalPath, unit)}`;
  if (latency < nearest.bounds.latency)
    return `can't reach ${asked}: work and transfers take at least ${duration(nearest.bounds.latency, unit)} on ${machine}`;
  return `found no plan with ${asked}${throughput === undefined ? "" : ` at ${rate(throughput, unit)}`} on ${machine}`;
}

/** What would give out first, in words. */
export function bottleneckText({ bottleneck }: Plan): string {
  if (!bottleneck) return "none";
  const tasks = bottleneck.tasks.map(quote).join(" -> ");
  const part = {
    processor: `the processor time of cluster ${bottleneck.cluster}`,
    ports: `the ports of cluster ${bottleneck.cluster}`,
    ordered: `the ordered task ${tasks}`,
    transfer: `the transfer ${tasks}`,
  };
  return part[bottleneck.kind];
}
