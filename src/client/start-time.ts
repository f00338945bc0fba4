// Reads the start option `at` from text.
import { badValue } from "../values/units.ts";
import { readTime } from "../values/times.ts";

/** A time in ISO 8601 becomes a Date. Other text is left to be checked as a duration. */
export function readStartTime(text: string, what: string): Date | string {
  if (!/^\s*\d{4}-/.test(text)) return text;
  const time = readTime(text, 0);
  if (time !== undefined) return new Date(time);
  throw badValue(what, 'a time with its zone, such as 2030-01-31T12:00:00Z, or a duration such as "2h"', text);
}
