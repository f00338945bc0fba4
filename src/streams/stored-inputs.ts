// The form in which a stream stores its inputs. source.ts makes this form, and ownership.ts commits it. Fields that the
// workflow's input schema removes must not stay in the store, but an input is stored before a processor has run the
// schema on it. So they are removed at once if the stored JSON Schema shows which they are. Otherwise the whole input
// is erased when its result is committed. A fingerprint (a salted hash) remains, so that a resumed stream can still
// compare its inputs with the stored ones.
import type { FileStore } from "../files/file-store.ts";
import { storeInputFiles } from "../files/values.ts";
import type { TaskFailure } from "../store/records.ts";
import type { StreamChunk } from "../store/streams.ts";
import { decode, encode, hasFiles, isSameValue, UNDEFINED, type Encoded } from "../values/codec.ts";
import type { JsonSchema } from "../values/description/json-schema.ts";
import { mayStripMore, stripUnknownFields } from "../values/description/strip.ts";
import { toFailure } from "../values/failure.ts";
import { mayHoldFiles } from "../values/file.ts";
import { fingerprint, hasFingerprint } from "../values/fingerprint.ts";
import { pack, unpack } from "../values/pack.ts";
import { hasFields } from "../values/stored-input.ts";
import { inputChunks } from "./chunks.ts";
import type { SourceEvent } from "./core/events.ts";

/**
 * The first byte of an input that is packed with its fingerprint, and of an error. No encoded value begins with either.
 */
const FINGERPRINTED = 254;
const FAILED_INPUT = 255;
/** The first byte of an input that is packed with its position in the source. */
const POSITIONED = 250;

/** Stands for an input whose files could not be stored. */
class UnstoredInput {
  readonly error: unknown;

  constructor(error: unknown) {
    this.error = error;
  }
}

/** Stores the files of an input, and returns the input with them. The result is a promise only if there are any. */
export function withFilesStored(files: FileStore, value: unknown): { value: unknown } | Promise<{ value: unknown }> {
  const encoded = mayHoldFiles() ? encodeInput(value) : UNDEFINED;
  if (!hasFiles(encoded)) return { value };
  return storeInputFiles(files, encoded).then(
    (stored) => ({ value: decode(stored) }),
    (error: unknown) => ({ value: new UnstoredInput(error) }),
  );
}

/** An input that cannot be encoded fails its item and not the stream, so its error is stored in its place. */
function encodeInput(value: unknown): Encoded {
  try {
    if (value instanceof UnstoredInput) throw value.error;
    return encode(value, "the input");
  } catch (error) {
    return encodeFailedInput(error);
  }
}

function encodeFailedInput(error: unknown): Encoded {
  const { name, message } = toFailure(error);
  return Buffer.concat([Buffer.of(FAILED_INPUT), encode({ task: "(input)", attempt: 0, name, message })]);
}

function inputFailureIn(input: Encoded): TaskFailure | undefined {
  return input[0] === FAILED_INPUT ? (JSON.parse(input.toString("utf8", 1)) as TaskFailure) : undefined;
}

function isFingerprinted(stored: Encoded): boolean {
  return stored[0] === FINGERPRINTED;
}

/** `pack` joins the two byte strings, and leaves one byte free at the start for the marker. */
function withFingerprint(digest: Buffer, value: Encoded): Encoded {
  const packed = pack([digest, value], 1);
  packed[0] = FINGERPRINTED;
  return packed;
}

/** The input as the stream stores it. `schema` is undefined if the workflow has none, or if nothing is stored. */
export function toStoredInput(value: unknown, schema: JsonSchema | undefined): Encoded {
  const encoded = encodeInput(value);
  if (!schema || !hasFields(value) || inputFailureIn(encoded)) return encoded;
  const stripped = stripUnknownFields(schema, value);
  // `mayStripMore` says that the schema's code may remove fields that its JSON Schema does not show.
  if (stripped === value && !mayStripMore(schema)) return encoded;
  return withFingerprint(Buffer.from(fingerprint(value)), stripped === value ? encoded : encodeInput(stripped));
}

/** The same for a source with positions. It needs no fingerprint, because its inputs are deleted once they have results. */
export function toPositionedInput(value: unknown, position: Encoded, schema: JsonSchema | undefined): Encoded {
  let input = encodeInput(value);
  const stripped = schema && hasFields(value) && !inputFailureIn(input) ? stripUnknownFields(schema, value) : value;
  if (stripped !== value) input = encodeInput(stripped);
  return withPosition(position, input);
}

/** An input that its source could not read. */
export function toPositionedFailure(error: unknown, position: Encoded): Encoded {
  return withPosition(position, encodeFailedInput(error));
}

function withPosition(position: Encoded, input: Encoded): Encoded {
  const packed = pack([position, input], 1);
  packed[0] = POSITIONED;
  return packed;
}

export function positionOf(stored: Encoded): Encoded | undefined {
  return stored[0] === POSITIONED ? unpack(stored, 1)[0] : undefined;
}

export function toInputEvent(stored: Encoded): SourceEvent {
  if (stored[0] === POSITIONED) {
    const [position, input] = unpack(stored, 1) as [Encoded, Encoded];
    return { type: "input", stored, input, position, failure: inputFailureIn(input) };
  }
  const input = isFingerprinted(stored) ? unpack(stored, 1)[1]! : stored;
  return { type: "input", stored, input, failure: inputFailureIn(stored) };
}

export function isSameInput(value: unknown, stored: Encoded): boolean {
  const given = encodeInput(value);
  if (inputFailureIn(given) ?? inputFailureIn(stored)) return given.equals(stored);
  return isFingerprinted(stored)
    ? hasFingerprint(decode(given), String(unpack(stored, 1)[0]))
    : isSameValue(given, stored);
}

/**
 * A chunk is one row of the store, with `count` consecutive inputs from item `first` on. For each chunk that has
 * unfinished items, the eraser keeps the chunk of fingerprints that will replace it.
 */
export class InputEraser {
  readonly #replacements: StreamChunk[] = [];

  /** Call this with the chunks in the order of their items. */
  track(chunk: StreamChunk): void {
    const inputs = unpack(chunk.data);
    if (!inputs.some(isFingerprinted)) return;
    const erased = inputs.map((input) =>
      isFingerprinted(input) ? withFingerprint(unpack(input, 1)[0]!, UNDEFINED) : input,
    );
    this.#replacements.push({ ...chunk, data: pack(erased) });
  }

  /**
   * The chunks of inputs for a commit: the new inputs from item `first` on, and the replacements that are due. A
   * replacement is due when all its items are below `committed`, the number of stored results.
   */
  chunksFor(first: number, inputs: readonly Encoded[], committed: number): StreamChunk[] {
    const newChunks = inputChunks(first, inputs);
    if (inputs.some(isFingerprinted)) for (const chunk of newChunks) this.track(chunk);
    const firstUnfinished = this.#replacements.findIndex((chunk) => chunk.first + chunk.count > committed);
    const due = this.#replacements.splice(0, firstUnfinished < 0 ? Infinity : firstUnfinished);
    return [...due, ...newChunks.filter((chunk) => !due.some((other) => other.first === chunk.first))];
  }
}
