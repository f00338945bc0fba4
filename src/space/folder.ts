import { mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { digest } from "../values/names.ts";

/** Where a run keeps the folders of its attempts. */
export function runFolder(filesDir: string, runId: string, runKey = 0): string {
  return join(filesDir, digest(runId, runKey));
}

/** Where a stream keeps the folders of its items. */
export function streamFolder(filesDir: string, streamKey: number): string {
  return join(filesDir, `stream-${streamKey}`);
}

/** Makes a folder that only its user can read and that git ignores. One that the user made is left as it is. */
export function makePrivateFolder(path: string): void {
  const made = mkdirSync(path, { recursive: true, mode: 0o700 }) !== undefined;
  // A kill between the two steps must not leave our own folder open to git for good.
  if (made || basename(path) === ".flyball") writeFileSync(join(path, ".gitignore"), "*\n");
}
