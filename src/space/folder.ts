import { mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

/** Makes a folder that only its user can read and that git ignores. One that the user made is left as it is. */
export function makePrivateFolder(path: string): void {
  const made = mkdirSync(path, { recursive: true, mode: 0o700 }) !== undefined;
  // A kill between the two steps must not leave our own folder open to git for good.
  if (made || basename(path) === ".flyball") writeFileSync(join(path, ".gitignore"), "*\n");
}
