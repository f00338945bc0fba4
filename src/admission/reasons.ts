import { formatBytes } from "../values/units.ts";
import type { Valve } from "./admission.ts";
import type { Bound } from "./allot.ts";

/** What follows "because" where a node takes no more of a lane. Nothing, while its limit is still growing. */
export function reasonFor(bound: Bound | undefined, valve: Valve, cores: number): string | undefined {
  return [ofMachine(bound, valve, cores), ofService(valve)].filter(Boolean).join(", and ") || undefined;
}

function ofMachine(bound: Bound | undefined, valve: Valve, cores: number): string | undefined {
  const { shape, proven, inFlight, limits } = valve;
  if (bound === "tasks") return "the node takes no more";
  if (bound === "doubt") return "a crash would put every at-most-once task on the node in doubt (see --max-in-doubt)";
  if (bound === "cores") {
    const each = shape.unseen ? "counts as 1 until it is measured" : `takes ${shape.cores.toPrecision(2)}`;
    return `the cores are full: the node has ${cores} and each ${each}`;
  }
  if (bound !== "memory") return inFlight >= limits.most ? "a node takes no more of one kind" : undefined;
  const each = valve.reserve(inFlight + 1) / (inFlight + 1);
  return proven || each <= shape.bytes
    ? `each takes ${formatBytes(each)} of memory, and no more fit`
    : `none has ended yet, so ${formatBytes(each)} of memory is kept for each`;
}

function ofService({ setback }: Valve): string | undefined {
  if (setback?.cause === "latency") return `its latency rose to ${setback.stretch.toFixed(1)} times the base`;
  if (setback?.cause === "refusals") return "calls were refused as overloaded";
  return setback && "calls timed out or found the service down";
}
