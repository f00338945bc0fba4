import { inspect } from "node:util";
import { excerpt, InputError } from "./errors.ts";

/** Milliseconds, or text such as "250ms", "30s" or "1h30m". */
export type Duration = number | string;

const unitsMs: [RegExp, number][] = [
  [/^(ms|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];
const durationMsMax = 100 * 365 * 86_400_000;

/** The text of a quantity. Anything else, and text so long that a pattern would be slow on it, reads as none. */
function textOf(value: unknown): string {
  const text = typeof value === "string" || typeof value === "number" ? String(value) : "";
  return text.length <= 100 ? text : "";
}

function readDuration(text: string): number {
  let total = text.trim() === "" ? NaN : 0;
  const rest = text
    .toLowerCase()
    .replace(/\s*(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*/gy, (_, count: string, unit: string) => {
      total += Number(count) * (unitsMs.find(([pattern]) => pattern.test(unit))?.[1] ?? NaN);
      return "";
    });
  return rest === "" ? total : NaN;
}

export function badValue(what: string, form: string, actual: unknown): InputError {
  return new InputError(
    `${what} must be ${form}, not ${excerpt(inspect(actual, { depth: 0, maxStringLength: 80 }), 300)}`,
  );
}

export function parseDuration(value: unknown, what: string): number {
  const ms = typeof value === "string" ? readDuration(textOf(value)) : value;
  if (typeof ms === "number" && ms >= 0 && ms <= durationMsMax) return ms;
  throw badValue(what, 'a duration such as "250ms", "30s", "5m", "2h" or "7d"', value);
}

/** "30/s", "100/min" or "5/10s", as a count per second. */
export function parseRate(value: unknown, what: string): number {
  const [, count, period = ""] = /^\s*(\d+(?:\.\d+)?)\s*\/\s*(.+)$/.exec(textOf(value)) ?? [];
  const perSecond = (Number(count) * 1000) / readDuration(/^[\d.]/.test(period) ? period : `1${period}`);
  if (perSecond > 0 && Number.isFinite(perSecond)) return perSecond;
  throw badValue(what, 'a rate such as "30/s", "100/min" or "5/10s"', value);
}

/** Bytes, or text such as "500MB" or "2GiB". */
export function parseBytes(value: unknown, what: string): number {
  const [, count, prefix = "", binary] = /^\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i)?)?b?\s*$/i.exec(textOf(value)) ?? [];
  const bytes = Number(count) * (binary ? 1024 : 1000) ** " kmgt".indexOf(prefix.toLowerCase());
  if (bytes >= 1) return Math.round(bytes);
  throw badValue(what, 'a size such as "500MB" or "2GiB"', value);
}

function formatScaled(amount: number, units: [string, number][]): string {
  const [name, size] = units.findLast(([, size]) => amount >= size) ?? units[0]!;
  return `${Number((amount / size).toPrecision(3))} ${name}`;
}

export function formatBytes(bytes: number): string {
  return formatScaled(
    bytes,
    ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [name, 1024 ** power]),
  );
}

export function formatDuration(ms: number): string {
  return formatScaled(
    ms,
    ["ms", "s", "min", "h", "days"].map((name, index) => [name, unitsMs[index]![1]]),
  );
}

export function formatRate(perSecond: number): string {
  return `${perSecond.toLocaleString("en", { maximumSignificantDigits: 3 })}/s`;
}

/** Such as "12,500". The first use of a locale takes about 20 ms, which a short command would notice. */
export function formatCount(count: number): string {
  return Number.isInteger(count) && count < 1000 ? String(count) : count.toLocaleString("en");
}

/** "3", or "10,000+" if the counting stopped at `max`. */
export function formatCappedCount(count: number, max: number): string {
  return formatCount(count) + (count >= max ? "+" : "");
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}
