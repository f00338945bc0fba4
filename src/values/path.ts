// A path names a part of a value by its keys and indexes. The engine reads by path when a step needs only part of
// another step's result, and error messages print paths.
import { excerpt } from "./errors.ts";

export type Path = readonly (string | number)[];

/** The part of a value at a path. Only own properties count, and a missing one gives undefined. */
export function getAtPath(value: unknown, path: Path): unknown {
  for (const key of path) {
    if (value === null || value === undefined || !Object.hasOwn(value, key)) return undefined;
    value = (value as Record<string | number, unknown>)[key];
  }
  return value;
}

/** Writes a path as it would be written in code, such as `photos[3].size`. */
export function formatPath(root: string, path: readonly PropertyKey[]): string {
  const whole = path.reduce<string>((text, key) => {
    if (typeof key !== "string") return `${text}[${String(key)}]`;
    if (!/^[A-Za-z_$][\w$]*$/.test(key)) return `${text}[${JSON.stringify(key)}]`;
    return text ? `${text}.${key}` : key;
  }, root);
  return excerpt(whole, 300);
}
