import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { Advice, Question } from "./advise.ts";

/** Asks the planner, in a thread of its own. One question at a time. */
export class Adviser {
  #thread: Worker | undefined;

  start(): Worker {
    // The host's own flags, such as `--input-type` or a loader, are not for this thread.
    return (this.#thread ??= new Worker(new URL("./thread.js", import.meta.url), { execArgv: [] }));
  }

  async ask(question: Question): Promise<Advice> {
    const thread = this.start();
    thread.postMessage(question);
    try {
      return ((await once(thread, "message")) as [Advice])[0];
    } catch (error) {
      this.close();
      throw error;
    }
  }

  close(): void {
    void this.#thread?.terminate();
    this.#thread = undefined;
  }
}
