import { InputError } from "../values/errors.ts";
import { LIMITS } from "./graph/check.ts";
import type { Dag } from "./graph/dag.ts";
import type { Effort, Machine, Objective } from "./types.ts";
import { describeValue } from "./format.ts";

const DEFAULT_PORTS = 4;
/** A tiny graph is done after `passes` over it. Any other gets a `share` of the steps that take about a second. */
const EFFORTS: Record<Effort, { passes: number; share: number }> = {
  low: { passes: 6e3, share: 1 / 150 },
  normal: { passes: 2.5e5, share: 1 },
  high: { passes: 2.5e6, share: 10 },
};

export function checkMachine({ processors, ports = DEFAULT_PORTS }: Machine): Required<Machine> {
  for (const [name, value] of Object.entries({ processors, ports }))
    if (!Number.isInteger(value) || value < 1 || value > LIMITS.processors)
      throw new InputError(
        `${name} must be a whole number from 1 to ${LIMITS.processors}, got ${describeValue(value)}`,
      );
  return { processors, ports };
}

export function checkObjective({ throughput, latency }: Objective): void {
  for (const [name, value] of Object.entries({ throughput, latency }))
    if (value !== undefined && !(typeof value === "number" && value >= 1e-30 && value <= 1e30))
      throw new InputError(`${name} must be a number from 1e-30 to 1e30, got ${describeValue(value)}`);
}

/** The steps for one search. Small graphs get a great many passes; large ones, where a pass is dear, get fewer. */
export function stepsFor(dag: Dag, effort: Effort = "normal"): number {
  if (!Object.hasOwn(EFFORTS, effort))
    throw new InputError(`effort must be low, normal or high, got ${describeValue(effort)}`);
  const { passes, share } = EFFORTS[effort];
  return Math.min(passes * dag.size, share * Math.min(2.2e7 + 2e3 * dag.size, 1e8));
}
