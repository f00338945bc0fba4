import assert from "node:assert/strict";
import { availableParallelism } from "node:os";
import { open } from "flyball";
import {
  bin,
  contest,
  execute,
  figure,
  here,
  median,
  postgresStore,
  report,
  sqliteStore,
  withPostgres,
  withRedis,
  type Heat,
} from "./arena.ts";

function compare(what: string, ours: number, peer: string, theirs: number, shape: Heat["shape"]): void {
  const [unit, ratio] = shape === "three" ? ["ms", theirs / ours] : ["tasks/s", ours / theirs];
  report(what, `Flyball ${figure(ours)} ${unit}, ${peer} ${figure(theirs)}: ${figure(ratio)} times as fast`);
}

const titles = {
  parallel: "1,000 runs of 10 parallel tasks",
  chain: "1,000 chains of 10 tasks",
  three: "One chain of 3 tasks, median",
};

export async function sqlite(): Promise<void> {
  for (const shape of ["parallel", "chain", "three"] as const) {
    await withRedis(async (port) => {
      const ours = await contest("flyball", { shape, store: sqliteStore() });
      compare(
        `${titles[shape]}, SQLite`,
        ours.figure,
        "BullMQ",
        (await contest("bullmq", { shape, port })).figure,
        shape,
      );
    });
  }
}

export function postgres(): Promise<void> {
  return withPostgres(async (server) => {
    for (const shape of ["parallel", "three"] as const) {
      const ours = await contest("flyball", { shape, store: postgresStore(server) });
      const what = `${titles[shape]}, PostgreSQL`;
      if (shape === "parallel")
        compare(
          what,
          ours.figure,
          "Graphile Worker",
          (await contest("graphile", { shape, store: server.url })).figure,
          shape,
        );
      compare(what, ours.figure, "DBOS", (await contest("dbos", { shape, store: server.url })).figure, shape);
    }
  });
}

/** The ideal is a plain loop's time divided by the cores. */
export async function cpu(): Promise<void> {
  const { crunch } = (await import(here("flows.mjs"))) as { crunch: (seed: number) => number };
  const seeds = Array.from({ length: 200 * availableParallelism() }, (_, seed) => seed);
  const began = performance.now();
  const alone = seeds.map(crunch);
  const aloneMs = performance.now() - began;

  const engine = await open({ workflows: [here("flows.mjs")], store: sqliteStore() });
  const started = performance.now();
  assert.deepEqual(await (await engine.start("cpu", seeds)).result(), alone);
  const speedUp = aloneMs / (performance.now() - started);
  await engine.close();
  const cores = availableParallelism();
  report(
    `${seeds.length} tasks of ${figure(aloneMs / seeds.length)} ms of CPU on ${cores} cores`,
    `${figure(speedUp)} times a plain loop: ${figure((100 * speedUp) / cores)}% of the ideal`,
  );
}

export async function startUp(): Promise<void> {
  const times: number[] = [];
  for (let round = 0; round < 7; round++) {
    const began = performance.now();
    const { stdout } = await execute(process.execPath, [
      bin,
      "run",
      here("flows.mjs"),
      "--workflow",
      "one",
      "--input",
      "1",
      "--store",
      sqliteStore(),
    ]);
    times.push(performance.now() - began);
    assert.equal(stdout, "2\n");
  }
  report("`flyball run` of one task on a new store, median", `${figure(median(times))} ms`);
}
