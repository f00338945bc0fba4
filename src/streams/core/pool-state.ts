// The stream owner's records of its hosts and processors. placement.ts maintains them.
import type { HostOffer } from "../transport/host.ts";
import type { StateOf } from "./transitions.ts";

export interface HostState extends HostOffer {
  /** How many slots the stream has asked for, and since when it has been waiting for some of them. */
  wanted: number;
  requestedAt: number;
  /**
   * Set when a request for more slots was not met: the number of slots that the host gave, and when that was last seen.
   */
  cap?: { share: number; at: number };
  /** By the id of a host that this one has failed to reach: until when the owner relays the values for it. */
  relayedUntil?: Map<string, number>;
}

export interface ProcessorState {
  id: number;
  state: StateOf<"processor">;
  host: HostState;
  /** The items that the processor has not finished. */
  items: Set<number>;
  /** The last layout that included the processor, and the steps that it ran there, whose code is already compiled. */
  lastLayoutId: number;
  steps: readonly number[];
  /** When the processor was last given an item, as a count of its layout's admissions. */
  lastAdmission: number;
  /** While memory is short, the processor has been told to start no task for the items after this one. */
  pauseAfter: number | null;
  /** How many keys have a turn running or queued here, and how many of the items wait for a turn to end. See turns.ts. */
  activeKeys: number;
  parkedItems: number;
}
