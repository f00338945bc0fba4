import type { Unit } from "./types.ts";

const SECONDS_PER_UNIT: Record<Unit, number> = { s: 1, ms: 1e-3 };

/** Four significant digits, which is as much as a measured time deserves. */
export function formatNumber(value: number): string {
  return String(Math.abs(value) >= 1e4 && Math.abs(value) < 1e15 ? Math.round(value) : Number(value.toPrecision(4)));
}

/** As `figure`, but never past the value, so that a limit copied from a message can be met. */
function formatRounded(value: number, direction?: "up" | "down"): string {
  if (!direction) return formatNumber(value);
  const sign = direction === "up" ? 1 : -1;
  const rounded = Number(formatNumber(value));
  if (sign * (rounded - value) >= -1e-13 * value) return String(rounded);
  return formatNumber(rounded + sign * Math.min(1, 10 ** (Math.floor(Math.log10(value)) - 3)));
}

export function formatTime(time: number, unit: Unit = "s", round?: "up"): string {
  const seconds = time * SECONDS_PER_UNIT[unit];
  return seconds > 0 && seconds < 1
    ? `${formatRounded(seconds * 1000, round)} ms`
    : `${formatRounded(seconds, round)} s`;
}

export function formatRate(throughput: number, unit: Unit = "s", round?: "down"): string {
  return `${formatRounded(throughput / SECONDS_PER_UNIT[unit], round)}/s`;
}

/** Users' text with nothing left in it that a terminal or an XML parser would act on. */
export function printable(text: string, lengthMax = 80): string {
  const letters = [...text.slice(0, 2 * lengthMax + 2).replace(/[\p{Cc}\p{Cs}\p{Bidi_C}\p{Zl}\p{Zp}\p{NChar}]/gu, "�")];
  return letters.length > lengthMax ? `${letters.slice(0, lengthMax - 1).join("")}…` : letters.join("");
}

export function quote(text: string): string {
  return `\`${printable(text)}\``;
}

/** A value that was refused, for the end of a message. */
export function describeValue(value: unknown): string {
  if (value === undefined) return "nothing";
  if (typeof value === "string") return `"${printable(value, 40)}"`;
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "a list" : "an object";
  return String(value);
}
