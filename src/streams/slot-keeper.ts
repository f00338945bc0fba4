import { availableParallelism } from "node:os";
import type { Slots } from "../runs/dispatcher/slots.ts";
import type { WorkerHealth } from "../runs/dispatcher/worker-health.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import type { WorkerSetup } from "../worker/protocol.ts";
import { Probe } from "./probe.ts";

/** A slot that took long to load survives a lull, and a change of plan. */
const spareMs = 30_000;
/** A slot that loads for longer than this is likely waiting, and lets the next start. */
const startingMsMax = 1000;

/** Gives the workers of the node's runs, from which streams borrow idle ones. */
export type WorkersOfRuns = () => Pick<Slots, "idle" | "lend"> | undefined;

interface Request {
  receive(process: WorkerProcess): void;
  /** The system would start no process. */
  refuse(error: unknown): void;
}

/** A node's processes for streams: started when first needed, a few at a time, and kept for a while after. */
export class SlotKeeper {
  readonly setup: WorkerSetup;
  readonly health: WorkerHealth;
  /** A value goes from slot to slot by way of the node, which is as far as there and back. */
  readonly probe = new Probe();
  readonly #all = new Set<WorkerProcess>();
  readonly #spares = new Map<WorkerProcess, NodeJS.Timeout>();
  readonly #waiting = new Set<Request>();
  readonly #ofRuns: WorkersOfRuns;
  #starting = 0;
  #closed = false;

  constructor(health: WorkerHealth, ofRuns: WorkersOfRuns) {
    this.setup = health.setup;
    this.health = health;
    this.#ofRuns = ofRuns;
  }

  /** How many requests could be served without starting a process. */
  get idle(): number {
    return this.#spares.size + (this.#ofRuns()?.idle ?? 0);
  }

  get spares(): number {
    return this.#spares.size;
  }

  /** Calls back, never at once, with a process that may still be loading. Gives a way to withdraw. */
  request(request: Request): () => void {
    this.#waiting.add(request);
    queueMicrotask(() => this.#serve());
    return () => this.#waiting.delete(request);
  }

  /** Takes a process that has nothing to do. */
  keep(process: WorkerProcess): void {
    if (this.#closed) return process.shutDown();
    this.#watch(process);
    this.#spares.set(process, setTimeout(() => this.#dismiss(process), spareMs).unref());
    this.#serve();
  }

  /** Ends the spare ones, kills the others, and starts no more. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const process of this.#all) this.#dismiss(process);
    await Promise.all([...this.#all].map(({ exited: dead }) => dead));
  }

  #serve(): void {
    if (this.#closed) return;
    for (const request of this.#waiting) {
      const [spare = this.#ofRuns()?.lend()] = this.#spares.keys();
      // All at once, the first would be ready no sooner than the last.
      if (!spare && this.#starting >= availableParallelism()) return;
      this.#waiting.delete(request);
      let process;
      try {
        process = spare ?? this.#start();
      } catch (error) {
        request.refuse(error);
        continue;
      }
      this.#unspare(process);
      this.#watch(process);
      request.receive(process);
    }
  }

  #start(): WorkerProcess {
    const process = this.health.start();
    this.#starting++;
    const slow = new Promise((resolve) => setTimeout(resolve, startingMsMax).unref());
    void Promise.race([process.ready.catch(() => {}), slow]).then(() => {
      this.#starting--;
      this.#serve();
    });
    return process;
  }

  #watch(process: WorkerProcess): void {
    if (this.#all.has(process)) return;
    this.#all.add(process);
    void process.exited.then(() => {
      this.#all.delete(process);
      this.#unspare(process);
    });
  }

  #unspare(process: WorkerProcess): void {
    clearTimeout(this.#spares.get(process));
    this.#spares.delete(process);
  }

  #dismiss(process: WorkerProcess): void {
    if (this.#spares.has(process)) process.shutDown();
    else process.kill();
    this.#unspare(process);
  }
}
