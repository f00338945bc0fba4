// Removes a folder that tasks have written to. Tools leave read-only folders, from which only root can delete as they are.
import { chmodSync, lstatSync, readdirSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";

const options = { recursive: true, force: true };

export async function removeTree(path: string): Promise<void> {
  const remove = (): Promise<void> => rm(path, { ...options, maxRetries: 2 });
  await remove().catch(() => (makeWritable(path), remove()));
}

export function removeTreeSync(path: string): void {
  try {
    rmSync(path, options);
  } catch {
    makeWritable(path);
    rmSync(path, options);
  }
}

/** It follows no link and changes no file, since a file may be a hard link to a stored one. */
function makeWritable(path: string): void {
  try {
    if (!lstatSync(path).isDirectory()) return;
    chmodSync(path, 0o700);
    for (const name of readdirSync(path)) makeWritable(join(path, name));
  } catch {
    // The removal reports what is left.
  }
}
