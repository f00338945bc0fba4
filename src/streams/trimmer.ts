// Carries out the option `retain`: it deletes the results, inputs, log lines and folders of the items that were committed
// longer ago than that. The stream's session runs it, and the nodes do for a service that has no owner. A chunk is one row
// of the store.
import { setTimeout as sleep } from "node:timers/promises";
import { removeOldClaims } from "../files/leftovers.ts";
import { streamClaimsFolder, streamFolder } from "../store/folders.ts";
import { firstChunksWithin, type ChunkHeader, type ChunkKind } from "../store/stream-history.ts";
import type { StreamRecord } from "../store/streams.ts";
import { messageOf } from "../values/errors.ts";
import { removeFoldersBefore } from "./item-folders.ts";
import type { NodeServices } from "./node-services.ts";

/** The pause between two trims is a share of `retain`. A shorter pause keeps less beyond that time, but costs more. */
const pause = { shareOfRetain: 0.1, minMs: 250, maxMs: 60_000 };
/** A trim looks at a few chunks, and at twice as many while all are due. The most keeps other writers from waiting long. */
const page = { firstChunks: 16, chunksMax: 2048, bytesMax: 32 * 2 ** 20 };

export class StreamTrimmer {
  readonly #node: NodeServices;
  readonly #record: StreamRecord;
  readonly #retainMs: number;
  readonly #startedAt = performance.now();
  /** By kind: the chunks that begin before this number are gone. */
  readonly #trimmedTo: Record<ChunkKind, number>;
  readonly #pauseMs: number;
  #foldersRemovedTo = 0;
  #lastError = "";
  #dueAt = 0;
  #claimsTrimmedAt = -Infinity;

  constructor(node: NodeServices, record: StreamRecord, retainMs: number) {
    this.#node = node;
    this.#record = record;
    this.#retainMs = retainMs;
    this.#pauseMs = Math.min(pause.maxMs, Math.max(pause.minMs, pause.shareOfRetain * retainMs));
    this.#trimmedTo = { results: record.trimmed, inputs: 0, log: 0 };
  }

  async run(signal: AbortSignal): Promise<void> {
    // The first trim comes soon, so that a stream which is often restarted is trimmed too.
    for (let waitMs = pause.minMs; await sleep(waitMs, true, { signal }).catch(() => false); waitMs = this.#pauseMs)
      await this.#tryTrim(signal);
  }

  /** An alternative to `run`, for a caller that has a timer of its own. */
  async trimIfDue(signal: AbortSignal): Promise<void> {
    if (performance.now() < this.#dueAt) return;
    this.#dueAt = Infinity;
    await this.#tryTrim(signal);
    this.#dueAt = performance.now() + this.#pauseMs;
  }

  async #tryTrim(signal: AbortSignal): Promise<void> {
    try {
      await this.#trim(signal);
    } catch (error) {
      if (!signal.aborted && messageOf(error) !== this.#lastError)
        this.#node.notice(`cannot trim the stream ${this.#record.id}: ${(this.#lastError = messageOf(error))}`);
    }
  }

  async #trim(signal: AbortSignal): Promise<void> {
    // A chunk without a time is as old as this session.
    const isOld = ({ ageMs }: ChunkHeader): boolean => (ageMs ?? performance.now() - this.#startedAt) >= this.#retainMs;
    await this.#trimWhile("results", isOld, signal);
    await this.#trimWhile("log", isOld, signal);
    const trimmed = this.#trimmedTo.results;
    await this.#trimClaims(signal);
    if (trimmed === this.#foldersRemovedTo) return;
    // The commits of a source with positions delete its inputs.
    if (this.#record.kind === "iterable")
      await this.#trimWhile("inputs", ({ first, count }) => first + count <= trimmed, signal);
    const { filesDir } = this.#node.workers.setup;
    await removeFoldersBefore(filesDir, this.#record, trimmed, signal);
    this.#foldersRemovedTo = trimmed;
  }

  /** This looks at the claim of each published path, so it is done less often than the other trims. */
  async #trimClaims(signal: AbortSignal): Promise<void> {
    if (performance.now() - this.#claimsTrimmedAt < this.#retainMs / 2) return;
    this.#claimsTrimmedAt = performance.now();
    const folder = streamFolder(this.#node.workers.setup.filesDir, this.#record.key);
    await removeOldClaims(streamClaimsFolder(folder), this.#retainMs, signal);
  }

  async #trimWhile(kind: ChunkKind, isDue: (chunk: ChunkHeader) => boolean, signal: AbortSignal): Promise<void> {
    const { streamHistory } = this.#node.store;
    const { key } = this.#record;
    for (let size = page.firstChunks; !signal.aborted; size = Math.min(page.chunksMax, 2 * size)) {
      const from = this.#trimmedTo[kind];
      const oldest = await streamHistory.oldest(key, kind, from, size);
      const keptIndex = oldest.findIndex((chunk) => !isDue(chunk));
      const due = keptIndex < 0 ? oldest : oldest.slice(0, keptIndex);
      const deleted = firstChunksWithin(due, page.bytesMax);
      const last = deleted.at(-1);
      if (!last) return;
      await streamHistory.trim(key, kind, from, last.first + last.count);
      this.#trimmedTo[kind] = last.first + last.count;
      if (due.length < size && deleted.length === due.length) return;
      // SQLite answers synchronously, so the stream's own work gets a turn.
      await sleep(0);
    }
  }
}
