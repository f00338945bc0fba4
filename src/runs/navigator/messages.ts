// The bodies of the events that clients and other runs send to a run: a JSON header and an encoded value. The keys and
// string values of the headers are part of the store's format.
import type { StopReason } from "../../store/records.ts";
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import { pack, unpack } from "../../values/pack.ts";

interface MessageHeaders {
  /** `checked`: the sender had the schema, and the value is its output. */
  signal: { checked: boolean };
  /** The value is the child's output. `trouble` is the stored name of its stop reason. */
  child: { id: string; completed: boolean; trouble: StopReason };
  /** The child has nothing left to do but wait for a person, or has left that state. */
  "child-doubt": { id: string; inDoubt: boolean };
  /** The value is the result that the person gives with `assume` or `correct`. */
  retry: RetryMessage;
}

/** One task as the person saw it. With the attempt and round, a decision that is stored twice is applied only once. */
export type TaskVersion = [step: number, part: number, attempt: number, round: number];

/** What a person has decided. A retry with no decision leaves every task in doubt as it is. */
export interface RetryMessage {
  /**
   * "assume": the task had its effect. "correct": the result that was assumed before is wrong. "repeat": the tasks may
   * run again. "dismiss": the tasks have left nothing to undo.
   */
  decision?: "assume" | "correct" | "repeat" | "dismiss";
  tasks?: TaskVersion[];
  /** If the run has ended, it finishes its undos but does not go forward again. */
  settleOnly?: true;
  /**
   * Format 1 stored these two flags in place of `decision`. `assume` is about the task that the event names, and
   * `rerun` repeats all tasks in doubt.
   */
  assume?: true;
  rerun?: true;
}

export function encodeMessage<T extends keyof MessageHeaders>(
  _type: T,
  header: MessageHeaders[T],
  value: Encoded = UNDEFINED,
): Buffer {
  return pack([Buffer.from(JSON.stringify(header)), value]);
}

export function decodeMessage<T extends keyof MessageHeaders>(
  _type: T,
  body: Buffer,
): MessageHeaders[T] & { value: Encoded } {
  const [header = "{}", value = UNDEFINED] = unpack(body);
  return { ...(JSON.parse(String(header)) as MessageHeaders[T]), value };
}
