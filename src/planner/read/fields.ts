import { InputError } from "../../values/errors.ts";
import { plural } from "../../values/units.ts";
import { quote, shown } from "../words.ts";

export type Fields = Readonly<Record<string, unknown>>;

function refuse(what: string, expected: string, value: unknown): never {
  throw new InputError(isAbsent(value) ? `${what} is missing` : `${what} must be ${expected}, got ${shown(value)}`);
}

export function isAbsent(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

export function fields(value: unknown, what: string): Fields {
  if (typeof value !== "object" || value === null || Array.isArray(value)) refuse(what, "an object", value);
  return value as Fields;
}

export function list(value: unknown, what: string): readonly unknown[] {
  return Array.isArray(value) ? value : refuse(what, "a list", value);
}

export function name(value: unknown, what: string): string {
  if (typeof value === "number") return String(value);
  return typeof value === "string" && value !== "" ? value : refuse(what, "a name", value);
}

export function flag(value: unknown, what: string): boolean {
  return typeof value === "boolean" ? value : refuse(what, "true or false", value);
}

/** Reads the figures of one file, and remembers what to warn about. */
export class Reading {
  private readonly negatives = { time: 0, size: 0 };
  private readonly strays = new Set<string>();
  private readonly bandwidth: number | undefined;

  constructor(bandwidth: number | undefined) {
    if (bandwidth !== undefined && !(bandwidth > 0)) refuse("the bandwidth", "a number above 0", bandwidth);
    this.bandwidth = bandwidth;
  }

  /** Generated workflows really do hold negative figures, so those count as 0 and are not refused. */
  figure(kind: "time" | "size", value: unknown, what: string): number {
    if (typeof value !== "number" || !Number.isFinite(value)) refuse(what, "a number", value);
    if (value < 0) this.negatives[kind]++;
    return Math.max(0, value);
  }

  transferTime(bytes: number): number {
    if (bytes === 0) return 0;
    if (this.bandwidth !== undefined) return bytes / this.bandwidth;
    throw new InputError("the edges have sizes and no times, so a bandwidth is needed, such as --bandwidth 125MB/s");
  }

  /** A misspelt `ordered` would otherwise change the plan in silence. */
  noteStrays(rest: Fields): void {
    for (const key of Object.keys(rest)) this.strays.add(key);
  }

  warnings(): string[] {
    const negatives = Object.entries(this.negatives).flatMap(([kind, n]) => (n ? plural(n, `negative ${kind}`) : []));
    const strays = [...this.strays].slice(0, 8).map(quote).join(", ") + (this.strays.size > 8 ? " and more" : "");
    return [
      ...(negatives.length > 0 ? [`${negatives.join(" and ")} counted as 0`] : []),
      ...(strays ? [`ignored fields that a graph doesn't have: ${strays}`] : []),
    ];
  }
}
