// The time that a value takes from one node to another through the NATS server. remote-host.ts and the planning of
// links (../replanning/network.ts) use it.
import type { LinkCost } from "./host.ts";
import { creditBytes } from "./nats/link.ts";

/**
 * Each argument is the cost of one node's connection, to the server and back. A value crosses each of the two once. Its
 * packets follow each other, so the slower connection sets their rate, unless the sender has to wait for credit.
 */
export function costBetween(a: LinkCost, b: LinkCost): LinkCost {
  const roundTripMs = a.fixedMs + b.fixedMs;
  return { fixedMs: roundTripMs / 2, msPerByte: Math.max(a.msPerByte, b.msPerByte, roundTripMs / creditBytes.max) };
}
