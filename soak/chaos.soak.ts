import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Dice } from "../sim/random.ts";
import { openSpace } from "../src/space/space.ts";
import { describeWith, postgres } from "../test/support/needs.ts";
import { project } from "../test/support/project.ts";
import { startPostgres } from "../test/support/servers.ts";
import { until } from "../test/support/until.ts";
import { makeHosts } from "./hosts.ts";

const faultsWanted = Number(process.env.SOAK_FAULTS ?? 200);
const hostCount = 5;

/** Each execution returns a token of its own, and each task notes the tokens that it was given. */
const flows = `import { randomUUID } from "node:crypto";
const work = async (name, ctx, saw) => { const token = randomUUID(); note("ran", ctx.runId, name, token, ...saw); await sleep(300 * Math.random()); return token; };
const child = workflow("child", (flow, input) => flow.task("inner", { input }, ({ input }, ctx) => work("inner", ctx, [input])));
export default workflow("w", (flow) => {
  const first = flow.task("first", {}, (_, ctx) => work("first", ctx, []));
  const list = flow.task("list", {}, () => [0, 1, 2], { effect: "none" });
  const parts = flow.map("part", list, { first }, (n, { first }, ctx) => work("part" + n, ctx, [first]), { effect: "idempotent", limit: { name: "some", concurrency: 40 } });
  const pay = flow.task("pay", { parts }, ({ parts }, ctx) => work("pay", ctx, parts), { effect: "at-most-once" });
  const inner = flow.call("call", child, first, { after: [flow.sleep("nap", 200)] });
  return { first, parts, pay, inner, last: flow.task("last", { pay, inner }, ({ pay, inner }, ctx) => work("last", ctx, [pay, inner])) };
});`;

describeWith({ ...postgres, ip: "iproute2", nft: "nftables" }, "chaos on real processes", () => {
  test(`${faultsWanted} faults lose no run, give each task one result, and run no at-most-once task twice`, async () => {
    const network = makeHosts(hostCount);
    onTestFinished(() => network.remove());
    const server = await startPostgres([`listen_addresses=127.0.0.1,${network.gateway}`]);
    onTestFinished(() => server.remove());
    const p = project(flows, { store: server.url });
    const launch = ({ via }) =>
      p.spawn(["node", "flow.ts", "--slots", "1", "--store", server.url.replace("127.0.0.1", network.gateway)], {
        via,
      });
    const nodes = network.hosts.map(launch);
    await Promise.all(nodes.map((node) => node.says("is serving")));
    const client = await p.connect();
    const space = await openSpace(p.store);
    onTestFinished(() => space.close());

    const dice = new Dice(1);
    const counts = { SIGKILL: 0, SIGSTOP: 0, partition: 0, restart: 0 };
    const raging = () => Object.values(counts).reduce((a, b) => a + b) < faultsWanted;
    // Both sides of the lease period.
    const spell = () => sleep(dice.pick([300, 1500, 3000, 7000]));
    const exits = [];
    const harass = async (host, index) => {
      while (raging()) {
        await sleep(dice.between(1500, 5000));
        // One that starts while the database is down says so and exits, as it should. A service manager starts it again.
        if (nodes[index].child.exitCode !== null) {
          exits.push((await nodes[index].ended).stderr);
          nodes[index] = launch(host);
          continue;
        }
        const fault = dice.pick(["SIGKILL", "SIGSTOP", "partition"]);
        counts[fault]++;
        if (fault === "partition") await host.cutOff(spell());
        else if (fault === "SIGKILL") nodes[index] = await nodes[index].kill().then(() => launch(host));
        else await (nodes[index].child.kill("SIGSTOP"), spell()).then(() => nodes[index].child.kill("SIGCONT"));
      }
    };
    const restart = async () => {
      for (await sleep(10_000); raging(); await sleep(dice.between(12_000, 25_000))) {
        counts.restart++;
        await server.down(dice.pick(["fast", "crash"]));
        await server.up();
      }
    };
    const acknowledged = [];
    const feed = async () => {
      for (; raging(); await sleep(150)) acknowledged.push(await client.start("w"));
    };
    await Promise.all([...network.hosts.map(harass), restart(), feed()]);
    nodes.forEach(({ child }, index) => child.exitCode === null || (nodes[index] = launch(network.hosts[index])));

    // The person who settles a doubt does not run the task again, so a second line for it can only be the engine's doing.
    let doubts = 0;
    const settled = async () => {
      for (const { id } of await space.history.runs({ states: ["in-doubt"] }, 1000)) {
        appendFileSync(p.path("journal"), `assumed ${id} pay assumed-${id}\n`);
        await client.run("w", id).retry({ assume: { task: "pay", value: `assumed-${id}` } });
        doubts++;
      }
      return (await space.history.runs({ unfinished: true }, 1)).length === 0;
    };
    await until("every run to finish", settled, 300_000);

    const lines = p.journal().map((line) => line.split(" "));
    const madeBy = new Map(lines.map(([, run, task, token]) => [token, `${run} ${task}`]));
    const used = new Map();
    const outputs = await Promise.all(acknowledged.map((run) => run.result()));
    for (const token of [
      ...lines.flatMap((line) => line.slice(4)),
      ...outputs.flatMap((output) => Object.values(output).flat()),
    ]) {
      expect(used.get(madeBy.get(token)) ?? token, `two results of ${madeBy.get(token)} were used`).toBe(token);
      used.set(madeBy.get(token), token);
    }
    expect([used.size, used.has(undefined)]).toEqual([7 * acknowledged.length, false]);
    const paid = lines.filter(([kind, , task]) => kind === "ran" && task === "pay").map(([, run]) => run);
    expect(paid).toHaveLength(new Set(paid).size);
    expect(exits.filter((stderr) => !stderr.includes("cannot use the database"))).toEqual([]);
    console.log({
      ...counts,
      runs: acknowledged.length,
      executions: lines.length - doubts,
      repeated: lines.length - used.size,
      doubts,
    });
  });
});
