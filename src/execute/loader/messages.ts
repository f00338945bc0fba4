// The loader's warnings. They are written straight to the descriptor, because they are about the node and not about the
// task that happens to be running, and because the thread of Node's import hooks has no stream of its own.
import { writeSync } from "node:fs";

/** A workflow that generates modules could otherwise warn without end. */
let warningsLeft = 10;

export function warn(message: string): void {
  try {
    if (warningsLeft-- > 0) writeSync(2, `flyball: ${message}\n`);
  } catch {
    // Nobody is reading.
  }
}
