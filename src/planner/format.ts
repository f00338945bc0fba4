// Formats the planner's messages, for the planner and for `flyball plan`. Times and rates are formatted differently
// from values/units.ts on purpose. They have four digits and can be rounded in one direction, so that a user can copy a
// number from a message into an objective that can be met.
import { InputError } from "../values/errors.ts";
import { badValue } from "../values/units.ts";
import type { Unit } from "./types.ts";

const SECONDS_PER_UNIT: Record<Unit, number> = { s: 1, ms: 1e-3 };

/** Keeps four significant digits, since a measured time is no more exact than that. */
export function formatNumber(value: number): string {
  return String(Math.abs(value) >= 1e4 && Math.abs(value) < 1e15 ? Math.round(value) : Number(value.toPrecision(4)));
}

/** Like `formatNumber`, but it rounds only in `direction`, if one is given. */
function formatRounded(value: number, direction?: "up" | "down"): string {
  if (!direction) return formatNumber(value);
  const sign = direction === "up" ? 1 : -1;
  const rounded = Number(formatNumber(value));
  // Keep the nearest number if it is already on the right side, apart from a floating-point error.
  if (sign * (rounded - value) >= -1e-13 * value) return String(rounded);
  // Otherwise move it by one in its last digit, which is the fourth digit, or the ones of a larger number.
  return formatNumber(rounded + sign * Math.min(1, 10 ** (Math.floor(Math.log10(value)) - 3)));
}

export function formatTime(time: number, unit: Unit = "s", round?: "up"): string {
  const seconds = time * SECONDS_PER_UNIT[unit];
  const [amount, name] = seconds > 0 && seconds < 1 ? [seconds * 1000, "ms"] : [seconds, "s"];
  return `${formatRounded(amount, round)} ${name}`;
}

export function formatRate(throughput: number, unit: Unit = "s", round?: "down"): string {
  return `${formatRounded(throughput / SECONDS_PER_UNIT[unit], round)}/s`;
}

/** Shortens a user's text, and replaces each character that a terminal or an XML parser would act on. */
export function printable(text: string, lengthMax = 80): string {
  // A character may take two UTF-16 units. The pattern matches control characters, lone surrogates, marks that change
  // the direction of text, line and paragraph separators, and noncharacters.
  const chars = [...text.slice(0, 2 * lengthMax + 2).replace(/[\p{Cc}\p{Cs}\p{Bidi_C}\p{Zl}\p{Zp}\p{NChar}]/gu, "�")];
  return chars.length > lengthMax ? `${chars.slice(0, lengthMax - 1).join("")}…` : chars.join("");
}

export function quote(text: string): string {
  return `\`${printable(text)}\``;
}

/**
 * The error for a value that is missing or is not as `form` describes, such as "a list". `what` names the value. The
 * value may come from an untrusted file.
 */
export function invalid(what: string, form: string, value: unknown): InputError {
  if (value === undefined || value === null) return new InputError(`${what} is missing`);
  return new InputError(printable(badValue(what, form, value).message.replace(/\n */g, " "), 600));
}
