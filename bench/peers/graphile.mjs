import { Logger, run } from "graphile-worker";
import pg from "pg";
import { printResult, trial, throughput, width } from "../race/rounds.mjs";

// A bare queue: it has no runs, no joins and no stored results, so the sums are made here, in memory.
let round;
await run({
  logger: new Logger(() => () => {}),
  noHandleSignals: true,
  taskList: {
    next({ n }) {
      round.sums[n] += n + 1;
      if (--round.left === 0) round.resolve();
    },
  },
  // The batching that its performance guide advises.
  preset: {
    worker: {
      connectionString: trial.store,
      concurrentJobs: 24,
      maxPoolSize: 25,
      localQueue: { size: 500 },
      completeJobBatchDelay: 0,
      failJobBatchDelay: 0,
    },
  },
});
const client = new pg.Client(trial.store);
await client.connect();

async function runAll(inputs) {
  round = { sums: inputs.map(() => 0), left: inputs.length * width };
  const worked = new Promise((resolve) => (round.resolve = resolve));
  const jobs = inputs.flatMap((n) => Array(width).fill({ identifier: "next", payload: { n } }));
  for (let from = 0; from < jobs.length; from += 1000)
    await client.query(add, [JSON.stringify(jobs.slice(from, from + 1000))]);
  await worked;
  while ((await client.query("SELECT FROM graphile_worker._private_jobs LIMIT 1")).rowCount > 0);
  return round.sums;
}

const add = `SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(SELECT json_populate_recordset(NULL::graphile_worker.job_spec, $1::json)))`;

printResult(await throughput(runAll));
