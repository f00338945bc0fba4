// Kills, freezes and cuts off five real nodes while PostgreSQL restarts, and checks that no run or result is lost.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../src/store/store.ts";
import { describeWith, postgres } from "../test/support/needs.ts";
import { project } from "../test/support/project.ts";
import { startPostgres } from "../test/support/servers.ts";
import { until } from "../test/support/until.ts";
import { FaultInjector } from "./fault-injector.ts";
import { makeHosts } from "./hosts.ts";
import { auditTokens, settleDoubts, tokenFlows } from "./tokens.ts";

const faultsWanted = Number(process.env.SOAK_FAULTS ?? 200);
const hostCount = 5;

describeWith({ ...postgres, ip: "iproute2", nft: "nftables" }, "chaos on real processes", () => {
  test(`${faultsWanted} faults lose no run, give each task one result, and run no at-most-once task twice`, async () => {
    const network = makeHosts(hostCount);
    onTestFinished(() => network.remove());
    const server = await startPostgres([`listen_addresses=127.0.0.1,${network.gateway}`]);
    onTestFinished(() => server.remove());
    const p = project(tokenFlows, { store: server.url });
    const launch = ({ via }) =>
      p.spawn(["node", "flow.ts", "--slots", "1", "--store", server.url.replace("127.0.0.1", network.gateway)], {
        via,
      });
    const isInjecting = () => Object.values(injector.counts).reduce((a, b) => a + b, 0) < faultsWanted;
    const injector = new FaultInjector(network.hosts, launch, isInjecting);
    await Promise.all(injector.nodes.map((node) => node.says("is serving")));
    const client = await p.connect();
    const store = await openStore(p.store);
    onTestFinished(() => store.close());

    const acknowledged = [];
    const feed = async () => {
      for (; isInjecting(); await sleep(150)) acknowledged.push(await client.start("w"));
    };
    await Promise.all([
      ...network.hosts.map((_, index) =>
        injector.disruptNode(index, ["SIGKILL", "SIGSTOP", "partition"], [1500, 5000]),
      ),
      injector.restart(server, [10_000, 25_000]),
      feed(),
    ]);
    await injector.restartExited();
    const settled = async () => {
      await settleDoubts(p, client, store);
      return (await store.history.runs({ unfinished: true }, 1)).length === 0;
    };
    await until("every run to finish", settled, 300_000);

    const figures = auditTokens(p, await Promise.all(acknowledged.map((run) => run.result())));
    expect(injector.exits.filter((stderr) => !stderr.includes("cannot use the database"))).toEqual([]);
    expect(injector.quarantined).toEqual([]);
    console.log({ ...injector.counts, ...figures });
  });
});
