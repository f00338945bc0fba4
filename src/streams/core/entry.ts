// The record that a stream's owner keeps for each item, and the item's result. The owner's pure logic (this folder)
// creates and updates these records. Its I/O code (../owner.ts), the client and the CLI only read the results.
import { createHash } from "node:crypto";
import type { CrashCounts } from "../../policy/crash.ts";
import type { TaskFailure } from "../../store/records.ts";
import type { Encoded } from "../../values/codec.ts";
import type { RestartHistory } from "../transport/protocol.ts";
import type { StateOf } from "./transitions.ts";
import type { Closing } from "../../store/stream-keys.ts";
import type { Turn } from "./keyed-state.ts";

/**
 * The result of one item, or of consecutive items that a live stream dropped. For a closing item, `item` is the input
 * before it. `closedWindows` is the list of the windows that a failed item has closed.
 * `late` is the list of the windows for which the item came too late.
 */
export type ItemResult = { item: number; closing?: Closing; late?: Encoded } & (
  | { value: Encoded }
  | { failure: TaskFailure; position?: Encoded; closedWindows?: Encoded }
  | { skipped: true }
  | { dropped: number }
);

/** An item, from its arrival until its result is stored. `item` is its position in the stream, from 0. */
export interface ItemEntry {
  item: number;
  state: StateOf<"item">;
  input: Encoded;
  /** Why the input could not be encoded. Such an item fails without going to a processor. */
  inputFailure: TaskFailure | undefined;
  /** Where a source with positions continues after this item. */
  position?: Encoded;
  /** Goes into the idempotency keys of the item's tasks. See `saltOf`. */
  salt?: string;
  arrivedAt: number;
  admittedAt: number;
  result?: ItemResult;
  /** The new state of each scan that has processed the item, by step. */
  scanStates?: [number, Encoded][];
  /** Present for a closing item, which has no input. It is void if it has found nothing to close. See closings.ts. */
  closing?: Closing;
  isVoid?: boolean;
  /** With keyed steps: the idle clock at the item's arrival, the key in its input if any, and its turns. See turns.ts. */
  idleMs?: number;
  inputKey?: string | null;
  turns?: Turn[];
  /** In a live stream: the dropped items between this one and the waiting item before it. */
  droppedBefore?: DroppedItems;
  /** Present once the item has had to restart. It restarts from its input when one of its processors is lost. */
  history?: ItemHistory;
}

/** Consecutive items, from `item` on, with the position of the last. */
export type DroppedItems = Pick<ItemEntry, "item" | "position" | "idleMs"> & { count: number };

/** What happened to an item before its restarts. */
export interface ItemHistory extends RestartHistory {
  /** The crashes that were charged to the whole item, because no single task of it was known to be the cause. */
  counts: CrashCounts;
  /** The item is suspected of a crash, so it runs with no other item in flight. */
  isIsolated: boolean;
  /** The item fails with this error instead of restarting. */
  finalFailure?: TaskFailure;
}

/**
 * A live stream stores no inputs, so after a crash an item's number may come with the same input or with another. With a
 * source that has positions, this hash gives the same input the same idempotency keys, and another input other keys.
 */
export function saltOf({ position, input }: ItemEntry, streamSalt: string): string {
  if (!position) return streamSalt;
  const hash = createHash("sha256").update(`${streamSalt} ${position.length} `).update(position).update(input);
  return hash.digest("base64url").slice(0, 22);
}

/** How many inputs the result is for. */
export function itemsIn(result: ItemResult): number {
  return "dropped" in result ? result.dropped : result.closing ? 0 : 1;
}

export function resultBytes(result: ItemResult): number {
  return "value" in result ? result.value.length : ("failure" in result && result.closedWindows?.length) || 0;
}

/** The bytes of a finished item's result and scan states. */
export function heldBytesOf({ result, scanStates, turns }: ItemEntry): number {
  const keyedBytes = turns?.reduce((sum, turn) => sum + (turn.result?.state.length ?? 0), 0) ?? 0;
  return resultBytes(result!) + keyedBytes + (scanStates?.reduce((sum, [, state]) => sum + state.length, 0) ?? 0);
}
