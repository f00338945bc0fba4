// A real navigator and a store in memory, with no worker: the test says how each attempt ends. Tests of the rules for
// runs use it to avoid starting processes.
import { onTestFinished } from "vitest";
import { listUnsettled } from "../../src/client/unsettled.ts";
import { workflow } from "../../src/index.ts";
import { Navigator } from "../../src/runs/navigator/navigator.ts";
import { Batcher } from "../../src/runs/batcher.ts";
import { newRun } from "../../src/store/records.ts";
import { Store } from "../../src/store/store.ts";
import { Database } from "../../src/store/sqlite/database.ts";
import { SqliteDriver } from "../../src/store/sqlite/driver.ts";
import { encode } from "../../src/values/codec.ts";
import { definitionOf, withDescendants } from "../../src/workflow/definition.ts";
import { emptyResult } from "../../src/workflow/attempt.ts";

export const nothing = () => {};

/** Starts the run "r" of a workflow with the given body. The clock moves only when the test calls `advance`. */
export async function scriptedNode(body) {
  let now = 1e6;
  const db = new Database(":memory:", () => now);
  db.setUp();
  const store = new Store(new SqliteDriver(db, ":memory:", nothing));
  onTestFinished(() => store.close());
  const definition = definitionOf(workflow("w", body));
  const [jobs, finished] = [[], []];
  const batcher = new Batcher(0, 1, new Navigator(store.runs, 0), {
    takeFinished: () => ({ finished: finished.splice(0) }),
    chooseClaims: (changes) => (changes.jobs.forEach((job) => (job.claimed = true)), []),
    acceptJobs: (claimed) => jobs.push(...claimed),
  });
  const advance = async (ms = 0) => {
    now += ms;
    for (let turn = 0; turn < 6; turn++) {
      const batch = await batcher.buildBatch(now);
      await batcher.handleReply(batch, await store.commit(batch), 0);
    }
  };
  const record = async (id = "r") => (await store.runs.get([id]))[0];
  await store.cluster.join(1, 0, { graphs: [], labels: [] });
  await store.runs.saveGraphs(withDescendants([definition]));
  await store.runs.start([newRun("r", 0, definition, encode(0))]);
  batcher.requestShards([...Array(64).keys()]);
  await advance();
  return {
    advance,
    store,
    db,
    jobs,
    record,
    started: () => jobs.map(({ decoded, step }) => `${decoded.spec.runId} ${step}`),
    faults: () => db.sql("SELECT count(*) FROM events WHERE type = 'fault'").pluck().get(),
    outcomes: () => db.sql("SELECT id FROM events WHERE type = 'outcome' ORDER BY id").pluck().all(),
    sizes: () => store.history.poolCounts(),
    corruptValues: () => db.sql("UPDATE blobs SET step = step + 100").run(),
    repairValues: () => db.sql("UPDATE blobs SET step = step - 100").run(),
    perform: async (action, id, ...rest) => (await action(store, await record(id), ...rest), advance()),
    /** Lists the tasks that a person must settle, as "kind task". */
    unsettled: async (id = "r") =>
      (await listUnsettled(store, await record(id))).map(({ kind, task }) => `${kind} ${task}`),
    /** Ends a running attempt. The default value is so large that the navigator must read it from the store. */
    end(id, step, outcome = { kind: "done" }, { part = undefined, value = ["x".repeat(5000)] } = {}) {
      const job = jobs.findLast(
        (job) => job.decoded.spec.runId === id && job.step === step && job.part === (part ?? job.part),
      );
      const result = { ...emptyResult(outcome), value: encode(value) };
      finished.push({ ...job, ...job.decoded, job, result });
      return advance();
    },
  };
}
