import { createReadStream } from "node:fs";
import { getSystemErrorMap } from "node:util";
import { LIMITS, type ReadGraph, readGraph } from "../../planner/index.ts";
import { checkFileSize } from "../../planner/read/read-graph.ts";
import { InputError, messageOf } from "../../values/errors.ts";

export async function loadGraphFile(path: string, bandwidth: number | undefined): Promise<ReadGraph> {
  try {
    return readGraph(await readText(path), { bandwidth });
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${path}: ${error.message}`) : error;
  }
}

async function readText(path: string): Promise<string> {
  // A pipe has no size to ask for, so reading stops one byte past the limit.
  const chunks = await createReadStream(path, { end: LIMITS.fileBytes, highWaterMark: 2 ** 22 })
    .toArray()
    .catch((error: unknown) => {
      throw new InputError(systemMessage(error));
    });
  const bytes = Buffer.concat(chunks as Buffer[]);
  checkFileSize(bytes.length);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new InputError("the file is not UTF-8 text: save it as UTF-8");
  }
}

/** "no such file or directory", without the code and the call that Node adds. */
export function systemMessage(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}
