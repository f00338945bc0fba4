import type { StopReason } from "../../store/records.ts";
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import { pack, unpack } from "../../values/pack.ts";

/** The bodies of events that carry a value. They are part of the store's format. */
interface MessageHeaders {
  /** `checked`: the sender had the schema, and the value is its output. */
  signal: { checked: boolean };
  /** The value is the child's output. */
  child: { id: string; completed: boolean; trouble: StopReason };
  /** The child has come to rest in doubt, or has left that state. */
  "child-doubt": { id: string; inDoubt: boolean };
  /** The value is the result that the person gives with `assume` or `correct`. */
  retry: RetryMessage;
}

/** One task as the person saw it. With its attempt and round, an event that is stored twice decides only once. */
export type TaskVersion = [step: number, part: number, attempt: number, round: number];

/** What a person has decided. A retry with no decision leaves every doubt standing. */
export interface RetryMessage {
  /**
   * "assume": the task had its effect. "correct": the result that was assumed before is wrong. "repeat": the tasks may
   * run again. "dismiss": the tasks have left nothing to undo.
   */
  decision?: "assume" | "correct" | "repeat" | "dismiss";
  tasks?: TaskVersion[];
  /** If the run has ended, it finishes its undos but does not go forward again. */
  settleOnly?: true;
  /** Format 1 stored these two in place of `decision`: assume the task that the event names, or repeat all in doubt. */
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
