// Yields a stream's inputs in their stored form. For a resumed stream it also checks them against the stored inputs.
// The session reads the items that already have results, and source-reader.ts reads the rest. In the stream's record,
// `stored` counts the inputs in the store and `committed` counts the results.
import type { FileStore } from "../files/file-store.ts";
import type { SourceReport } from "../store/stream-report.ts";
import type { StreamCommit, StreamCounts, StreamRecord, StreamStore } from "../store/streams.ts";
import { UNDEFINED, type Encoded } from "../values/codec.ts";
import type { JsonSchema } from "../values/description/json-schema.ts";
import { ConflictError } from "../values/errors.ts";
import { unpack } from "../values/pack.ts";
import { formatCount, plural } from "../values/units.ts";
import { InputEraser, isSameInput, toStoredInput, withFilesStored } from "./stored-inputs.ts";
import type { TaskLogLine } from "./transport/protocol.ts";

export type StreamInputs = Iterable<unknown> | AsyncIterable<unknown>;

export type SourceCommitFields = Pick<StreamCommit, "stored" | "droppedInputs" | "gaps">;

/** What a session and its owner need from their inputs. The optional members belong to positioned-source.ts. */
export interface InputSource {
  readonly total: number | undefined;
  readonly expectedTotal: number | undefined;
  readonly repeatsCommitted: boolean;
  readonly eraser: Pick<InputEraser, "chunksFor">;
  /** Whether the source has given all that exists so far. Undefined if only a pending `next` can show that. */
  readonly isCaughtUp?: boolean;
  /** Whether a source with no `total` has returned, so that the input is at its end. */
  readonly hasEnded?: boolean;
  readonly report?: SourceReport;
  /** For how long in all the source has kept a worker of its own busy. */
  readonly workerMs?: number;
  /** The owner sets this, to get the source's log lines. */
  onLog?: (line: TaskLogLine) => void;
  next(): Encoded | null | Promise<Encoded | null>;
  /** What the source adds to a commit with these counts. Call it once for each commit, after `chunksFor`. */
  commitFields?(counts: StreamCounts): SourceCommitFields;
  close(): void;
}

export class StreamSource implements InputSource {
  /** How many items there are, once the inputs have come to their end. */
  total: number | undefined;
  /** Replaces a finished item's stored input with a hash, if the input may have fields that must not stay stored. */
  readonly eraser = new InputEraser();
  readonly #schema: JsonSchema | undefined;
  readonly #files: FileStore;
  readonly #streams: StreamStore;
  readonly #record: StreamRecord;
  readonly #inputs: StreamInputs | undefined;
  #iterator: Iterator<unknown> | AsyncIterator<unknown> | undefined;
  #nextItem: number;
  /** The last row of stored inputs that was read, with the number of its first item. */
  #storedChunk = { first: 0, inputs: [] as Encoded[] };
  #isEnded = false;

  /** Without `inputs`, the source yields the stored inputs that have no result. */
  constructor(
    streams: StreamStore,
    record: StreamRecord,
    inputs: StreamInputs | undefined,
    schema: JsonSchema | undefined,
    files: FileStore,
  ) {
    this.#files = files;
    // The schema serves to remove unknown fields before an input is stored, and a live stream stores no inputs.
    this.#schema = record.live ? undefined : schema;
    this.#streams = streams;
    this.#record = record;
    this.#inputs = inputs;
    this.#nextItem = inputs && !record.live ? 0 : record.committed;
  }

  /** Whether the source starts with items that already have stored results. */
  get repeatsCommitted(): boolean {
    return !!this.#inputs && !this.#record.live;
  }

  /** A list is never waited for, and neither are the inputs that are stored. */
  get isCaughtUp(): false | undefined {
    return Array.isArray(this.#inputs) || this.#nextItem <= this.#record.stored ? false : undefined;
  }

  /** How many items there will be. Before the end of the inputs, that is known only of a list or of stored inputs. */
  get expectedTotal(): number | undefined {
    const { live, committed, stored } = this.#record;
    if (!this.#inputs) return stored;
    // A live stream numbers its new items after the earlier ones.
    return Array.isArray(this.#inputs) ? this.#inputs.length + (live ? committed : 0) : this.total;
  }

  /** Null at the end. To save time, the result is a promise only if the source must wait. */
  next(): Encoded | null | Promise<Encoded | null> {
    const item = this.#nextItem++;
    // `retain` has deleted these inputs, so they cannot be compared.
    if (item < this.#record.trimmed) return this.#skipTrimmed(item);
    return item < this.#record.stored
      ? this.#nextStored(item)
      : this.#pull((value) => toStoredInput(value, this.#schema));
  }

  /**
   * Lets the user's iterator clean up. This does not wait, because an iterator that is waiting for an item cannot
   * close.
   */
  close(): void {
    if (this.#isEnded) return;
    this.#isEnded = true;
    void (async () => this.#iterator?.return?.())().catch(() => {});
  }

  #pull<T>(read: (value: unknown) => T): T | null | Promise<T | null> {
    const inputs = this.#inputs;
    if (!inputs) return null;
    this.#iterator ??= Symbol.asyncIterator in inputs ? inputs[Symbol.asyncIterator]() : inputs[Symbol.iterator]();
    const result = this.#iterator.next();
    return "then" in result
      ? Promise.resolve(result).then((settled) => this.#unwrap(settled, read))
      : this.#unwrap(result, read);
  }

  #unwrap<T>({ done, value }: IteratorResult<unknown>, read: (value: unknown) => T): T | null | Promise<T> {
    if (!done) {
      const input = withFilesStored(this.#files, value);
      return input instanceof Promise ? input.then((stored) => read(stored.value)) : read(input.value);
    }
    // An iterator that is told to close may answer a waiting call as if it had ended.
    if (!this.#isEnded && this.#nextItem > this.#record.stored) this.total = this.#nextItem - 1;
    this.#isEnded = true;
    return null;
  }

  async #skipTrimmed(item: number): Promise<Encoded> {
    return (await this.#pull(() => UNDEFINED)) ?? this.#refuseInputs(item, true);
  }

  async #nextStored(item: number): Promise<Encoded> {
    const { key, stored, committed } = this.#record;
    if (item >= this.#storedChunk.first + this.#storedChunk.inputs.length) {
      const chunk = await this.#streams.chunk(key, "inputs", item);
      this.#storedChunk = { first: chunk.first, inputs: unpack(chunk.data) };
      if (chunk.first + chunk.count > committed) this.eraser.track(chunk);
    }
    const storedInput = this.#storedChunk.inputs[item - this.#storedChunk.first]!;
    if (item === stored - 1) this.#storedChunk.inputs = [];
    if (!this.#inputs) return storedInput;
    // An unfinished item's unknown fields are removed again from the given value, because the schema may have gained a
    // field since the item was stored.
    const same = await this.#pull(
      (value) =>
        isSameInput(value, storedInput) && (item < committed ? storedInput : toStoredInput(value, this.#schema)),
    );
    return same || this.#refuseInputs(item, same === null);
  }

  #refuseInputs(item: number, haveEnded: boolean): never {
    const { id, stored } = this.#record;
    const difference = haveEnded
      ? `it has ${plural(stored, "input")} stored, and these end after ${formatCount(item)}`
      : `item ${item} differs from the stored one`;
    throw new ConflictError(
      `the stream ${id} was started with other inputs: ${difference}. A new stream needs a new id`,
    );
  }
}
