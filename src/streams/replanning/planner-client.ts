import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { hasObjective } from "../../store/stream-report.ts";
import type { PlanProposal, PlanningRequest } from "./propose.ts";

const threadUrl = new URL("./planner-thread.js", import.meta.url);

/** The answer needs no search, and takes far less than starting a thread would. */
function isTrivial({ target, oneNode: { graph } }: PlanningRequest): boolean {
  return !hasObjective(target) && graph.tasks.length <= 100 && !graph.tasks.some(({ ordered }) => ordered);
}

/** Asks the planner, in a thread of its own. One question at a time. */
export class PlannerClient {
  readonly #abandoned = new Int32Array(new SharedArrayBuffer(4));
  #thread: Worker | undefined;

  start(): Worker {
    // The host's own flags, such as `--input-type` or a loader, are not for this thread.
    const options = { execArgv: [], workerData: this.#abandoned };
    // One that fails while nobody asks must not end the process. The next question starts another, and hears why.
    return (this.#thread ??= new Worker(threadUrl, options).on("error", () => this.close()));
  }

  /** Undefined if it is abandoned in time. */
  async propose(request: PlanningRequest): Promise<PlanProposal | undefined> {
    if (isTrivial(request)) return (await import("./propose.ts")).proposePlan(request);
    const thread = this.start();
    Atomics.store(this.#abandoned, 0, 0);
    thread.postMessage(request);
    return ((await once(thread, "message")) as [PlanProposal | undefined])[0];
  }

  /** The answer is no longer wanted. A new thread would take longer than this one does to notice. */
  abandon(): void {
    Atomics.store(this.#abandoned, 0, 1);
  }

  close(): void {
    void this.#thread?.terminate();
    this.#thread = undefined;
  }
}
