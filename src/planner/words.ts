import type { Unit } from "./types.ts";

const SECONDS: Record<Unit, number> = { s: 1, ms: 1e-3 };

/** Four significant digits, which is as much as a measured time deserves. */
export function figure(value: number): string {
  return String(Math.abs(value) >= 1e4 && Math.abs(value) < 1e15 ? Math.round(value) : Number(value.toPrecision(4)));
}

/** As `figure`, but never past the value, so that a limit copied from a message can be met. */
function safeFigure(value: number, direction?: "up" | "down"): string {
  if (!direction) return figure(value);
  const sign = direction === "up" ? 1 : -1;
  const shown = Number(figure(value));
  if (sign * (shown - value) >= -1e-13 * value) return String(shown);
  return figure(shown + sign * Math.min(1, 10 ** (Math.floor(Math.log10(value)) - 3)));
}

export function duration(time: number, unit: Unit = "s", round?: "up"): string {
  const seconds = time * SECONDS[unit];
  return seconds > 0 && seconds < 1 ? `${safeFigure(seconds * 1000, round)} ms` : `${safeFigure(seconds, round)} s`;
}

export function rate(throughput: number, unit: Unit = "s", round?: "down"): string {
  return `${safeFigure(throughput / SECONDS[unit], round)}/s`;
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
export function shown(value: unknown): string {
  if (value === undefined) return "nothing";
  if (typeof value === "string") return `"${printable(value, 40)}"`;
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "a list" : "an object";
  return String(value);
}
