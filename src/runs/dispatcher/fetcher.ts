// Reads a job's large arguments from the store, through an LRU cache. The job itself holds only pointers to them. The
// dispatcher calls this class before it sends the job to a worker.
import type { RunStore } from "../../store/runs.ts";
import { decode, encode, type Encoded } from "../../values/codec.ts";
import { getAtPath } from "../../values/path.ts";
import { tryDecodePointer, encodeJobBody, type ValuePointer } from "../../workflow/attempt.ts";
import type { ClaimedTask } from "./task-queues.ts";

/** A larger cache saves reads when many jobs share a value, but takes memory. */
const cacheBytesMax = 64 * 2 ** 20;
/** Most values are needed once or twice. A longer time saves a few reads, but keeps the cache full of such values. */
const ttlMs = 10_000;

interface CachedValue {
  encoded: Encoded;
  /** This is kept so that each task that needs one element or field of the value does not decode all of it again. */
  decoded?: unknown;
  usedAt: number;
}

export class Fetcher {
  readonly #runs: Pick<RunStore, "value">;
  /** The entries are in the order of their last use. */
  readonly #cache = new Map<string, CachedValue>();
  #bytes = 0;

  constructor(runs: Pick<RunStore, "value">) {
    this.#runs = runs;
  }

  /** Returns the job's encoded body, with each pointer replaced by the value that it names. */
  async fetchBody({ job, spec, args }: Pick<ClaimedTask, "job" | "spec" | "args">): Promise<Buffer> {
    const values: Encoded[] = [];
    for (const argument of args) {
      const pointer = tryDecodePointer(argument);
      values.push(pointer ? await this.#resolve(job.run, pointer) : argument);
    }
    this.#trim(args.length);
    return encodeJobBody(spec, values);
  }

  /**
   * `path` selects a field inside the stored value. `round` changes when a task is undone and runs again, so the cache
   * never gives the old result.
   */
  async #resolve(run: number, { step, part, round, path }: ValuePointer): Promise<Encoded> {
    const key = `${run}/${step}/${part}/${round}`;
    let entry = this.#cache.get(key);
    if (!entry) {
      entry = { encoded: await this.#runs.value({ run, step, part }), usedAt: 0 };
      this.#bytes += entry.encoded.length;
    }
    entry.usedAt = performance.now();
    this.#cache.delete(key);
    this.#cache.set(key, entry);
    return path.length === 0 ? entry.encoded : encode(getAtPath((entry.decoded ??= decode(entry.encoded)), path));
  }

  /** The values of the last job always stay, because the next job is likely to be a part of the same map. */
  #trim(keepCount: number): void {
    const staleAt = performance.now() - ttlMs;
    for (const [key, { encoded, usedAt }] of this.#cache) {
      if ((this.#bytes <= cacheBytesMax && usedAt > staleAt) || this.#cache.size <= keepCount) return;
      this.#cache.delete(key);
      this.#bytes -= encoded.length;
    }
  }
}
