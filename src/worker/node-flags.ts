// Reads the command-line flags that Node.js was started with. `WorkerProcess` gives the same flags to each worker, so
// that a task runs as it would in the parent program. The module loader (loader/) looks up the flags that change how
// modules are found.
import { createRequire } from "node:module";
import type * as Inspector from "node:inspector";
import { parseArgs } from "node:util";

/**
 * Workers don't get these flags. They say what the parent runs or how it is debugged, or they set environment
 * variables, which a worker inherits anyway.
 */
const parentOnlyFlags =
  /^(-e|-p|-pe|-i|--eval|--print|--interactive|--input-type|--entry-url|--run|--test.*|--watch.*|--env-file.*|--inspect.*|--debug-port)$/;

/** `debuggerUrl` is where the parent's inspector listens, if it does. */
export function workerFlags(execArgv: readonly string[], debuggerUrl: string | undefined): string[] {
  let isDropping = false;
  const flags = execArgv.filter((word) => {
    // A word without a dash is the value of the flag before it.
    if (word.startsWith("-")) isDropping = parentOnlyFlags.test(word.split("=")[0]!);
    return !isDropping;
  });
  // Port 0 is any free port. A worker never waits for a debugger, even if NODE_OPTIONS says so.
  return debuggerUrl ? [...flags, "--no-inspect-brk", `--inspect=${new URL(debuggerUrl).hostname}:0`] : flags;
}

export function currentWorkerFlags(): string[] {
  const isInspected = allFlags().some((flag) => /^--inspect(-brk|-wait)?(=|$)/.test(flag));
  const inspector = isInspected ? (createRequire(import.meta.url)("node:inspector") as typeof Inspector) : undefined;
  return workerFlags(process.execArgv, inspector?.url());
}

function allFlags(): string[] {
  return [...(process.env.NODE_OPTIONS?.split(/\s+/) ?? []), ...process.execArgv];
}

/** The names given with `--conditions`. They choose among the alternative files in the `exports` of a package.json. */
export function customConditions(): string[] {
  const options = { conditions: { type: "string", short: "C", multiple: true } } as const;
  return (parseArgs({ args: allFlags(), options, strict: false }).values.conditions ?? []).map(String);
}

/**
 * Whether a preloaded module may have registered import hooks (functions that change how Node loads modules), as tools
 * for tracing do.
 */
export function mayHaveImportHooks(): boolean {
  return allFlags().some((flag) => /^(-r|--require|--import|--(experimental-)?loader)(=|$)/.test(flag));
}
