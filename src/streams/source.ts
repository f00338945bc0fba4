import type { StreamRecord, Streams } from "../store/streams.ts";
import type { Encoded } from "../values/codec.ts";
import type { JsonSchema } from "../values/description/json-schema.ts";
import { InputError } from "../values/errors.ts";
import { formatCount, plural } from "../values/units.ts";
import { inputsIn } from "./entry.ts";
import { InputEraser, isSameInput, toStored } from "./stored-inputs.ts";

export type Inputs = Iterable<unknown> | AsyncIterable<unknown>;

/** A stream's inputs, from the first. Those that are stored already must come again as they were. */
export class Source {
  /** How many items there are, once the inputs have come to their end. */
  total: number | undefined;
  readonly eraser = new InputEraser();
  readonly #schema: JsonSchema | undefined;
  readonly #streams: Streams;
  readonly #record: StreamRecord;
  readonly #inputs: Inputs | undefined;
  #iterator: Iterator<unknown> | AsyncIterator<unknown> | undefined;
  #item: number;
  #stored = { first: 0, inputs: [] as Encoded[] };
  #ended = false;

  /** Without `inputs`, it gives those that are stored and have no result. */
  constructor(streams: Streams, record: StreamRecord, inputs: Inputs | undefined, schema: JsonSchema | undefined) {
    this.#schema = record.live ? undefined : schema;
    this.#streams = streams;
    this.#record = record;
    this.#inputs = inputs;
    this.#item = inputs && !record.live ? 0 : record.committed;
  }

  /** Whether it starts with the items that have their results. */
  get repeats(): boolean {
    return !!this.#inputs && !this.#record.live;
  }

  /** Null at the end. It makes no promise where it need not wait. */
  next(): Encoded | null | Promise<Encoded | null> {
    const item = this.#item++;
    return item < this.#record.stored ? this.#again(item) : this.#pull((value) => toStored(value, this.#schema));
  }

  /** Lets the source clean up. One that is waiting for an item cannot until that comes, so this does not wait. */
  close(): void {
    if (this.#ended) return;
    this.#ended = true;
    void (async () => this.#iterator?.return?.())().catch(() => {});
  }

  #pull<T>(read: (value: unknown) => T): T | null | Promise<T | null> {
    const inputs = this.#inputs;
    if (!inputs) return null;
    this.#iterator ??= Symbol.asyncIterator in inputs ? inputs[Symbol.asyncIterator]() : inputs[Symbol.iterator]();
    const step = this.#iterator.next();
    return "then" in step ? Promise.resolve(step).then((settled) => this.#take(settled, read)) : this.#take(step, read);
  }

  #take<T>({ done, value }: IteratorResult<unknown>, read: (value: unknown) => T): T | null {
    if (!done) return read(value);
    // One that is told to close may answer a waiting call as if it had ended.
    if (!this.#ended && this.#item > this.#record.stored) this.total = this.#item - 1;
    this.#ended = true;
    return null;
  }

  async #again(item: number): Promise<Encoded> {
    const { key, id, stored, committed } = this.#record;
    if (item >= this.#stored.first + this.#stored.inputs.length) {
      const chunk = await this.#streams.chunk(key, "inputs", item);
      this.#stored = { first: chunk.first, inputs: inputsIn(chunk) };
      if (chunk.first + chunk.count > committed) this.eraser.watch(chunk);
    }
    const before = this.#stored.inputs[item - this.#stored.first]!;
    if (item === stored - 1) this.#stored.inputs = [];
    if (!this.#inputs) return before;
    // An unfinished item is stripped anew, since the schema may have gained a field since it was stored.
    const same = await this.#pull(
      (value) => isSameInput(value, before) && (item < committed ? before : toStored(value, this.#schema)),
    );
    if (same) return same;
    const how =
      same === false
        ? `item ${item} differs from the stored one`
        : `it has ${plural(stored, "input")} stored, and these end after ${formatCount(item)}`;
    throw new InputError(`the stream ${id} was started with other inputs: ${how}. A new stream needs a new id`);
  }
}
