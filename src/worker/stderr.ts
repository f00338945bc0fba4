// Lets a worker write to its real stderr, for text that must not go into a task's log. The worker's handlers of
// uncaught errors and the loader's warnings use it.
import { writeSync } from "node:fs";
import { hideSecretsInText } from "../values/secrets.ts";

/**
 * Bypasses `process.stderr`, which a worker captures for the log of the task that is running. Secrets are hidden here,
 * because the node may store the text as the cause of a crash and does not know the secrets that the worker has read
 * from `.env`.
 */
export function writeRawStderr(text: string): void {
  try {
    writeSync(2, hideSecretsInText(text));
  } catch {
    // The pipe is full, or nobody reads it.
  }
}
