import { createReadStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";

const linesPerRead = 4;

/** Cuts a FASTQ file into files of `count` reads each, named `prefix.0.fq` and so on, and gives their paths. */
export async function splitReads(path: string, count: number, prefix: string): Promise<string[]> {
  const file = createReadStream(path);
  const input = path.endsWith(".gz") ? pipeline(file, createGunzip(), () => {}) : file;
  const paths: string[] = [];
  let lines: string[] = [];
  const flush = async (): Promise<void> => {
    paths.push(`${prefix}.${paths.length}.fq`);
    await writeFile(paths.at(-1)!, `${lines.join("\n")}\n`);
    lines = [];
  };
  for await (const line of createInterface({ input, crlfDelay: Infinity }))
    if (lines.push(line) === count * linesPerRead) await flush();
  if (lines.some(Boolean)) await flush();
  return paths;
}
