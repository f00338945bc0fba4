// Aligns paired reads in chunks and calls their variants. See README.md.
import { copyFile, readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { command, workflow } from "flyball";
import { z } from "zod";
import { splitReads } from "./fastq.ts";

const examples = "/usr/share/doc/bowtie2/examples";

const sample = z.object({
  reference: z.string().default(`${examples}/reference/lambda_virus.fa.gz`),
  reads1: z.string().default(`${examples}/reads/reads_1.fq.gz`),
  reads2: z.string().default(`${examples}/reads/reads_2.fq.gz`),
  readsPerChunk: z.number().int().positive().default(1000),
  /** Mean and deviation. Left to itself, bwa would estimate them anew from each chunk. */
  insertSize: z.string().default("215,85"),
});

export default workflow("variants", { input: sample.prefault({}) }, (flow, input) => {
  const repeatable = { effect: "idempotent" } as const;
  const fasta = flow.task(
    "unpack",
    { input },
    command(({ input }) => ({ argv: ["gzip", "-dcf", resolve(input.reference)] }), { stdout: "file" }),
    repeatable,
  );
  const indexed = flow.task(
    "index",
    { fasta },
    command(({ fasta }) => ({ argv: ["bwa", "index", fasta] })),
    repeatable,
  );

  const chunks = flow.task(
    "split",
    { input },
    async ({ input }, ctx) => {
      const split = (path: string, name: string) => splitReads(path, input.readsPerChunk, join(ctx.dir, name));
      const [first, second] = await Promise.all([split(input.reads1, "first"), split(input.reads2, "second")]);
      if (first.length !== second.length) throw new Error("the two files hold different numbers of reads");
      return first.map((path, index) => [path, second[index]!]);
    },
    repeatable,
  );

  const alignments = flow.map(
    "align",
    chunks,
    { fasta, insertSize: input.get("insertSize") },
    command(
      (pair, { fasta, insertSize }) => ({
        argv: [
          ["bwa", "mem", "-v", "1", "-I", insertSize, fasta, ...pair],
          ["samtools", "sort", "-"],
        ],
      }),
      { stdout: "file" },
    ),
    { ...repeatable, after: [indexed] },
  );

  const merged = flow.task(
    "merge",
    { alignments },
    command(({ alignments }) => ({ argv: ["samtools", "merge", "-o", "-", ...alignments] }), { stdout: "file" }),
    repeatable,
  );
  const calls = flow.task(
    "call",
    { fasta, merged },
    command(
      ({ fasta, merged }) => ({
        argv: [
          ["bcftools", "mpileup", "-Ou", "-f", fasta, merged],
          ["bcftools", "call", "-mv", "--ploidy", "1"],
        ],
      }),
      { stdout: "file" },
    ),
    repeatable,
  );

  return flow.task(
    "count",
    { calls },
    async ({ calls }, ctx) => {
      const vcf = join(ctx.dir, "variants.vcf");
      await copyFile(calls, vcf);
      const lines = (await readFile(vcf, "utf8")).split("\n");
      return { variants: lines.filter((line) => line && !line.startsWith("#")).length, vcf };
    },
    repeatable,
  );
});
