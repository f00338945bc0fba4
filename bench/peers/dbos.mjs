import { DBOS } from "@dbos-inc/dbos-sdk";
import { printResult, trial, latency, throughput, width } from "../race/rounds.mjs";

const next = DBOS.registerStep(async (n) => n + 1, { name: "next" });
const parallel = DBOS.registerWorkflow(
  async (n) =>
    (await Promise.allSettled(Array.from({ length: width }, () => next(n)))).reduce((sum, { value }) => sum + value, 0),
  { name: "parallel" },
);
const loop = DBOS.registerWorkflow(
  async (n) => {
    for (let step = 0; step < width; step++) n = await next(n);
    return n;
  },
  { name: "loop" },
);
const three = DBOS.registerWorkflow(async (n) => next(await next(await next(n))), { name: "three" });

DBOS.setConfig({
  name: "race",
  systemDatabaseUrl: trial.store,
  systemDatabasePoolSize: 20,
  enableOTLP: false,
  runAdminServer: false,
  logLevel: "error",
});
await DBOS.launch();

/** A hundred at a time: more only queue for the pool's connections. */
async function runAll(inputs) {
  const results = [];
  const todo = inputs.values();
  await Promise.all(
    Array.from({ length: 100 }, async () => {
      for (const n of todo) results[n] = await (trial.shape === "loop" ? loop : parallel)(n);
    }),
  );
  return results;
}

printResult(await (trial.shape === "three" ? latency(three) : throughput(runAll)));
