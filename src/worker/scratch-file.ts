// Opens a temporary file that has no name, so that nothing is left of it however the process ends. `WorkerProcess` uses
// such a file to learn which task a worker is running, and cli/inputs/spool.ts uses one for the inputs that it has read
// ahead.
import { randomUUID } from "node:crypto";
import { openSync, unlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Returns a file descriptor for reading and writing. */
export function openScratchFile(): number {
  const path = join(tmpdir(), `flyball-${randomUUID()}`);
  const fd = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return fd;
}
