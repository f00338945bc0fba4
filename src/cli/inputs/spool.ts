// Checks all records of `--inputs` before any run starts, so that one bad record starts nothing. The records wait in a
// temporary file meanwhile, since the input may be a pipe and larger than the memory. `flyball run` and `start` use it.
import { readSync, writeFileSync } from "node:fs";
import { openScratchFile } from "../../worker/scratch-file.ts";
import { encode, type Encoded } from "../../values/codec.ts";
import { FlyballError, messageOf } from "../../values/errors.ts";
import { pack, unpack } from "../../values/pack.ts";
import type { InputRecord } from "./text.ts";

/**
 * Returns the schema's output for each input, or nothing if a node will check them later. Throws at a bad input.
 * `given` holds the values of the same records, encoded as bytes.
 */
export type InputChecker = (records: InputRecord[], given: Encoded[]) => Promise<Encoded[] | undefined> | undefined;

/** One input as it was given, and the schema's output for it if it has been checked. */
export interface SpooledInput {
  given: Encoded;
  checked: Encoded | undefined;
}

export interface Spool {
  count: number;
  /** Yields the inputs in order, a chunk at a time. */
  chunks: () => Iterable<SpooledInput[]>;
}

/** A chunk is the records that are checked and written together. Larger chunks are faster, but need more memory. */
const chunkLimits = { records: 1000, bytes: 4 * 2 ** 20 };

export async function spool(
  source: AsyncIterable<InputRecord> | Iterable<InputRecord>,
  check: InputChecker,
): Promise<Spool> {
  const fd = openScratchFile();
  const written: { bytes: number; count: number }[] = [];
  let records: InputRecord[] = [];
  let given: Encoded[] = [];
  let bytes = 0;
  const flush = async (): Promise<void> => {
    // `pack` joins the encoded values into one buffer, and `unpack` splits them again.
    const packed = pack([...given, ...((await check(records, given)) ?? [])]);
    try {
      writeFileSync(fd, packed);
    } catch (error) {
      throw new FlyballError(`cannot keep the inputs in a temporary file: ${messageOf(error)}`);
    }
    written.push({ bytes: packed.length, count: given.length });
    [records, given, bytes] = [[], [], 0];
  };
  for await (const record of source) {
    records.push(record);
    given.push(encode(record.value, record.where));
    if ((bytes += given.at(-1)!.length) > chunkLimits.bytes || given.length === chunkLimits.records) await flush();
  }
  if (given.length > 0) await flush();

  function* chunks(): Generator<SpooledInput[]> {
    let position = 0;
    for (const { bytes, count } of written) {
      const packed = Buffer.allocUnsafe(bytes);
      position += readSync(fd, packed, 0, bytes, position);
      // A chunk holds all its inputs as they were given, and then their checked values if there are any.
      const values = unpack(packed);
      yield values.slice(0, count).map((given, index) => ({ given, checked: values[count + index] }));
    }
  }
  return { count: written.reduce((sum, { count }) => sum + count, 0), chunks };
}
