import { InputError } from "../../values/errors.ts";
import { plural } from "../../values/units.ts";
import { quote, describeValue } from "../format.ts";

export type RawObject = Readonly<Record<string, unknown>>;

function throwInvalid(what: string, expected: string, value: unknown): never {
  throw new InputError(
    isAbsent(value) ? `${what} is missing` : `${what} must be ${expected}, got ${describeValue(value)}`,
  );
}

export function isAbsent(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

export function asObject(value: unknown, what: string): RawObject {
  if (typeof value !== "object" || value === null || Array.isArray(value)) throwInvalid(what, "an object", value);
  return value as RawObject;
}

export function asList(value: unknown, what: string): readonly unknown[] {
  return Array.isArray(value) ? value : throwInvalid(what, "a list", value);
}

export function asName(value: unknown, what: string): string {
  if (typeof value === "number") return String(value);
  return typeof value === "string" && value !== "" ? value : throwInvalid(what, "a name", value);
}

export function asBoolean(value: unknown, what: string): boolean {
  return typeof value === "boolean" ? value : throwInvalid(what, "true or false", value);
}

/** Reads the figures of one file, and remembers what to warn about. */
export class ReadContext {
  private readonly negatives = { time: 0, size: 0 };
  private readonly unknownKeys = new Set<string>();
  private readonly bandwidth: number | undefined;

  constructor(bandwidth: number | undefined) {
    if (bandwidth !== undefined && !(bandwidth > 0)) throwInvalid("the bandwidth", "a number above 0", bandwidth);
    this.bandwidth = bandwidth;
  }

  /** Generated workflows really do hold negative figures, so those count as 0 and are not refused. */
  readNumber(kind: "time" | "size", value: unknown, what: string): number {
    if (typeof value !== "number" || !Number.isFinite(value)) throwInvalid(what, "a number", value);
    if (value < 0) this.negatives[kind]++;
    return Math.max(0, value);
  }

  transferTime(bytes: number): number {
    if (bytes === 0) return 0;
    if (this.bandwidth !== undefined) return bytes / this.bandwidth;
    throw new InputError("the edges have sizes and no times, so a bandwidth is needed, such as --bandwidth 125MB/s");
  }

  /** A misspelt `ordered` would otherwise change the plan in silence. */
  noteUnknownKeys(rest: RawObject): void {
    for (const key of Object.keys(rest)) this.unknownKeys.add(key);
  }

  warnings(): string[] {
    const negatives = Object.entries(this.negatives).flatMap(([kind, n]) => (n ? plural(n, `negative ${kind}`) : []));
    const unknownKeys =
      [...this.unknownKeys].slice(0, 8).map(quote).join(", ") + (this.unknownKeys.size > 8 ? " and more" : "");
    return [
      ...(negatives.length > 0 ? [`${negatives.join(" and ")} counted as 0`] : []),
      ...(unknownKeys ? [`ignored fields that a graph doesn't have: ${unknownKeys}`] : []),
    ];
  }
}
