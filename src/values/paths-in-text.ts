// Finds the text in a value that may be the path of a file, for cache keys and for warnings about changed files.
import { isFile } from "./file.ts";

/** Linux takes no longer path. */
const pathCharsMax = 4095;

/** Text of only dots and slashes is far more often a separator or a pattern than a folder that the task reads. */
export function mayBePath(text: string): boolean {
  return text.length <= pathCharsMax && !/^[./]*$|[\0\n]|^\/(dev|proc|sys)(\/|$)/.test(text);
}

export function pathsInValue(value: unknown, found = new Set<string>()): Set<string> {
  if (typeof value === "string") {
    if (mayBePath(value)) found.add(value);
  } else if (typeof value === "object" && value !== null && !ArrayBuffer.isView(value) && !isFile(value)) {
    const parts = value instanceof Map || value instanceof Set ? [...value] : Object.values(value);
    for (const part of parts) pathsInValue(part, found);
  }
  return found;
}
