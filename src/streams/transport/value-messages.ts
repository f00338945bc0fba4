// The messages that go from one processor to another, and the rule for who gets each. The owner's core
// (core/routing.ts) and the other nodes (value-router.ts) both pass them on.

/**
 * A list step is a map or an `each`. A plan may split its parts into `count` slices of equal size. A share is the slices
 * that one cluster runs.
 */
export interface ListShare {
  count: number;
  slices: number[];
}

/** A cluster that gets a step's result from another cluster. */
export interface Recipient {
  cluster: number;
  /** If false, the cluster only needs to know that the step has ended. */
  needsValue: boolean;
  /** Set if the cluster reads the value only as the list of this step, of which it runs a share. */
  listOf?: ListShare & { step: number };
}

/** Describes some results of a split list, on their way to the cluster that gathers them. */
export interface PartResults {
  parts: number[];
  /** Present in the sender's last message, with the cost of its share and the number of parts in the whole list. */
  end?: { hasValue: boolean; isSkipped?: true; timeMs: number; waitMs: number; wasDelayed: boolean; partCount: number };
}

export type ValueMessage =
  /** Blob: the value. */
  | [kind: "value", item: number, step: number]
  /** The step will yield nothing. `isSkipped` says that a filter is the cause. */
  | [kind: "no-value", item: number, step: number, isSkipped?: true]
  /** For a recipient with `listOf`. Blob: the list without other clusters' elements if `isCut`, or else the value. */
  | [kind: "elements", item: number, step: number, cluster: number, isCut: boolean]
  /** Blob: a list with the result of each part. */
  | [kind: "results", item: number, step: number, cluster: number, results: PartResults];

/** A processor that another one reaches without the owner, and the cluster that it serves for the item. */
export type DirectTarget = [cluster: number, processor: number, host: string];

/**
 * A processor tells the owner when it lets go of a value of this size or more. A smaller value is counted against the
 * stream's memory until its item ends, which saves a message.
 */
export const largeValueBytes = 2 ** 14;

export function isValueMessage(message: readonly [string, ...unknown[]]): message is ValueMessage {
  const [kind] = message;
  return kind === "value" || kind === "no-value" || kind === "elements" || kind === "results";
}

/** `recipients` are those of the message's step, in the sender's cluster. */
export function recipientsOf(message: ValueMessage, recipients: readonly Recipient[] = []): readonly Recipient[] {
  if (message[0] === "no-value") return recipients;
  if (message[0] === "value") return recipients.filter(({ listOf }) => !listOf);
  return [{ cluster: message[3], needsValue: true }];
}
