// Reads the planner's graph from the file that `flyball plan` was given, for run.ts. Each warning and error names the
// file.
import { createReadStream } from "node:fs";
import { getSystemErrorMap } from "node:util";
import { type Graph, LIMITS, readGraph } from "../../planner/index.ts";
import { checkFileSize } from "../../planner/read/read-graph.ts";
import { InputError, messageOf } from "../../values/errors.ts";
import { notice } from "../terminal.ts";

/** `bandwidth`, in bytes a second, converts the sizes in the file into transfer times. */
export async function loadGraphFile(path: string, bandwidth: number | undefined): Promise<Graph> {
  try {
    const { graph, warnings } = readGraph(await readText(path), { bandwidth });
    for (const warning of warnings) notice(`warning: ${path}: ${warning}`);
    return graph;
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

/** Gives text such as "no such file or directory", without the code and the system call that Node adds. */
export function systemMessage(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}
