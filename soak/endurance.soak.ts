import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../src/store/store.ts";
import { describeWith, postgres } from "../test/support/needs.ts";
import { project } from "../test/support/project.ts";
import { startNats, startPostgres } from "../test/support/servers.ts";
import { until } from "../test/support/until.ts";
import { Havoc } from "./havoc.ts";
import { makeHosts } from "./hosts.ts";
import { processLevels, tableLevels, trends } from "./levels.ts";
import { killWorker } from "./processes.ts";
import { auditTokens, settleDoubts, tokenFlows } from "./tokens.ts";

const minutes = Number(process.env.SOAK_MINUTES ?? 30);
const durationMs = 60_000 * minutes;
/** A run that takes longer is stuck, even if some later fault would shake it loose. */
const runMsMax = 120_000;
const names = ["a", "b", "c"];

const flows = `${tokenFlows}
export const order = workflow("order", (flow, input) => {
  const large = flow.task("large", { input }, ({ input }, ctx) => { ctx.log("making", input); fs.writeFileSync(ctx.dir + "/part", "x"); return Buffer.alloc(5000, input); },
    { undo: (_result, { input }) => note("undone", input) });
  const echoed = flow.task("echo", { input }, command(({ input }) => ({ argv: ["echo", String(input)] }), { stdout: "json" }), { retries: 3, timeout: "20s" });
  return flow.task("close", { large, echoed, accept: flow.signal("accept") }, ({ large, echoed, accept }) => {
    if (!accept) throw new Error("declined");
    return large.length + echoed;
  });
});
export const sums = workflow("sums", (flow, input) => {
  const n = flow.task("n", { input }, ({ input }) => (spin(20), input), { effect: "none" });
  return flow.scan("sum", { n }, 0, (sum, { n }) => ({ state: sum + n, output: sum + n }));
});`;

async function startCluster(raging: () => boolean) {
  const network = makeHosts(names.length);
  onTestFinished(() => network.remove());
  // Tables must come to rest several times even in a short test, so vacuuming is hurried along with it.
  const naptime = `autovacuum_naptime=${Math.ceil(Math.min(60, 2 * minutes))}`;
  const server = await startPostgres([`listen_addresses=127.0.0.1,${network.gateway}`, naptime]);
  onTestFinished(() => server.remove());
  const nats = await startNats([], network.gateway);
  onTestFinished(() => nats.remove());

  const p = project(flows, { store: server.url });
  const script = p.write("member.mjs", readFileSync(join(import.meta.dirname, "member.mjs")));
  const store = server.url.replace("127.0.0.1", network.gateway);
  const options = JSON.stringify({ store, nats: nats.url, slots: 2, retain: "15s", files: "files" });
  const launch = ({ via }, index) =>
    p.spawn([names[index], String(p.journal(`streamed ${names[index]}`).length), options], {
      via,
      script,
      env: { NODE_OPTIONS: "--expose-gc" },
    });
  const havoc = new Havoc(network.hosts, launch, raging);
  await Promise.all(havoc.nodes.map((node) => node.says("is serving")));
  return { p, server, nats, havoc };
}

/** The run's output, or what became of it instead. */
function ending(run) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, runMsMax, `${run.id} is stuck`);
    void run
      .result()
      .then(resolve, (error) => resolve(error.message))
      .finally(() => clearTimeout(timer));
  });
}

/** Starts runs of both kinds at a steady rate, and gives how each ended. Every fifth order is declined. */
async function feed(client, raging: () => boolean) {
  const [tokens, orders] = [[], []];
  for (; raging(); await sleep(250)) {
    tokens.push(ending(await client.start("w")));
    const order = await client.start("order", orders.length);
    await order.signal("accept", orders.length % 5 > 0);
    orders.push(ending(order));
  }
  return { tokens: await Promise.all(tokens), orders: await Promise.all(orders) };
}

