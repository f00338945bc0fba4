// The option `outputs` of `command`: its types, its checks and its patterns. worker/actions/outputs.ts finds the files.
import type { FileValue } from "../values/file.ts";
import { InputError } from "../values/errors.ts";
import { badValue } from "../values/units.ts";

/** By the field of the result: a path in the attempt's folder, a pattern, or the name of a file that gets stdout. */
export type Outputs = Readonly<Record<string, string | { readonly stdout: string }>>;

export type OutputValues<O> = {
  -readonly [K in keyof O]: O[K] extends `${string}${"*" | "?"}${string}` ? FileValue[] : FileValue;
};

export function isPattern(output: string): boolean {
  return /[*?]/.test(output);
}

export function checkOutputs(given: unknown): Outputs {
  if (typeof given !== "object" || given === null || Array.isArray(given))
    throw badValue("command: outputs", 'an object such as { bam: "out.bam" }', given);
  for (const [key, output] of Object.entries(given)) {
    const path: unknown = typeof output === "string" ? output : (output as { stdout?: unknown } | null)?.stdout;
    const parts = typeof path === "string" && !/^\/|\0/.test(path) ? path.split("/") : [];
    const isName = typeof output === "string" || parts.length === 1;
    if (!isName || parts.includes("..") || parts.every((part) => part === "" || part === "."))
      throw badValue(`command: outputs.${key}`, "a path inside the command's folder, or { stdout: name }", output);
  }
  if (Object.values(given).filter((output) => typeof output !== "string").length > 1)
    throw new InputError("command: only one of the outputs can be stdout");
  return given as Outputs;
}

/** The name of the file that gets stdout, if the outputs have one. */
export function stdoutNameOf(outputs: Outputs): string | undefined {
  return Object.values(outputs).find((output) => typeof output !== "string")?.stdout;
}

/** Translates one level of a pattern, with the `*`, `?`, `[a-z]` and `{a,b}` of a shell. */
export function patternToRegExp(pattern: string): RegExp {
  return new RegExp(`^${toSource(pattern)}$`, "su");
}

function toSource(pattern: string): string {
  return pattern.replace(/\*+|\?|\[[!^]?\w[\w-]*\]|\{[^{}]*,[^{}]*\}|[\\^$.+()[\]{}|]/g, (token) => {
    if (token.startsWith("*")) return ".*";
    if (token === "?") return ".";
    if (token.length === 1) return `\\${token}`;
    if (token.startsWith("[")) return token.replace("[!", "[^").replace(/(\w)-(\w)|-/g, toRange);
    return `(?:${token.slice(1, -1).split(",").map(toSource).join("|")})`;
  });
}

/** A hyphen that is not between two characters in order stands for itself. */
function toRange(range: string, from?: string, to?: string): string {
  return from && from <= to! ? range : range.replace("-", "\\-");
}
