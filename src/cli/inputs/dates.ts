// Reads the date in a CSV cell, in any spelling that has only one meaning, and writes it in ISO 8601. `cells.ts` calls
// it.
import { InputError } from "../../values/errors.ts";

/** No date is longer, and the patterns would be slow on text that is. */
const charsMax = 100;
const months = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/** PostgreSQL leaves out the minutes of an offset that has none: 10:00:00+00. */
const timePattern =
  /(?:T|,?\s+)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?\s*(?:Z|UTC|GMT)?(?:([+-]\d\d)(?::?(\d\d))?)?$/i;

/**
 * Returns the year, month and day in `text`, which is the cell without its time. Throws if the day and the month could
 * be swapped. `what` names the cell in that error.
 */
function readDay(text: string, cell: string, what: string): number[] | undefined {
  const parts = text
    .replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3")
    .replace(/(?<=\d)(st|nd|rd|th)\b/i, "")
    .split(/[\s./,-]+/);
  if (parts.length !== 3) return undefined;
  const monthNameAt = parts.findIndex((part) => months.includes(part.slice(0, 3).toLowerCase()));
  const [a, b, c] = parts.map((part, index) =>
    index === monthNameAt ? months.indexOf(part.slice(0, 3).toLowerCase()) + 1 : Number(part),
  ) as [number, number, number];
  if (parts[0]!.length === 4 && monthNameAt !== 0) return [a, b, c];
  if (parts[2]!.length !== 4) return undefined;
  // The year is last. A number above 12 must be the day.
  if (monthNameAt === 0 || b > 12) return [c, a, b];
  // Dates with dots, such as 1.2.2026, put the day first.
  if (monthNameAt === 1 || a > 12 || a === b || text.includes(".")) return [c, b, a];
  throw new InputError(`${what} is "${cell}", where the day may come first or the month; write dates as 2026-12-31`);
}

/**
 * Returns undefined if the cell is not a date. A time without a zone is UTC, so that one file means the same on every
 * machine. `format` is JSON Schema's "date" or "date-time". A "date" may have no time other than midnight.
 */
export function readIsoDate(cell: string, format: string, what: string): string | undefined {
  if (cell.length > charsMax) return undefined;
  const time = timePattern.exec(cell);
  const day = readDay(cell.slice(0, time?.index).replace(/^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+/i, ""), cell, what);
  // JavaScript moves a day such as 30 February into the next month, which shows that the day does not exist.
  if (!day || new Date(Date.UTC(day[0]!, day[1]! - 1, day[2])).getUTCDate() !== day[2] || day[1]! > 12)
    return undefined;
  const date = day.map((part) => String(part).padStart(2, "0")).join("-");
  const [, hour = "0", minute = "00", second = "00", amPm, zoneHours, zoneMinutes = "00"] = time ?? [];
  const hours = amPm ? (Number(hour) % 12) + (amPm.toLowerCase() === "pm" ? 12 : 0) : Number(hour);
  if (format === "date") return hours + Number(minute) + Number(second) === 0 ? date : undefined;
  return `${date}T${String(hours).padStart(2, "0")}:${minute}:${second}${zoneHours ? `${zoneHours}:${zoneMinutes}` : "Z"}`;
}

/**
 * Spellings of the same moment in UTC, for a schema that accepts no offset. The first keeps the fraction of a second as
 * it was written. The other has exactly three digits there, and is left out if that would lose digits.
 */
export function utcSpellings(iso: string): string[] {
  const date = new Date(iso);
  if (Number.isNaN(date.getTime())) return [];
  const fraction = /\.\d+/.exec(iso)?.[0] ?? "";
  return [date.toISOString().replace(/\.\d+/, fraction), ...(fraction.length <= 4 ? [date.toISOString()] : [])];
}
