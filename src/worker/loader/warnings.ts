// Prints the warnings of the module loader (`build.ts` and `ModuleRegistry`). They are about the node, so they go
// straight to stderr, and stay out of the log of whichever task is running.
import { writeRawStderr } from "../stderr.ts";

/** A workflow that generates modules could otherwise warn without end. */
let warningsLeft = 10;

export function warn(message: string): void {
  if (warningsLeft-- > 0) writeRawStderr(`flyball: ${message}\n`);
}
