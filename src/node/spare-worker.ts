// Starts a second worker early for a node whose files have a service. The source takes the first worker, so the first
// result waits for the second, which can load while the node opens its store and joins. `flyball node` and `open` call this.
import type { WorkerPool } from "../worker/parent/worker-pool.ts";
import { WorkerProcess } from "../worker/parent/worker-process.ts";

/** Returns a function that hands the worker to the node's pool. If that is never called, it ends with the first worker. */
export function startSpareWorker(first: WorkerProcess): (pool: WorkerPool) => void {
  let spare: WorkerProcess | undefined;
  first.ready
    .then(({ graphs }) => {
      if (graphs.some(({ graph }) => graph.service)) spare = new WorkerProcess(first.setup);
    })
    // The node reports a failure of the first worker, and its pool one of a later start.
    .catch(() => {});
  void first.exited.then(() => spare?.kill());
  return (pool) => {
    if (spare && !spare.hasExited) pool.adopt(spare);
    spare = undefined;
  };
}
