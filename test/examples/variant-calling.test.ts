// Runs examples/variant-calling with the real programs, and changes one thing at a time.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { startMinio } from "../support/minio.ts";
import { describeWith, minio, postgres, postgresStore, slow } from "../support/needs.ts";
import { project, root } from "../support/project.ts";
import { until } from "../support/until.ts";
import { example } from "./support.ts";

const data = "/usr/share/doc/bowtie2/examples";
const genomics = { bwa: "bwa", samtools: "samtools", bcftools: "bcftools", [`${data}/reads`]: "bowtie2-examples" };
const readsPerSample = 2000;

const variantsIn = (path) =>
  readFileSync(path, "utf8")
    .split("\n")
    .filter((line) => line && !line.startsWith("##"));

/** A project with a copy of the example. Each sample is a slice of the reads that come with Bowtie 2. */
function genomicsProject(options = {}) {
  const p = project(undefined, options);
  cpSync(example("variant-calling"), p.dir, { recursive: true });
  symlinkSync(realpathSync(join(root, "node_modules/csv-parse")), p.path("node_modules/csv-parse"));
  p.write("package.json", `{ "type": "module" }`);
  const writeReads = (name: string, slice: number) => {
    for (const end of [1, 2]) {
      const lines = String(gunzipSync(readFileSync(`${data}/reads/reads_${end}.fq.gz`))).split("\n");
      const own = lines.slice(slice * readsPerSample * 4, (slice + 1) * readsPerSample * 4);
      p.write(`data/${name}_${end}.fq`, `${own.join("\n")}\n`);
    }
  };
  const writeSheet = (names: string[]) =>
    p.write(
      "data/sheet.csv",
      `sample,reads1,reads2\n${names.map((one) => `${one},${one}_1.fq,${one}_2.fq\n`).join("")}`,
    );
  return { ...p, writeReads, writeSheet };
}

/** The tasks with `cache` that had to run. */
async function ranIn(p, id: string) {
  const { cache } = await p.json(["show", id]);
  return cache.misses.map(({ task }) => task).sort();
}

const tasksOf = (...samples: string[]) => samples.flatMap((one) => [`sample[${one}]/align`, `sample[${one}]/sort`]);

describeWith(genomics, "variant calling", () => {
  test("finds the variants that the same programs find by hand, through a kill", slow, async () => {
    const p = project();
    const args = ["run", example("variant-calling/variants.ts"), "--id", "r"];
    const first = p.spawn(args);
    await until("a published sample", () => existsSync(p.path("results/samples")));
    expect((await first.kill()).stdout).toBe("");
    await p.json(args);
    execFileSync("bash", [example("variant-calling/by-hand.sh")], { cwd: p.dir, stdio: "pipe" });
    const variants = variantsIn(p.path("results/variants.vcf"));
    expect(variants).toEqual(variantsIn(p.path("by-hand.vcf")));
    expect(variants.length).toBeGreaterThan(50);
    expect(readdirSync(p.path("results/samples/long")).sort()).toEqual(["sorted.bam", "sorted.bam.csi"]);
  });

  test("after each change, only the tasks that depend on it run again", slow, async () => {
    const p = genomicsProject();
    const args = ["run", "variants.ts", "--input", `{"samples":"data/sheet.csv"}`];
    const vcf = p.path("results/variants.vcf");
    const run = async (id: string) => {
      await p.json([...args, "--id", id]);
      const variants = variantsIn(vcf);
      await p.json([...args, "--store", `scratch-${id}/store.db`]);
      expect(variants, id).toEqual(variantsIn(vcf));
      return { variants, ran: await ranIn(p, id) };
    };
    ["a", "b", "c"].forEach(p.writeReads);

    p.writeSheet(["a", "b"]);
    const first = await run("first");
    expect(first.ran).toEqual(["call", "filter", "index", ...tasksOf("0:a", "1:b"), "unpack"]);
    expect(first.variants.length).toBeGreaterThan(50);

    p.writeSheet(["a", "c", "b"]);
    const added = await run("added");
    expect(added.ran).toEqual(["call", "filter", ...tasksOf("1:c")]);
    expect(added.variants[0]).toMatch(/\ta\tc\tb$/);

    p.write(
      "variants.ts",
      readFileSync(p.path("variants.ts"), "utf8").replace(`"-i", keep`, `"-i", keep, "-v", "snps"`),
    );
    const filtered = await run("filtered");
    expect(filtered.ran).toEqual(["filter"]);
    expect(filtered.variants.length).toBeLessThan(added.variants.length);

    p.writeReads("b", 3);
    const replaced = await run("replaced");
    expect(replaced.ran).toEqual(["call", "filter", ...tasksOf("2:b")]);
    expect(replaced.variants).not.toEqual(filtered.variants);

    // The calls are made again and come out the same, so the filter's result is reused and published again.
    const stored = readdirSync(p.path(".flyball"), { recursive: true }).map((name) => p.path(`.flyball/${name}`));
    for (const path of stored.filter((one) => basename(one) === "calls.vcf")) rmSync(path);
    rmSync(p.path("results"), { recursive: true });
    expect(await run("deleted")).toEqual({ variants: replaced.variants, ran: ["call"] });
  });
});

describeWith({ ...genomics, ...postgres, ...minio }, "variant calling on PostgreSQL and S3", () => {
  test("two nodes in folders of their own reuse each other's results", slow, async () => {
    const s3 = await startMinio();
    onTestFinished(() => s3.remove());
    const store = postgresStore();
    const [user, one, two] = [1, 2, 3].map(() => genomicsProject({ store }));
    const optionsOf = (p) => ({
      env: { ...s3.env, FLYBALL_FILES: "s3://files/genomes", TMPDIR: p.dir },
    });
    const startNode = (p) => p.node(["variants.ts", "--slots", "1"], optionsOf(p));
    const submit = async (...filter: string[]) => {
      const args = ["submit.ts", "data/sheet.csv", `${data}/reference/lambda_virus.fa.gz`, ...filter];
      const script = join(root, "node_modules/.bin/jiti");
      const { code, stdout, stderr } = await user.cli(args, { ...optionsOf(user), script });
      expect(code, stderr).toBe(0);
      const [id, vcf] = stdout.trim().split(" ");
      return { variants: variantsIn(vcf), ran: await ranIn(user, id) };
    };
    ["a", "b", "c"].forEach(user.writeReads);

    const first = await startNode(one);
    user.writeSheet(["a"]);
    expect((await submit()).ran).toEqual(["call", "filter", "index", ...tasksOf("0:a"), "unpack"]);

    await startNode(two);
    user.writeSheet(["a", "b", "c"]);
    expect((await submit()).ran).toEqual(["call", "filter", ...tasksOf("1:b", "2:c")]);

    await first.kill("SIGTERM");
    rmSync(one.dir, { recursive: true });
    const { variants, ran } = await submit("QUAL>=100");
    expect(ran).toEqual(["filter"]);
    const input = `{"samples":"data/sheet.csv","filter":"QUAL>=100"}`;
    await user.json(["run", "variants.ts", "--input", input, "--store", "scratch/store.db"]);
    expect(variants).toEqual(variantsIn(user.path("results/variants.vcf")));
    expect(variants.length).toBeGreaterThan(20);
  });
});
