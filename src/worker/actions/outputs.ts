// Finds the files that a command has declared as its `outputs`, in the attempt's folder. command.ts calls it.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { file } from "../../files/file.ts";
import type { FileValue } from "../../values/file.ts";
import { isPattern, patternToRegExp, type Outputs } from "../../workflow/outputs.ts";

/** A computed name may be that of a user's file, with a "?" or "*" in it. So it is a pattern only if no file has that name. */
export function collectOutputs(
  folder: string,
  outputs: Outputs,
  areComputed: boolean,
): Record<string, FileValue | FileValue[]> {
  const find = (output: Outputs[string]): FileValue | FileValue[] => {
    if (typeof output === "string" && isPattern(output) && !(areComputed && existsSync(join(folder, output))))
      return [...new Set(matches(folder, output.split("/").filter(Boolean)))].sort().map((path) => file(path));
    const name = typeof output === "string" ? output : output.stdout;
    if (existsSync(join(folder, name))) return file(join(folder, name));
    const written = readdirSync(folder).sort();
    const found =
      written.length === 0 ? "nothing" : written.slice(0, 10).join(", ") + (written.length > 10 ? ", …" : "");
    throw new Error(`the command has not written its output "${name}"; its folder has ${found}`);
  };
  return Object.fromEntries(Object.entries(outputs).map(([key, output]) => [key, find(output)]));
}

/** `parts` are the pattern's levels. As in a shell, only a level that begins with a dot matches a hidden name. */
export function matches(path: string, parts: readonly string[]): string[] {
  const [part, ...rest] = parts;
  if (part === undefined) return [path];
  if (part === ".") return matches(path, rest);
  const entries = readEntries(path).filter(({ name }) => part.startsWith(".") || !name.startsWith("."));
  if (part === "**") {
    const here = rest.length > 0 ? matches(path, rest) : [];
    const below = entries.flatMap((entry) => {
      if (entry.isDirectory()) return matches(join(path, entry.name), parts);
      return rest.length > 0 ? [] : [join(path, entry.name)];
    });
    return [...here, ...below];
  }
  const pattern = patternToRegExp(part);
  return entries.flatMap(({ name }) => (pattern.test(name) ? matches(join(path, name), rest) : []));
}

function readEntries(path: string): { name: string; isDirectory(): boolean }[] {
  try {
    return readdirSync(path, { withFileTypes: true });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOTDIR") return [];
    throw error;
  }
}
