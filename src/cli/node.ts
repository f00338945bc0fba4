// `flyball node`: joins the store as a node and serves the workflow files until a signal stops it.
import { SHARED_POOL } from "../client/records.ts";
import { openLauncher } from "../node/launcher.ts";
import { parseDuration } from "../values/units.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import { optional } from "../workflow/options.ts";
import { nameWithVersion } from "../workflow/versions.ts";
import { drainOnSignal } from "./interrupts.ts";
import { readNodeFlags, type NodeFlags } from "./options.ts";
import { notice, print, printInfo } from "./terminal.ts";

/** The worker is already loading the files. `--retain` is how long finished runs are kept. Returns the exit code. */
export async function serve(worker: WorkerProcess, options: NodeFlags & { retain?: string }): Promise<number> {
  const settings = await readNodeFlags(options, worker);
  const retainMs = optional(options.retain, (text) => parseDuration(text, "--retain"));
  const graphs = (await worker.ready).graphs.map(({ graph }) => graph);
  // The launcher holds the open store, which the code in cli/ may not use directly.
  const launcher = await openLauncher(options.store, notice);
  // With `streams: "also"`, the node runs streams as well as runs.
  const node = await launcher.startNode({ ...settings, pool: SHARED_POOL, streams: "also", retainMs });
  // `drained` resolves once a signal has arrived, and the node has finished its running tasks and stopped.
  const { drained } = drainOnSignal(node, settings.drainMs);
  printInfo(`Node ${node.name} is serving ${graphs.map(nameWithVersion).join(", ")} from ${launcher.location}`);
  if (options.json) await print(JSON.stringify({ node: node.name, workflows: graphs.map(({ name }) => name) }));

  const signal = await Promise.race([drained, node.done.then(() => drained)]);
  printInfo(`Node ${node.name} has left`);
  // A service manager sends SIGTERM, and counts any exit code but 0 as a failure. 130 is the usual code after Ctrl-C.
  return signal === "SIGTERM" ? 0 : 130;
}
