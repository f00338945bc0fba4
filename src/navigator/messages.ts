import type { Trouble } from "../space/records.ts";
import { UNDEFINED, type Encoded } from "../values/codec.ts";
import { pack, unpack } from "../values/pack.ts";

/** The bodies of events that carry a value. They are part of the store's format. */
interface Messages {
  /** `checked`: the sender had the schema, and the value is its output. */
  signal: { checked: boolean };
  /** The value is the child's output. */
  child: { id: string; completed: boolean; trouble: Trouble };
  /**
   * With `assume`, the task in doubt that the event names counts as done, with the value. With `rerun`, all in doubt run
   * again. Otherwise doubts stand: whoever retries a failure may not know of them.
   */
  retry: { assume?: true; rerun?: true };
}

export function encodeMessage<T extends keyof Messages>(
  _type: T,
  head: Messages[T],
  value: Encoded = UNDEFINED,
): Buffer {
  return pack([Buffer.from(JSON.stringify(head)), value]);
}

export function decodeMessage<T extends keyof Messages>(_type: T, body: Buffer): Messages[T] & { value: Encoded } {
  const [head = "{}", value = UNDEFINED] = unpack(body);
  return { ...(JSON.parse(String(head)) as Messages[T]), value };
}
