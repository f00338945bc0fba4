// A stream stores each input before a processor has run the schema on it. This file keeps the fields that the schema
// strips out of the store: at once where its description tells which they are, and otherwise when the item's result is
// committed. A fingerprint stays in their place, since a resumed stream compares its inputs with the stored ones.
import type { StreamChunk } from "../store/streams.ts";
import { decode, isSameValue, UNDEFINED, type Encoded } from "../values/codec.ts";
import type { JsonSchema } from "../values/description/json-schema.ts";
import { mayStripMore, stripUnknownFields } from "../values/description/strip.ts";
import { fingerprint, hasFingerprint } from "../values/fingerprint.ts";
import { pack, unpack } from "../values/pack.ts";
import { hasFields } from "../values/stored-input.ts";
import { encodeInput, inputChunks, inputsIn, inputFailureIn } from "./core/entry.ts";

/** The first byte of an input that is packed with its fingerprint. No encoded value starts with it. */
const FINGERPRINTED = 254;

function isFingerprinted(stored: Encoded): boolean {
  return stored[0] === FINGERPRINTED;
}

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
  if (stripped === value && !mayStripMore(schema)) return encoded;
  return withFingerprint(Buffer.from(fingerprint(value)), stripped === value ? encoded : encodeInput(stripped));
}

/** The value that a processor gets. */
export function fromStoredInput(stored: Encoded): Encoded {
  return isFingerprinted(stored) ? unpack(stored, 1)[1]! : stored;
}

export function isSameInput(value: unknown, stored: Encoded): boolean {
  const given = encodeInput(value);
  if (inputFailureIn(given) ?? inputFailureIn(stored)) return given.equals(stored);
  return isFingerprinted(stored)
    ? hasFingerprint(decode(given), String(unpack(stored, 1)[0]))
    : isSameValue(given, stored);
}

/** Keeps, for each chunk of inputs that has unfinished items, the chunk of fingerprints that will replace it. */
export class InputEraser {
  readonly #replacements: StreamChunk[] = [];

  /** Call this with the chunks in the order of their items. */
  track(chunk: StreamChunk): void {
    const inputs = inputsIn(chunk);
    if (!inputs.some(isFingerprinted)) return;
    const erased = inputs.map((input) =>
      isFingerprinted(input) ? withFingerprint(unpack(input, 1)[0]!, UNDEFINED) : input,
    );
    this.#replacements.push({ ...chunk, data: pack(erased) });
  }

  /** The chunks of inputs for a commit: the new inputs from item `first` on, and the replacements that are due. */
  chunksFor(first: number, inputs: readonly Encoded[], committed: number): StreamChunk[] {
    const newChunks = inputChunks(first, inputs);
    if (inputs.some(isFingerprinted)) for (const chunk of newChunks) this.track(chunk);
    const firstUnfinished = this.#replacements.findIndex((chunk) => chunk.first + chunk.count > committed);
    const due = this.#replacements.splice(0, firstUnfinished < 0 ? Infinity : firstUnfinished);
    return [...due, ...newChunks.filter((chunk) => !due.some((other) => other.first === chunk.first))];
  }
}
