import { availableParallelism } from "node:os";
import type { WorkerPool } from "../../runs/dispatcher/worker-pool.ts";
import type { WorkerHealth } from "../../runs/dispatcher/worker-health.ts";
import type { WorkerProcess } from "../../worker/parent/worker-process.ts";
import type { WorkerSetup } from "../../worker/protocol.ts";
import { LinkProbe } from "./link-probe.ts";

/** A slot that took long to load survives a lull, and a change of plan. */
const keepSpareMs = 30_000;
/** A slot that loads for longer than this is likely waiting, and lets the next start. */
const startingMsMax = 1000;

/** Gives the workers of the node's runs, from which streams borrow idle ones. */
export type WorkersOfRuns = () => Pick<WorkerPool, "idle" | "lend"> | undefined;

interface WorkerRequest {
  receive(worker: WorkerProcess): void;
  /** The system would start no process. */
  refuse(error: unknown): void;
}

/** A node's processes for streams: started when first needed, a few at a time, and kept for a while after. */
export class StreamWorkerPool {
  readonly setup: WorkerSetup;
  readonly health: WorkerHealth;
  /** A value goes from slot to slot by way of the node, which is as far as there and back. */
  readonly probe = new LinkProbe();
  readonly #all = new Set<WorkerProcess>();
  readonly #spares = new Map<WorkerProcess, NodeJS.Timeout>();
  readonly #waiting = new Set<WorkerRequest>();
  readonly #runWorkers: WorkersOfRuns;
  #starting = 0;
  #isClosed = false;

  constructor(health: WorkerHealth, runWorkers: WorkersOfRuns) {
    this.setup = health.setup;
    this.health = health;
    this.#runWorkers = runWorkers;
  }

  /** How many requests could be served without starting a process. */
  get idle(): number {
    return this.#spares.size + (this.#runWorkers()?.idle ?? 0);
  }

  get spares(): number {
    return this.#spares.size;
  }

  /** Calls back, never at once, with a process that may still be loading. Gives a way to withdraw. */
  request(request: WorkerRequest): () => void {
    this.#waiting.add(request);
    queueMicrotask(() => this.#serveRequests());
    return () => this.#waiting.delete(request);
  }

  /** Takes a process that has nothing to do. */
  release(worker: WorkerProcess): void {
    if (this.#isClosed) return worker.shutDown();
    this.#watch(worker);
    this.#spares.set(worker, setTimeout(() => this.#stopWorker(worker), keepSpareMs).unref());
    this.#serveRequests();
  }

  /** Ends the spare ones, kills the others, and starts no more. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const worker of this.#all) this.#stopWorker(worker);
    await Promise.all([...this.#all].map(({ exited }) => exited));
  }

  #serveRequests(): void {
    if (this.#isClosed) return;
    for (const request of this.#waiting) {
      const [spare = this.#runWorkers()?.lend()] = this.#spares.keys();
      // All at once, the first would be ready no sooner than the last.
      if (!spare && this.#starting >= availableParallelism()) return;
      this.#waiting.delete(request);
      let worker;
      try {
        worker = spare ?? this.#start();
      } catch (error) {
        request.refuse(error);
        continue;
      }
      this.#removeSpare(worker);
      this.#watch(worker);
      request.receive(worker);
    }
  }

  #start(): WorkerProcess {
    const worker = this.health.start();
    this.#starting++;
    const slow = new Promise((resolve) => setTimeout(resolve, startingMsMax).unref());
    void Promise.race([worker.ready.catch(() => {}), slow]).then(() => {
      this.#starting--;
      this.#serveRequests();
    });
    return worker;
  }

  #watch(worker: WorkerProcess): void {
    if (this.#all.has(worker)) return;
    this.#all.add(worker);
    void worker.exited.then(() => {
      this.#all.delete(worker);
      this.#removeSpare(worker);
    });
  }

  #removeSpare(worker: WorkerProcess): void {
    clearTimeout(this.#spares.get(worker));
    this.#spares.delete(worker);
  }

  #stopWorker(worker: WorkerProcess): void {
    if (this.#spares.has(worker)) worker.shutDown();
    else worker.kill();
    this.#removeSpare(worker);
  }
}
