// Runs the workflow on nodes that cannot read this machine's disk. The reads and the reference go with the run.
import { connect, file } from "flyball";
import { readSheet } from "./sheet.ts";
import variants from "./variants.ts";

const [sheet, reference, filter] = process.argv.slice(2);
if (!sheet || !reference) throw new Error("usage: submit.ts SHEET REFERENCE [FILTER]");

const engine = await connect();
try {
  const run = await engine.start(variants, { samples: await readSheet(sheet), reference: file(reference), filter });
  console.log(run.id, (await run.result()).vcf.path);
} finally {
  await engine.close();
}
