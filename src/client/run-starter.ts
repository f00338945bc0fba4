// Stores new runs, and makes their ids. Runs that are started at the same moment share one commit. The library, the API
// and the command line all start runs through this file.
import { randomBytes } from "node:crypto";
import type { NewRun, RunRecord } from "../store/records.ts";
import { RefusedError } from "../store/refused-error.ts";
import type { RunStore } from "../store/runs.ts";
import { decode, isSameValue } from "../values/codec.ts";
import { ConflictError } from "../values/errors.ts";
import { hasFingerprint } from "../values/fingerprint.ts";

/**
 * The most that one commit stores. The runs of one commit are called a chunk. With smaller chunks the first runs begin
 * sooner, and storing all of them takes longer.
 */
const chunkLimits = { runs: 256, bytes: 16 * 2 ** 20 };

/** The id begins with the time, so that new ids lie close together in the index, which makes inserts faster. */
export function newId(): string {
  return Date.now().toString(36) + randomBytes(6).readUIntLE(0, 6).toString(36).padStart(10, "0");
}

/** The id of one of the runs that were started together. */
export function itemId(id: string, index: number): string {
  return `${id}/${index}`;
}

interface PendingStart {
  run: NewRun;
  resolve: (existing: RunRecord | undefined) => void;
  reject: (error: unknown) => void;
}

export class RunStarter {
  readonly #runs: RunStore;
  #waiting: PendingStart[] = [];
  #flushing: Promise<void> | undefined;

  constructor(runs: RunStore) {
    this.#runs = runs;
  }

  /** Resolves once the run is stored. If the same run existed already, the result is its record. */
  start(run: NewRun): Promise<RunRecord | undefined> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ run, resolve, reject });
      this.#flushing ??= this.#flush();
    });
  }

  /** Resolves when every start so far has been answered. */
  async waitForPending(): Promise<void> {
    await this.#flushing;
  }

  async #flush(): Promise<void> {
    // A microtask is not enough here: SQLite answers at once, so a loop of starts would keep the node's own work from
    // running.
    await new Promise(setImmediate);
    while (this.#waiting.length > 0) {
      const requests = this.#waiting;
      this.#waiting = [];
      for (const chunk of splitIntoChunks(requests)) {
        await this.#storeChunk(chunk).catch((error: unknown) => this.#splitOrReject(chunk, error));
        if (chunk.length < requests.length) await new Promise(setImmediate);
      }
    }
    this.#flushing = undefined;
  }

  async #storeChunk(requests: PendingStart[]): Promise<void> {
    const existingIds = await this.#runs.start(requests.map(({ run }) => run));
    const records = existingIds.length > 0 ? await this.#runs.get(existingIds) : [];
    const existing = new Map(records.map((record) => [record.id, record]));
    for (const { run, resolve, reject } of requests) {
      const record = existing.get(run.id);
      if (record) await this.#checkSame(run, record).then(() => resolve(record), reject);
      else resolve(undefined);
    }
  }

  /** A run that the store refuses must not fail the others of its commit, so a refused chunk is halved. */
  async #splitOrReject(chunk: PendingStart[], error: unknown): Promise<void> {
    if (!(error instanceof RefusedError) || chunk.length === 1) return chunk.forEach(({ reject }) => reject(error));
    const middle = Math.floor(chunk.length / 2);
    for (const half of [chunk.slice(0, middle), chunk.slice(middle)])
      await this.#storeChunk(half).catch((error: unknown) => this.#splitOrReject(half, error));
  }

  /** Returns the records of the runs that exist already, and throws if one of them differs. It stores nothing. */
  async checkExisting(runs: readonly NewRun[]): Promise<RunRecord[]> {
    const runsById = new Map(runs.map((run) => [run.id, run]));
    const records = await this.#runs.get([...runsById.keys()]);
    for (const record of records) await this.#checkSame(runsById.get(record.id)!, record);
    return records;
  }

  async #checkSame(run: NewRun, record: RunRecord): Promise<void> {
    const conflict = (how: string): Error =>
      new ConflictError(`the run ${run.id} exists ${how}; a new run needs a new id`);
    if (record.workflow !== run.workflow) throw conflict(`and is of the workflow "${record.workflow}"`);
    // A fingerprint is the salted hash that is stored in place of an input which lost fields to its schema.
    // `original` is the new run's whole input, as the caller gave it.
    const isSame = record.fingerprint
      ? hasFingerprint(decode(run.original!), record.fingerprint)
      : isSameValue(await this.#runs.givenInput(record.key), run.original!);
    if (!isSame) throw conflict("with another input");
  }
}

/** Splits the requests into chunks within `chunkLimits`. No chunk holds an id twice. */
function* splitIntoChunks(requests: PendingStart[]): Generator<PendingStart[]> {
  let chunk = new Map<string, PendingStart>();
  let bytes = 0;
  for (const request of requests) {
    // A run may store its input twice: as the caller gave it (`given`), and as its schema returned it (`input`).
    const { id, input, given } = request.run;
    if (chunk.size >= chunkLimits.runs || bytes >= chunkLimits.bytes || chunk.has(id)) {
      yield [...chunk.values()];
      chunk = new Map();
      bytes = 0;
    }
    chunk.set(id, request);
    bytes += (input?.length ?? 0) + (given?.length ?? 0);
  }
  yield [...chunk.values()];
}
