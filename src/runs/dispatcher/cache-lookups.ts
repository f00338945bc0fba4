// Takes the dispatcher's cached tasks through the node's cache. A look-up stays claimed while its key is found in the
// store, and a task that has missed begins only once its claim on the key is confirmed.
import { setTimeout as sleep } from "node:timers/promises";
import type { Claimant, LookupResult, NodeCache } from "../../cache/node-cache.ts";
import type { Store } from "../../store/store.ts";
import { decodePart } from "../../store/row-codec.ts";
import type { Encoded } from "../../values/codec.ts";
import { attemptLabel, decodeJobBody, emptyResult, encodeJobBody } from "../../workflow/attempt.ts";
import type { AttemptResult, OutcomeOf } from "../../workflow/attempt.ts";
import type { CacheSpec } from "../../workflow/cache.ts";
import { claimLabel, ownerOf } from "../navigator/cache.ts";
import type { ClaimedTask } from "./task-queues.ts";

type CacheStore = Pick<Store, "cache" | "temporaryFiles">;

export interface LookupListener {
  /** Gives the task to a worker, with this body in place of its own if there is one. */
  start(task: ClaimedTask, body?: Buffer): void;
  end(task: ClaimedTask, result: AttemptResult): void;
  /** Whether the node may hold another large value. */
  hasRoom(): boolean;
  fail(error: unknown): void;
}

function claimantOf({ job, queue, spec }: ClaimedTask): Claimant {
  return { owner: ownerOf(job), label: claimLabel(attemptLabel(spec, queue.step, decodePart(job.part)), spec.runId) };
}

export class CacheLookups {
  readonly #cache: NodeCache;
  readonly #store: CacheStore;
  readonly #listener: LookupListener;
  /** The tasks that wait for the store. */
  readonly #waiting = new Set<ClaimedTask>();
  /** The tasks whose entries a worker is checking, each with the function that takes its answer. */
  readonly #reusing = new Map<ClaimedTask, (result: LookupResult) => void>();

  constructor(cache: NodeCache, store: CacheStore, listener: LookupListener) {
    this.#cache = cache;
    this.#store = store;
    this.#listener = listener;
  }

  /** Returns whether the attempt's end is only a stage of a look-up, so that the task has not ended. */
  takeEnd(task: ClaimedTask, result: AttemptResult): boolean {
    const answer = this.#reusing.get(task);
    if (answer) {
      this.#reusing.delete(task);
      this.#waiting.add(task);
      answer(result);
    } else if (result.outcome.kind === "key") this.#resolve(task, result.outcome, result.ms).catch(this.#listener.fail);
    else if (result.outcome.kind === "needs-files" && !result.outcome.producers)
      this.#findProducers(task, result.outcome).catch(this.#listener.fail);
    else return false;
    return true;
  }

  confirmClaim(task: ClaimedTask): void {
    this.#waiting.add(task);
    this.#cache.confirm(task.spec.cache!, claimantOf(task)).then((outcome) => {
      if (!this.#waiting.delete(task)) return;
      if (outcome) this.#listener.end(task, emptyResult(outcome));
      else this.#listener.start(task);
    }, this.#listener.fail);
  }

  /** Takes out the chosen tasks that no worker has. */
  release(isChosen: (task: ClaimedTask) => boolean): ClaimedTask[] {
    return this.#waiting.size === 0
      ? []
      : [...this.#waiting].filter((task) => isChosen(task) && this.#waiting.delete(task));
  }

  async #resolve(task: ClaimedTask, outcome: OutcomeOf<"key">, ms: number): Promise<void> {
    this.#waiting.add(task);
    let spec = task.spec.cache;
    if (task.spec.round && task.queue.step.cache?.temporary)
      spec = { ...spec, previous: (await this.#store.cache.facts(task.job))?.made };
    const result = await this.#cache.resolve({
      ...claimantOf(task),
      outcome,
      spec,
      reuse: (value, cache) => this.#reuse(task, value, cache),
      waitForRoom: this.#waitForRoom,
    });
    if (this.#waiting.delete(task)) this.#listener.end(task, { ...result, ms });
  }

  async #findProducers(task: ClaimedTask, outcome: OutcomeOf<"needs-files">): Promise<void> {
    this.#waiting.add(task);
    const producers = await this.#store.temporaryFiles.producers(task.job.run, outcome.sets);
    if (this.#waiting.delete(task)) this.#listener.end(task, emptyResult({ ...outcome, producers }));
  }

  #reuse(task: ClaimedTask, value: Encoded, cache: CacheSpec): Promise<LookupResult> {
    if (!this.#waiting.delete(task)) return Promise.resolve(emptyResult({ kind: "returned" }));
    return new Promise((resolve) => {
      this.#reusing.set(task, resolve);
      const args = task.spec.fetchBytes ? decodeJobBody(task.body).args : task.args;
      this.#listener.start(task, encodeJobBody({ ...task.spec, mode: "reuse", cache }, [...args, value]));
    });
  }

  readonly #waitForRoom = async (): Promise<void> => {
    while (!this.#listener.hasRoom()) await sleep(5);
  };
}
