// Says what keeps a stream's next item from being admitted, other than busy processors or the plan's pace. The
// reporter samples it through the snapshot, to name the bottleneck.
import { limits } from "../../values/limits.ts";
import { hasBacklog } from "./item-admission.ts";
import type { OwnerState } from "./state.ts";
import { inFlightMax, isConsumerBehind, lacksMemory } from "./throttle.ts";

export type HoldUp = "source" | "store" | "consumer" | "memory";

/** An item may wait this long for its input to be stored, or for a processor, in a stream that keeps up with its source. */
const shortWaitMs = 100;

export function holdUpOf(owner: OwnerState): HoldUp | undefined {
  const { source, pipeline, buffer } = owner;
  if (isConsumerBehind(owner) || 2 * buffer.unconsumedBytes > limits.streamBytes) return "consumer";
  const [next] = source.waiting;
  const isKeepingUp = !next || (source.state === "reading" && owner.now - next.arrivedAt < shortWaitMs);
  if (isKeepingUp) return source.state === "reading" ? "source" : undefined;
  // `passes` has one entry for each item that is in the processors.
  if (pipeline.passes.size >= inFlightMax(owner)) return undefined;
  // Either the next input is not stored yet, or most of the room goes to items that only wait for their commit.
  if (!hasBacklog(owner) || (buffer.pending?.entries.length ?? 0) > pipeline.passes.size) return "store";
  return lacksMemory(owner, next.input.length) ? "memory" : undefined;
}