describeWith({ ...postgres, "nats-server": "nats-server", ip: "iproute2", nft: "nftables" }, "endurance", () => {
  const name = `${minutes} minutes of runs, streams and faults lose nothing, leave nothing stuck, and level off`;
  test(name, { timeout: durationMs + 600_000 }, async () => {
    let endsAt = Infinity;
    const raging = () => performance.now() < endsAt;
    const { p, server, nats, havoc } = await startCluster(raging);
    const client = await p.connect();
    const store = await openStore(p.store);
    onTestFinished(() => store.close());
    // Neither the first node nor its workers are ever killed, so whatever they leak adds up.
    const [witness] = havoc.nodes;
    const folders = () =>
      existsSync(p.path("files")) ? readdirSync(p.path("files")).filter((name) => name !== ".gitignore") : [];
    const samples = [];
    const watch = async () => {
      for (await p.noted("heap a"); raging(); await sleep(durationMs / 120)) {
        const heap = Number(p.journal("heap a").at(-1).split(" ")[2]) / 2 ** 20;
        const own = { "MiB of the node's heap": heap, ...processLevels(witness.pid), folders: folders().length };
        // A look during a restart finds no database.
        await tableLevels(server.url).then(
          (tables) => samples.push({ ...own, ...tables }),
          () => {},
        );
      }
    };

    endsAt = performance.now() + durationMs;
    let fed = false;
    const settle = async () => {
      for (; !fed; await sleep(1000)) await settleDoubts(p, client, store);
    };
    const seldom = [durationMs / 12, durationMs / 6].map((ms) => Math.max(ms, 25_000));
    const havocEnded = Promise.all([
      havoc.harass(0, ["SIGSTOP", "partition"], [15_000, 40_000]),
      ...[1, 2].map((index) => havoc.harass(index, ["SIGKILL", "SIGSTOP", "partition"], [8000, 25_000])),
      havoc.repeat("slot", [5000, 15_000], (random) => killWorker(havoc.nodes[random.between(1, 2)].pid, random)),
      havoc.repeat("NATS", seldom, () => nats.remove().then(nats.up)),
      havoc.restart(server, seldom),
    ]).then(() => p.release("calm"));
    const [{ tokens, orders }] = await Promise.all([
      feed(client, raging).finally(() => (fed = true)),
      settle(),
      watch(),
      havocEnded,
    ]);

    const levels = trends(samples);
    const round = (level) => Number(level.toFixed(1));
    console.log(
      levels
        .filter(({ late }) => late > 0.5)
        .map(({ name, early, late }) => `${name}: ${round(early)}, then ${round(late)}`)
        .join("\n"),
    );
    expect(tokens.filter((output) => typeof output === "string")).toEqual([]);
    const figures = auditTokens(p, tokens);
    expect(orders).toEqual(
      orders.map((_, n) => (n % 5 > 0 ? 5000 + n : expect.stringMatching(/^task "close" failed.*: declined$/))),
    );
    const undone = new Set(p.journal("undone").map((line) => Number(line.split(" ")[1])));
    expect(undone).toEqual(new Set([...orders.keys()].filter((n) => n % 5 === 0)));

    const calm = async () => {
      await havoc.reviveAll();
      return havoc.nodes.every(({ pid }, index) => p.journal(`calm ${names[index]} ${pid}`).length > 0);
    };
    await until("every stream to finish", calm, runMsMax);
    const streams = names.map((name) => p.journal(`streamed ${name}`).length);
    console.log({ ...havoc.counts, ...figures, orders: orders.length, streams, resumed: p.journal("resuming").length });
    expect(Math.min(...streams)).toBeGreaterThanOrEqual(minutes);
    expect(
      havoc.exits.filter(
        (stderr) => !/cannot start: .*(cannot use the (database|NATS)|killed by SIGKILL)/.test(stderr),
      ),
    ).toEqual([]);
    expect(havoc.setAside).toEqual([]);
    expect(havoc.nodes[0]).toBe(witness);
    expect(levels.filter(({ level }) => !level)).toEqual([]);

    // With no more work, retention leaves only what describes the cluster and its workflows.
    const lasting = /^rows of (format|graphs|facts|pools|nodes|batches|shards)$/;
    const remains = async () => [
      ...Object.entries(await tableLevels(server.url)).filter(
        ([name, rows]) => name.startsWith("rows") && rows > 0 && !lasting.test(name),
      ),
      ...folders(),
    ];
    await expect.poll(remains, { timeout: runMsMax, interval: 1000 }).toEqual([]);
  });
});
