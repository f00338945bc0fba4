// A real navigator and a store in memory, whose jobs end at once. Tests of large blocks use it to see what each batch holds.
import { workflow } from "../../src/index.ts";
import { Batcher } from "../../src/runs/batcher.ts";
import { Navigator } from "../../src/runs/navigator/navigator.ts";
import { hasWrites } from "../../src/store/batch.ts";
import { newRun } from "../../src/store/records.ts";
import { decodePart, stepOfRow } from "../../src/store/row-codec.ts";
import { Database } from "../../src/store/sqlite/database.ts";
import { SqliteDriver } from "../../src/store/sqlite/driver.ts";
import { Store } from "../../src/store/store.ts";
import { encode } from "../../src/values/codec.ts";
import { Fetcher } from "../../src/runs/dispatcher/fetcher.ts";
import { invoke } from "../../src/worker/child/invoke.ts";
import { decodeJobBody } from "../../src/workflow/attempt.ts";
import { definitionOf } from "../../src/workflow/definition.ts";

/** Starts the run "r" of a workflow with the given body. `limits` are the navigator's. */
export async function eagerNode(body, input, limits) {
  const db = new Database(":memory:", () => 1e6);
  db.setUp();
  const store = new Store(new SqliteDriver(db, ":memory:", () => {}));
  const definition = definitionOf(workflow("w", body));
  const fetcher = new Fetcher(store.runs);
  const [jobs, finished] = [[], []];
  const batcher = new Batcher(0, 1, new Navigator(store.runs, 0, limits), {
    takeFinished: () => ({ finished: finished.splice(0) }),
    chooseClaims: (changes) => (changes.jobs.forEach((job) => (job.claimed = true)), []),
    acceptJobs: (claimed) => claimed.forEach((job) => jobs.push(job)),
  });
  await store.cluster.join(1, 0, { graphs: [], labels: [] });
  await store.runs.saveGraphs([definition]);
  await store.runs.start([newRun("r", 0, definition, encode(input))]);
  batcher.requestShards([...Array(64).keys()]);

  async function runJob(job) {
    const content = decodeJobBody(job.body);
    const [step, code] = [definition.graph.steps[stepOfRow(job)], definition.code[stepOfRow(job)]];
    const call = {
      step,
      code,
      part: decodePart(job.part),
      ...decodeJobBody(await fetcher.fetchBody({ job, ...content })),
    };
    finished.push({ job, ...content, result: { ...(await invoke(call, {}, code.fn)), ms: 1 } });
  }

  const record = async () => (await store.runs.get(["r"]))[0];
  return {
    store,
    db,
    record,
    /** Commits batches until nothing is left to do, and returns the most task rows that one of them had. */
    async settle(batchesMax = Infinity) {
      let rowsMax = 0;
      for (let idle = 0, batches = 0; idle < 3 && batches < batchesMax; batches++) {
        const batch = await batcher.buildBatch(1e6);
        await batcher.handleReply(batch, await store.commit(batch), 0);
        for (const job of jobs.splice(0)) await runJob(job);
        idle = hasWrites(batch) ? 0 : idle + 1;
        rowsMax = Math.max(rowsMax, batch.tasks.length);
      }
      return rowsMax;
    },
  };
}
