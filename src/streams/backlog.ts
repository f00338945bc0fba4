// Estimates for how long a stream could keep its slots busy. Its hosts weigh that time against the work that they would
// lose by killing the tasks of runs that still hold those slots. It is pure, and the supervisor calls it at each tick.
import { isComputing } from "../admission/resource-estimator.ts";
import { expectedRemainingMs } from "../policy/preemption.ts";

export interface StreamBacklog {
  /** The items that are known to wait for a processor, whether or not they have been read. */
  waitingItems: number;
  /** For how long items have been waiting without a break. It is absent if the end of the inputs is known. */
  openEndedMs?: number;
  /** The finished items per second, and the time for which one item uses a processor. */
  throughput: number;
  itemMs: number;
  processors: number;
  /** Whether the stream has the throughput that the user asked for. */
  isFastEnough: boolean;
}

export function usableMsOf(backlog: StreamBacklog): number {
  const { waitingItems, openEndedMs = 0, throughput, itemMs, processors, isFastEnough } = backlog;
  if (waitingItems <= 0 || processors === 0 || isFastEnough) return 0;
  // Processors that mostly idle are held back by something that a core can't help, such as a service or the consumer.
  if (!isComputing((throughput * itemMs) / 1000 / processors)) return 0;
  return (1000 * waitingItems) / throughput + expectedRemainingMs(openEndedMs);
}
