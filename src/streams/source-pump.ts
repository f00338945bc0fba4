// Runs one call of a user's source, and turns what it does into messages. For a service the pump is in a worker
// (source-plugin.ts), and for `engine.stream` in the owner's process. positioned-source.ts takes the messages.
//
// The pump reads only a window ahead of its reader, which gives the room back as it takes the items.
import { format } from "node:util";
import { decode, encode, type Encoded } from "../values/codec.ts";
import type { JsonSchema } from "../values/description/json-schema.ts";
import { excerpt, InputError } from "../values/errors.ts";
import { toFailure, type Failure } from "../values/failure.ts";
import { limits } from "../values/limits.ts";
import { badValue, formatBytes } from "../values/units.ts";
import type { LogLine } from "../store/records.ts";
import { checkInteger, optional } from "../workflow/options.ts";
import {
  nodeNatsUrl,
  type Source,
  type SourceContext,
  type SourceFailure,
  type SourceItem,
} from "../workflow/source.ts";
import { toPositionedFailure, toPositionedInput, withFilesStored } from "./stored-inputs.ts";
import type { FileStore } from "../files/file-store.ts";

export type SourceMessage =
  /** Blob: the input with its position, in the form in which it is stored. */
  | [kind: "item"]
  | [kind: "called" | "ended"]
  | [kind: "failed", failure: Failure]
  | [kind: "gap", message: string, missing: number | null]
  | [kind: "caught-up", isCaughtUp: boolean]
  | [kind: "log", source: LogLine["source"], text: string];

export type SourceListener = (message: SourceMessage, blob?: Buffer) => void;

/** One call of a source, as its reader sees it. */
export interface SourceCall {
  /** The reader has taken items of this number and total size. */
  release(items: number, bytes: number): void;
  /** Aborts the source's signal. The listener gets nothing more. */
  close(): void;
}

/** Where a source runs. `schema` is the input's, if the fields that it does not know must be removed. */
export interface SourceRunner {
  call(after: Encoded | undefined, schema: JsonSchema | undefined, listener: SourceListener): SourceCall;
  /** For how long the source has kept its process from doing anything else. */
  readonly blockedMs: number;
  /** For how long in all the source has kept a worker of its own busy. */
  readonly busyMs?: number;
  close(): void;
}

/** What a source gets from its node. `natsUrl` may hold a password, and must be neither stored nor logged. */
export interface SourceNode {
  files: FileStore;
  natsUrl: string | undefined;
}

/** A larger window needs fewer messages to give its room back, but takes more memory. */
export const sourceWindow = { items: 1024, bytes: 4 * 2 ** 20 };

export class SourcePump implements SourceCall {
  /** Resolves when the source has returned, thrown or been closed. */
  readonly done: Promise<void>;
  readonly #closed = new AbortController();
  readonly #node: SourceNode;
  readonly #listener: SourceListener;
  readonly #room = { ...sourceWindow };
  #wake = (): void => {};

  constructor(
    node: SourceNode,
    source: Source,
    after: Encoded | undefined,
    schema: JsonSchema | undefined,
    listener: SourceListener,
  ) {
    const { signal } = this.#closed;
    this.#node = node;
    this.#listener = (message, blob) => void (signal.aborted || listener(message, blob));
    // The source is called later, so that the caller has the pump before the first message.
    this.done = Promise.resolve()
      .then(() => this.#pump(source, after, schema))
      .then(
        () => this.#listener(["ended"]),
        (error: unknown) => this.#listener(["failed", toFailure(error)]),
      );
  }

  release(items: number, bytes: number): void {
    this.#room.items += items;
    this.#room.bytes += bytes;
    this.#wake();
  }

  close(): void {
    this.#closed.abort();
    this.#wake();
  }

  async #pump(source: Source, after: Encoded | undefined, schema: JsonSchema | undefined): Promise<void> {
    const { signal } = this.#closed;
    if (signal.aborted) return;
    this.#listener(["called"]);
    const items: unknown = await source(after && decode(after), this.#context());
    if (items === null || typeof items !== "object" || !(Symbol.asyncIterator in items || Symbol.iterator in items))
      throw badValue("what the source returns", "an async iterable, such as an async generator", items);
    for await (const item of items as AsyncIterable<unknown>) {
      const position = encodePosition(item);
      const given = item as SourceItem | SourceFailure;
      let stored;
      if ("error" in given && !("value" in given)) stored = toPositionedFailure(given.error, position);
      else {
        const input = withFilesStored(this.#node.files, given.value);
        stored = toPositionedInput((input instanceof Promise ? await input : input).value, position, schema);
      }
      this.#room.items--;
      this.#room.bytes -= stored.length;
      this.#listener(["item"], stored);
      while (!signal.aborted && (this.#room.items <= 0 || this.#room.bytes <= 0))
        await new Promise<void>((resolve) => (this.#wake = resolve));
      if (signal.aborted) return;
    }
  }

  #context(): SourceContext {
    let lastCaughtUp: boolean | undefined;
    return {
      [nodeNatsUrl]: () => this.#node.natsUrl,
      signal: this.#closed.signal,
      log: (...parts) => this.#listener(["log", "log", excerpt(format(...parts), limits.logLineChars)]),
      reportGap: (message, details) => {
        const missing = optional(details?.missing, (count) => checkInteger(count, 0, "reportGap: missing"));
        this.#listener(["gap", excerpt(String(message), limits.gapMessageChars), missing ?? null]);
      },
      setCaughtUp: (isCaughtUp) => {
        if (lastCaughtUp !== !!isCaughtUp) this.#listener(["caught-up", (lastCaughtUp = !!isCaughtUp)]);
      },
    };
  }
}

function encodePosition(item: unknown): Encoded {
  const { position } = (item ?? {}) as Partial<SourceItem>;
  if (position === undefined) throw badValue("what the source yields", "{ value, position }, with a position", item);
  const encoded = encode(position, "the source's position");
  if (encoded.length > limits.positionBytes)
    throw new InputError(
      `the source's position takes ${formatBytes(encoded.length)}, and the most is ${formatBytes(limits.positionBytes)}`,
    );
  return encoded;
}

/** Runs the source in this process. */
export function localRunner(source: Source, node: SourceNode): SourceRunner {
  return { call: (...rest) => new SourcePump(node, source, ...rest), blockedMs: 0, close: () => {} };
}
