// Benchmarks of a cluster: recovery from a lost node, a navigator's handover, an idle node's CPU, and claims from a
// long queue. main.ts runs them.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "flyball";
import { emptyChanges, type Batch } from "../../src/store/batch.ts";
import { encodePart } from "../../src/store/row-codec.ts";
import { openStore } from "../../src/store/store.ts";
import { startProxy } from "../../test/support/proxy.ts";
import { until } from "../../test/support/until.ts";
import { median } from "../median.ts";
import { formatNumber, postgresStore, report, sqliteStore, withPostgres } from "./harness.ts";
import { cpuMs, withNodes } from "./nodes.ts";

/** Measures how soon a lost node's task runs elsewhere. The six cases run at once, each on its own store. */
export function healing(): Promise<void> {
  return withPostgres((server) =>
    withNodes(async (start) => {
      const cases = ["killed", "frozen", "cut off"].flatMap((fault) =>
        [false, true].map((controller) => ({ fault, controller })),
      );
      const faultSteps = [];
      for (const { fault, controller } of cases) {
        const location = postgresStore(server);
        const proxy = await startProxy(location);
        // The first node to start becomes the controller.
        if (!controller) await start(location);
        const victim = await start(proxy.url, "--label", "worker");
        const client = await connect({ store: location });
        const store = await openStore(location);
        const holdsTask = async (): Promise<boolean> =>
          (await store.cluster.view(0)).members.some(
            ({ info, report }) => info.pid === victim.pid && report?.dispatcher.running,
          );
        const run = await client.start("stuck");
        await until("the victim to hold a task", holdsTask);
        await start(location, "--label", "worker");
        faultSteps.push(async () => {
          const faultAt = Date.now();
          if (fault === "cut off") proxy.intercept = (_text, _bytes, link) => link.mute();
          else victim.kill(fault === "killed" ? "SIGKILL" : "SIGSTOP");
          const rerunAt = (await run.result()) as number;
          report(
            `Work of a ${fault} node${controller ? " that was the controller" : ""}`,
            `runs elsewhere after ${formatNumber((rerunAt - faultAt) / 1000)} s`,
          );
          proxy.close();
          await Promise.all([client.close(), store.close()]);
        });
      }
      await Promise.all(faultSteps.map((injectFault) => injectFault()));
    }),
  );
}

/** Measures the longest time that a run takes to answer a signal while its navigator's node shuts down. */
export function handover(): Promise<void> {
  return withPostgres((server) =>
    withNodes(async (start) => {
      const location = postgresStore(server);
      const first = await start(location, "--split", "1:2");
      const client = await connect({ store: location });
      const store = await openStore(location);
      const runs = await client.startMany("waiter", Array(1400).fill(null));
      await until("the runs to wait", async () => (await store.history.poolCounts(0)).events === 0);
      await start(location, "--split", "1:2");
      const times: number[] = [];
      for (const [index, run] of runs.slice(0, 400).entries()) {
        if (index === 200) first.kill("SIGTERM");
        const began = performance.now();
        await run.signal("go", index);
        assert.equal(await run.result(), index);
        times.push(performance.now() - began);
      }
      assert.notEqual(first.exitCode, null);
      report(
        "Stopping a navigator that holds 1,200 live runs",
        `longest wait ${formatNumber(Math.max(...times.slice(200)))} ms (median without: ${formatNumber(median(times.slice(0, 200)))} ms)`,
      );
      await Promise.all([client.close(), store.close()]);
    }),
  );
}

export function idle(): Promise<void> {
  return withPostgres((server) =>
    withNodes(async (start) => {
      const nodes = { SQLite: await start(sqliteStore()), PostgreSQL: await start(postgresStore(server)) };
      // V8 uses the first idle half minute to return memory, which would count as idle CPU.
      await sleep(40_000);
      const before = Object.values(nodes).map(cpuMs);
      await sleep(60_000);
      Object.entries(nodes).forEach(([name, node], index) =>
        report(`An idle node on ${name}`, `${formatNumber((cpuMs(node) - before[index]!) / 600)}% of a core`),
      );
    }),
  );
}

async function claimMs(location: string, waiting: number): Promise<number> {
  const store = await openStore(location);
  await store.cluster.join(1, 0, { name: "bench", machine: "", pid: 0, birth: "", slots: 1, labels: [], graphs: [] });
  let seq = 0;
  const commit = (more: Partial<Batch>) =>
    store.commit({ ...emptyChanges(), pool: 0, lease: 1, seq: ++seq, consumed: [], finished: [], claims: [], ...more });
  const body = Buffer.alloc(60);
  for (let from = 0; from < waiting; from += 10_000) {
    const runs = Array.from({ length: Math.min(10_000, waiting - from) }, (_, index) => from + index);
    await commit({
      jobs: runs.map((run) => ({
        run,
        step: 1,
        part: encodePart(undefined),
        shard: 0,
        queueId: run % 2,
        rank: run,
        body,
      })),
    });
  }
  const times: number[] = [];
  for (let round = 0; round < 100; round++) {
    const began = performance.now();
    assert.equal((await commit({ claims: [{ queueId: 1, isLimited: false, count: 5 }] }))!.claimed.length, 5);
    times.push(performance.now() - began);
  }
  await store.close();
  return median(times);
}

export function backlog(): Promise<void> {
  return withPostgres(async (server) => {
    for (const [name, location] of [
      ["SQLite", sqliteStore],
      ["PostgreSQL", () => postgresStore(server)],
    ] as const) {
      const [few, many] = [await claimMs(location(), 1000), await claimMs(location(), 1_000_000)];
      report(
        `A claim behind a million waiting tasks, ${name}`,
        `${formatNumber(many)} ms, ${formatNumber(many / few)} times that behind a thousand`,
      );
    }
  });
}
