// The place of a reader among a stream's results. The results of closing items, which the engine adds to close windows, lie
// between those of the inputs. So an item's number is not always enough to say where a reader is.
import { badValue } from "../values/units.ts";

/** The reader has the result of the input `item`, and of the closing items after it up to the id `closingId`. */
export interface ResultCursor {
  item: number;
  closingId: number;
}

export const noClosing = -1;

type ResultPlace = { item: number; closing?: { id: number } };

/** "19" for an input's result, and "19:3" for that of the closing item 3, which follows the input 19. */
export function formatCursor({ item, closing }: ResultPlace): string {
  return closing ? `${item}:${closing.id}` : String(item);
}

/** Takes an item's number, a result, or the text of `formatCursor`. */
export function readCursor(given: unknown, what: string): ResultCursor {
  const text = given !== null && typeof given === "object" ? formatCursor(given as ResultPlace) : given;
  const [, item, closingId = noClosing] =
    (typeof text === "string" || typeof text === "number"
      ? /^(-1|\d{1,15})(?::(\d{1,15}))?$/.exec(String(text))
      : null) ?? [];
  if (item === undefined) throw badValue(what, "an item's number, or ITEM:ID for the result of a closing item", given);
  return { item: Number(item), closingId: Number(closingId) };
}
