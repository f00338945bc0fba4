import { formatBytes } from "../values/units.ts";
import type { TaskLimiter } from "./admission.ts";
import type { AdmissionBottleneck } from "./allocate.ts";

/** What follows "because" where a node takes no more of a lane. Nothing, while its limit is still growing. */
export function reasonFor(
  bottleneck: AdmissionBottleneck | undefined,
  limiter: TaskLimiter,
  cores: number,
): string | undefined {
  return (
    [machineReason(bottleneck, limiter, cores), serviceReason(limiter)].filter(Boolean).join(", and ") || undefined
  );
}

function machineReason(
  bottleneck: AdmissionBottleneck | undefined,
  limiter: TaskLimiter,
  cores: number,
): string | undefined {
  const { estimate, isMemoryKnown, inFlight, limits } = limiter;
  if (bottleneck === "tasks") return "the node takes no more";
  if (bottleneck === "doubt")
    return "a crash would put every at-most-once task on the node in doubt (see --max-in-doubt)";
  if (bottleneck === "cores") {
    const each = estimate.isGuess ? "counts as 1 until it is measured" : `takes ${estimate.cores.toPrecision(2)}`;
    return `the cores are full: the node has ${cores} and each ${each}`;
  }
  if (bottleneck !== "memory") return inFlight >= limits.max ? "a node takes no more of one kind" : undefined;
  const each = limiter.reservedBytes(inFlight + 1) / (inFlight + 1);
  return isMemoryKnown || each <= estimate.bytes
    ? `each takes ${formatBytes(each)} of memory, and no more fit`
    : `none has ended yet, so ${formatBytes(each)} of memory is kept for each`;
}

function serviceReason({ lastCut }: TaskLimiter): string | undefined {
  if (lastCut?.cause === "latency") return `its latency rose to ${lastCut.ratio.toFixed(1)} times the base`;
  if (lastCut?.cause === "refusals") return "calls were refused as overloaded";
  return lastCut && "calls timed out or found the service down";
}
