// Aligns the reads of each sample in a sheet, and calls the variants of all samples together. See README.md.
import { fileURLToPath } from "node:url";
import { command, file, isFile, workflow, type FileValue } from "flyball";
import { z } from "zod";
import { readSheet, sampleName } from "./sheet.ts";

const fileValue = z.custom<FileValue>(isFile);

const options = z.object({
  /** The path of a sample sheet. submit.ts gives the samples themselves, with their files. */
  samples: z
    .union([z.string(), z.array(z.object({ name: sampleName, reads: z.array(fileValue) }))])
    .default(fileURLToPath(new URL("samples.csv", import.meta.url))),
  reference: z.union([z.string(), fileValue]).default("/usr/share/doc/bowtie2/examples/reference/lambda_virus.fa.gz"),
  /** The variants to keep, as an expression of bcftools. */
  filter: z.string().default("QUAL>=30"),
});

const unpack = command(({ reference }: { reference: FileValue }) => ({ argv: ["gzip", "-dcf", reference] }), {
  outputs: { fasta: { stdout: "reference.fa" } },
});

const index = command(({ fasta }: { fasta: FileValue }) => ({ argv: ["bwa", "index", "-p", "reference", fasta] }), {
  outputs: { files: "reference.*" },
});

// The programs write their command lines into their headers, with paths that differ in each attempt. Without those
// lines, a task that runs again gives the same bytes, so the tasks after it need not run.
const align = command(
  ({ name, reads, index }: { name: string; reads: FileValue[]; index: FileValue[] }) => ({
    argv: [
      ["bwa", "mem", "-v", "1", "-R", `@RG\\tID:${name}\\tSM:${name}`, index[0]!.path.replace(/\.\w+$/, ""), ...reads],
      ["grep", "-v", "^@PG"],
      ["samtools", "fixmate", "--no-PG", "-m", "-", "unsorted.bam"],
    ],
  }),
  { outputs: { bam: "unsorted.bam" } },
);

const sort = command(
  ({ bam }: { name: string; bam: FileValue }) => ({
    argv: [
      ["samtools", "sort", "--no-PG", "-u", bam],
      ["samtools", "markdup", "--no-PG", "--write-index", "-", "sorted.bam"],
    ],
  }),
  { outputs: { bam: "sorted.bam", index: "sorted.bam.csi" } },
);

const call = command(
  ({ fasta, bams }: { fasta: FileValue; bams: FileValue[] }) => ({
    argv: [
      ["bcftools", "mpileup", "--no-version", "-Ou", "-f", fasta, ...bams],
      ["bcftools", "call", "--no-version", "-mv", "--ploidy", "1"],
      ["grep", "-v", "^##reference="],
    ],
  }),
  { outputs: { vcf: { stdout: "calls.vcf" } } },
);

const filter = command(
  ({ vcf, keep }: { vcf: FileValue; keep: string }) => ({
    argv: ["bcftools", "view", "--no-version", "-i", keep, "-o", "variants.vcf", vcf],
  }),
  { outputs: { vcf: "variants.vcf" } },
);

export default workflow("variants", { input: options.prefault({}) }, (flow, input) => {
  const cache = true;
  // These two have no `cache`, so each run looks at the user's files anew.
  const samples = flow.task("samples", { given: input.get("samples") }, ({ given }) =>
    typeof given === "string" ? readSheet(given) : given,
  );
  const reference = flow.task("reference", { given: input.get("reference") }, ({ given }) => file(given));

  const fasta = flow.task("unpack", { reference }, unpack, { cache }).get("fasta");
  const indexed = flow.task("index", { fasta }, index, { cache });

  const bams = flow.each(
    "sample",
    samples,
    (flow, sample) => {
      const name = sample.get("name");
      const needs = { name, reads: sample.get("reads"), index: indexed.get("files") };
      const aligned = flow.task("align", needs, align, { cache, temporary: true });
      const publish = ({ name }: { name: string }): string => `results/samples/${name}`;
      return flow.task("sort", { name, bam: aligned.get("bam") }, sort, { cache, publish }).get("bam");
    },
    { key: (sample) => sample.name },
  );

  const calls = flow.task("call", { fasta, bams }, call, { cache });
  const needs = { vcf: calls.get("vcf"), keep: input.get("filter") };
  return flow.task("filter", needs, filter, { cache, publish: "results" });
});
