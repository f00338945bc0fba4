import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import { ownIdentity } from "../store/process-identity.ts";
import { Node } from "../node/node.ts";
import { SHARED_POOL } from "../store/records.ts";
import { openStore } from "../store/store.ts";
import { parseDuration } from "../values/units.ts";
import { optional } from "../workflow/options.ts";
import { nameWithVersion } from "../workflow/versions.ts";
import { drainOnSignal } from "./interrupts.ts";
import { readNodeFlags, type CommonOptions, type NodeFlags } from "./options.ts";
import { print, notice, printTask, printInfo } from "./terminal.ts";

/** `flyball node`. `code` is already loading the files. */
export async function serve(
  location: string,
  worker: WorkerProcess,
  options: CommonOptions & NodeFlags & { retain?: string },
): Promise<number> {
  const settings = await readNodeFlags(options);
  const { drainMs } = settings;
  const retainMs = optional(options.retain, (text) => parseDuration(text, "--retain"));
  const graphs = (await worker.ready).graphs.map(({ graph }) => graph);
  const store = await openStore(location, { notice });
  const node = await Node.start({
    store,
    pool: SHARED_POOL,
    firstWorker: worker,
    ...settings,
    streams: "also",
    nats: options.nats,
    retainMs,
    print: printTask,
    notice,
  });
  const { drained } = drainOnSignal(node, drainMs);
  const { name } = ownIdentity();
  printInfo(`Node ${name} is serving ${graphs.map(nameWithVersion).join(", ")} from ${store.location}`);
  if (options.json) await print(JSON.stringify({ node: name, workflows: graphs.map((graph) => graph.name) }));

  const signal = await Promise.race([drained, node.done.then(() => drained)]);
  printInfo(`Node ${name} has left`);
  // To a service manager, a stop that it asked for is a success.
  return signal === "SIGTERM" ? 0 : 130;
}
