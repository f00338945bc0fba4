// Puts a late item into words for the stream's report, from which `flyball why` prints it.
import { decode, type Encoded } from "../values/codec.ts";
import { excerpt } from "../values/errors.ts";

/** `late` is the field of that name in the item's result. */
export function describeLateItem({ item, late }: { item: number; late: Encoded }): string {
  const { window, key, cutoff } = (decode(late) as { window: string; key?: unknown; cutoff: unknown }[])[0]!;
  const ofKey = key === undefined ? "" : ` for the key ${excerpt(JSON.stringify(key), 100)}`;
  return `item ${item}: "${window}" takes no time before ${JSON.stringify(cutoff)}${ofKey}`;
}
