// The record that a stream's owner keeps for each item, and the item's result. The owner's pure logic (this folder)
// creates and updates these records. Its I/O code (../owner.ts), the client and the CLI only read the results.
import type { CrashCounts } from "../../policy/crash.ts";
import type { TaskFailure } from "../../store/records.ts";
import type { Encoded } from "../../values/codec.ts";
import type { RestartHistory } from "../transport/protocol.ts";
import type { StateOf } from "./transitions.ts";

/** The result of one item, or of consecutive items that a live stream dropped. */
export type ItemResult =
  | { item: number; value: Encoded }
  | { item: number; failure: TaskFailure; position?: Encoded }
  | { item: number; dropped: number };

/** An item, from its arrival until its result is stored. `item` is its position in the stream, from 0. */
export interface ItemEntry {
  item: number;
  state: StateOf<"item">;
  input: Encoded;
  /** Why the input could not be encoded. Such an item fails without going to a processor. */
  inputFailure: TaskFailure | undefined;
  /** Where a source with positions continues after this item. */
  position?: Encoded;
  arrivedAt: number;
  admittedAt: number;
  result?: ItemResult;
  /** The new state of each scan that has processed the item, by step. */
  scanStates?: [number, Encoded][];
  /** Present once the item has had to restart. It restarts from its input when one of its processors is lost. */
  history?: ItemHistory;
}

/** What happened to an item before its restarts. */
export interface ItemHistory extends RestartHistory {
  /** The crashes that were charged to the whole item, because no single task of it was known to be the cause. */
  counts: CrashCounts;
  /** The item is suspected of a crash, so it runs with no other item in flight. */
  isIsolated: boolean;
  /** The item fails with this error instead of restarting. */
  finalFailure?: TaskFailure;
}

export function itemsIn(result: ItemResult): number {
  return "dropped" in result ? result.dropped : 1;
}

export function resultBytes(result: ItemResult): number {
  return "value" in result ? result.value.length : 0;
}

/** The bytes of a finished item's result and scan states. */
export function heldBytesOf({ result, scanStates }: ItemEntry): number {
  return resultBytes(result!) + (scanStates?.reduce((sum, [, state]) => sum + state.length, 0) ?? 0);
}
