// Lets `new Worker()` and `fork()` start a TypeScript file. A new thread or process has none of the loader's hooks,
// which compile TypeScript as it is imported, so it is started on `child-main.ts`, which installs them. `loader.ts`
// calls this only for projects that import `worker_threads` or `child_process`.
import type * as ChildProcess from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type * as WorkerThreads from "node:worker_threads";
import { loadBuilder } from "./registry.ts";
import { needsCompiler, type CompiledModule } from "./snapshot.ts";

const require = createRequire(import.meta.url);
const childMain = fileURLToPath(new URL("./child-main.js", import.meta.url));

/**
 * Whether the module imports `worker_threads` or `child_process`. The keys of `links` are the names that it imports.
 */
export function mayStartChildren({ links }: CompiledModule): boolean {
  const specifiers = Object.keys({ ...links.import, ...links.require });
  return specifiers.some((name) => /^(node:)?(worker_threads|child_process)$/.test(name));
}

let isHooked = false;

/**
 * Patches `Worker` (Node's class for a thread, not Flyball's worker) and `fork`. Calls that name a file which is not
 * TypeScript go to Node unchanged.
 */
export function hookChildren(): void {
  if (isHooked) return;
  isHooked = true;
  const threads = require("node:worker_threads") as { Worker: typeof WorkerThreads.Worker };
  threads.Worker = new Proxy(threads.Worker, {
    construct(Worker, given: [unknown, WorkerThreads.WorkerOptions?], subclass): object {
      const [entry, options] = given;
      const file = options?.eval ? undefined : typeScriptFile(entry, ".");
      const args = file ? [childMain, { ...options, argv: [file, ...((options?.argv ?? []) as unknown[])] }] : given;
      return Reflect.construct(Worker, args, subclass) as object;
    },
  });

  const processes = require("node:child_process") as { fork: typeof ChildProcess.fork };
  processes.fork = new Proxy(processes.fork, {
    apply(fork, _, given: unknown[]): unknown {
      // The call is `fork(entry, args, options)` or `fork(entry, options)`.
      const [entry, second, third] = given;
      const args = Array.isArray(second) ? (second as string[]) : [];
      const options = (Array.isArray(second) ? third : (second ?? third)) as ChildProcess.ForkOptions | undefined;
      const file = options?.execPath ? undefined : typeScriptFile(entry, pathOf(options?.cwd) ?? ".");
      return file ? fork(childMain, [file, ...args], options) : Reflect.apply(fork, undefined, given);
    },
  });
  syncBuiltinESMExports();
}

function pathOf(entry: unknown): string | undefined {
  if (entry instanceof URL && entry.protocol === "file:") return fileURLToPath(entry);
  return typeof entry === "string" ? entry : undefined;
}

/**
 * Returns the file that `entry` names, if it needs compiling. As in an import, `child.js` stands for `child.ts` if only
 * the second exists.
 */
function typeScriptFile(entry: unknown, folder: string): string | undefined {
  const given = pathOf(entry);
  if (given === undefined) return undefined;
  const path = resolve(folder, given);
  const found = existsSync(path) ? path : loadBuilder().resolveUncached(path, childMain, "require").path;
  return found && needsCompiler(found) ? found : undefined;
}
