// Checks the fields of a parsed graph file, and collects the warnings about it. The readers of all three file formats
// use this. A parameter `what` names the field for the error message.
import { InputError } from "../../values/errors.ts";
import { plural } from "../../values/units.ts";
import { invalid, quote } from "../format.ts";

export type RawObject = Readonly<Record<string, unknown>>;

export function isAbsent(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

export function asObject(value: unknown, what: string): RawObject {
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as RawObject;
  throw invalid(what, "an object", value);
}

export function asList(value: unknown, what: string): readonly unknown[] {
  if (Array.isArray(value)) return value;
  throw invalid(what, "a list", value);
}

export function asName(value: unknown, what: string): string {
  if (typeof value === "number") return String(value);
  if (typeof value === "string" && value !== "") return value;
  throw invalid(what, "a name", value);
}

export function asBoolean(value: unknown, what: string): boolean {
  if (typeof value === "boolean") return value;
  throw invalid(what, "true or false", value);
}

/** Reads the numbers of one file, and remembers what to warn about. */
export class ReadContext {
  private readonly negatives = { time: 0, size: 0 };
  private readonly unknownKeys = new Set<string>();
  /** The speed of a transfer between two processors, in bytes a second. */
  private readonly bandwidth: number | undefined;

  constructor(bandwidth: number | undefined) {
    if (bandwidth !== undefined && !(bandwidth > 0)) throw invalid("the bandwidth", "a number above 0", bandwidth);
    this.bandwidth = bandwidth;
  }

  /** Published synthetic workflows do contain negative numbers, so those count as 0 and are not refused. */
  readNumber(kind: "time" | "size", value: unknown, what: string): number {
    if (typeof value !== "number" || !Number.isFinite(value)) throw invalid(what, "a number", value);
    if (value < 0) this.negatives[kind]++;
    return Math.max(0, value);
  }

  /** Reads the size of a file that tasks exchange. The size may be missing, as long as no edge carries that file. */
  readSize(value: unknown, file: string): number | undefined {
    return isAbsent(value) ? undefined : this.readNumber("size", value, `the size of ${quote(file)}`);
  }

  transferTime(bytes: number): number {
    if (bytes === 0) return 0;
    if (this.bandwidth !== undefined) return bytes / this.bandwidth;
    throw new InputError("the edges have sizes and no times, so a bandwidth is needed, such as --bandwidth 125MB/s");
  }

  /**
   * Unknown keys get a warning, because a misspelt optional key, such as a task's `ordered`, would otherwise change the
   * plan silently.
   */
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
