// The messages with which a stream's owner orders the tasks of keyed scans and windows. A turn is one item's use of one
// key's state. The item's own processor, its home, asks for the turn. The owner gives the turn to the home, or to
// another replica of the same cluster, which then holds the item as a guest. core/turns.ts explains the choice.
import type { Lateness } from "../../policy/window.ts";

/** A closing item as a processor knows it: its id, and the window and the key that it closes. */
export interface ClosingInfo {
  id: number;
  step: number;
  key: string;
}

/**
 * Where a turn may run. With "home", the request has no arguments. With "brief", moving the task saves no time unless
 * its key is busy elsewhere.
 */
export type TurnPlace = "home" | "brief" | "any";

export type TurnToProcessor<History> =
  /** Comes before the "admit" or the "guest" of a closing item. */
  | [kind: "closing", item: number, closing: ClosingInfo]
  /** Blob: the arguments of the step. The processor runs only this step of the item. A "turn" follows. */
  | [
      kind: "guest",
      item: number,
      step: number,
      layout: number,
      admittedAt: number,
      history: History | null,
      salt?: string | null,
    ]
  /**
   * The task may run after the earlier turns of the key in this processor. Blob: the state, if it is "given". A "kept"
   * state is the one that those turns leave. `keyId` is the owner's number for the key.
   */
  | [kind: "turn", item: number, step: number, keyId: number, state: "given" | "initial" | "kept"]
  /** The step has run as a guest elsewhere, or must not run. Blob: its value. */
  | [kind: "turn-result", item: number, step: number, outcome: "value" | "failed" | "skipped"]
  /** The processor need not keep the states of these keys. */
  | [kind: "forget", layout: number, keyIds: number[]];

export type TurnToOwner =
  /** The step's key, which is known before its other values. Later items of other keys need not wait for this one. */
  | [kind: "key", item: number, step: number, key: string]
  /** The step is ready. Blob: its arguments, unless the place is "home". */
  | [kind: "turn-request", item: number, step: number, key: string, place: TurnPlace]
  /** The task has left a new state, which is the blob. */
  | [kind: "turn-state", item: number, step: number, isOpen: boolean, lateness: Lateness]
  /** The step has ended without changing the state, whether or not it had asked for a turn. */
  | [kind: "turn-passed", item: number, step: number]
  /** From a guest, for the item's home. Blob: the step's value. */
  | [kind: "turn-result", item: number, step: number, outcome: "value" | "failed"];

const kindsToOwner = new Set(["key", "turn-request", "turn-state", "turn-passed", "turn-result"]);

export function isTurnMessage(message: readonly [string, ...unknown[]]): message is TurnToOwner {
  return kindsToOwner.has(message[0]);
}
