// Splits each document of a folder into passages, has them embedded in batches, and stores the vectors.
import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, rename, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { http, workflow } from "flyball";
import { z } from "zod";

const passageChars = 500;

/** Whole words, as many as fit. A word that is too long for one passage is cut. */
function split(text: string): string[] {
  const passage = new RegExp(`\\S.{0,${passageChars - 1}}(?=\\s|$)|\\S{${passageChars}}`, "gsu");
  return (text.match(passage) ?? []).map((words) => words.trimEnd());
}

const document = workflow("document", { input: z.object({ path: z.string(), index: z.string() }) }, (flow, input) => {
  const passages = flow.task("split", { input }, async ({ input }) =>
    split(new TextDecoder("utf-8", { fatal: true }).decode(await readFile(input.path))),
  );

  const vectors = flow.map(
    "embed",
    passages,
    {},
    http((texts) => ({ url: process.env.EMBEDDINGS_URL ?? "http://127.0.0.1:4002", json: texts }), {
      schema: z.array(z.array(z.number())),
    }),
    {
      batch: 16,
      effect: "none",
      retries: 3,
      timeout: "30s",
      limit: { name: "embeddings", rate: "150/s", cost: (_, texts) => texts.length },
    },
  );

  return flow.task(
    "store",
    { input, passages, vectors },
    async ({ input, passages, vectors }) => {
      const file = join(input.index, `${createHash("sha256").update(input.path).digest("hex").slice(0, 16)}.jsonl`);
      const lines = passages.map((text, at) => `${JSON.stringify({ path: input.path, text, vector: vectors[at] })}\n`);
      await mkdir(input.index, { recursive: true });
      // A reader of the index sees the whole file or none of it.
      await writeFile(`${file}.part`, lines.join(""), { flush: true });
      await rename(`${file}.part`, file);
      return passages.length;
    },
    { effect: "idempotent" },
  );
});

export default workflow("ingest", { input: z.object({ folder: z.string(), index: z.string() }) }, (flow, input) => {
  const files = flow.task("list", { input }, async ({ input }) => {
    const entries = await readdir(input.folder, { recursive: true, withFileTypes: true });
    const paths = entries.filter((entry) => entry.isFile()).map((entry) => resolve(entry.parentPath, entry.name));
    return paths.sort().map((path) => ({ path, index: resolve(input.index) }));
  });
  // Each document is a run of its own, so one that is corrupt fails alone.
  const results = flow.call("documents", document, files, {
    each: true,
    fallback: (error, { path }) => ({ path, error: error.message }),
  });

  return flow.task("summary", { results }, ({ results }) => {
    const counts = results.filter((result) => typeof result === "number");
    return {
      documents: counts.length,
      passages: counts.reduce((sum, count) => sum + count, 0),
      failed: results.filter((result) => typeof result !== "number"),
    };
  });
});
