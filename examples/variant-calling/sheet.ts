// Reads a sample sheet: a CSV file with the columns `sample`, `reads1` and, for paired reads, `reads2`.
import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { parse } from "csv-parse/sync";
import { file, type FileValue } from "flyball";
import { z } from "zod";

export interface Sample {
  name: string;
  /** One FASTQ file, or the two of a pair. */
  reads: FileValue[];
}

/** The name becomes that of a folder, and goes into the headers of the BAM and VCF files. */
export const sampleName = z.string().regex(/^\w[\w.-]*$/, "must have only letters, digits, _, . and -");

const row = z.object({ sample: sampleName, reads1: z.string().min(1, "is empty"), reads2: z.string().optional() });

/** A relative path in the sheet starts at the sheet's folder. */
export async function readSheet(path: string): Promise<Sample[]> {
  const records = parse<{ record: unknown; info: { lines: number } }>(await readFile(path), {
    bom: true,
    delimiter: [",", ";", "\t"],
    record_delimiter: ["\r\n", "\n", "\r"],
    trim: true,
    skip_empty_lines: true,
    skip_records_with_empty_values: true,
    relax_column_count_less: true,
    info: true,
    columns: (header: string[]) => checkHeader(header, path),
  });
  const samples = new Map<string, Sample>();
  for (const { record, info } of records) {
    const where = `line ${info.lines} of ${path}`;
    const { data, error } = row.safeParse(record);
    if (error) throw new Error(`${where}: ${error.issues[0]!.path.join()} ${error.issues[0]!.message}`);
    if (samples.has(data.sample)) throw new Error(`${where}: the sample "${data.sample}" is listed twice`);
    const reads = [data.reads1, data.reads2].flatMap((name) => (name ? [file(resolve(dirname(path), name))] : []));
    samples.set(data.sample, { name: data.sample, reads });
  }
  if (samples.size === 0) throw new Error(`${path} lists no sample`);
  return [...samples.values()];
}

/** `reads2` must be there even if it is empty, because a misspelled name would silently drop half of the reads. */
function checkHeader(header: string[], path: string): string[] {
  const names = header.map((name) => name.toLowerCase().replace(/[\s_-]/g, ""));
  if (Object.keys(row.shape).every((column) => names.filter((name) => name === column).length === 1)) return names;
  throw new Error(`${path} must start with the columns sample, reads1 and reads2, and not with "${header.join()}"`);
}
