// Cancelling a run with and without a node. With no node alive, the client acts as the navigator.
import { expect, test, vi } from "vitest";
import { readCluster, readHealth } from "../../src/client/overview.ts";
import { emptyChanges } from "../../src/store/batch.ts";
import { ownIdentity } from "../../src/store/process-identity.ts";
import { shardCount } from "../../src/store/records.ts";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const flows = `
  export const child = workflow("child", (flow, n) => flow.task("wait", { n }, ({ n }) => (note("waits", n), gate("never"))));
  export const family = workflow("family", (flow, list) => flow.call("children", child, list, { each: true }));
  export const booking = workflow("booking", (flow) => {
    const booked = flow.task("book", {}, () => "seat", { undo: (seat) => note("undone", seat) });
    return flow.task("wait", { booked }, () => (note("waits"), gate("never")));
  });
  export default workflow("trip", (flow) => flow.call("booking", booking, undefined));`;

/** Starts a `flyball run` with the id "r", and kills it once its tasks are waiting. */
async function killedRun(p, args: string[], waiting = 1) {
  const cli = p.spawn(["run", "flow.ts", "--id", "r", ...args]);
  await p.noted("waits", waiting);
  await cli.kill();
}

const statesOf = async ({ store }) =>
  Object.fromEntries((await store.history.runs({}, 10)).map(({ id, state }) => [id, state]));

describeStores("a cancel", (store) => {
  test("ends a killed run and its children at once, and leaves no lease", async () => {
    const p = project(flows, { store: store() });
    await killedRun(p, ["--workflow", "family", "--input", "[0,1]"], 2);
    const client = await p.connect();
    const before = await client.store.history.decisions(50);
    await client.run("family", "r").cancel();
    expect(await statesOf(client)).toEqual({
      r: "cancelled",
      "r~children~0": "cancelled",
      "r~children~1": "cancelled",
    });
    const [{ pool }] = await client.store.runs.get(["r"]);
    expect((await client.store.cluster.view(pool)).members).toEqual([]);
    // A node would also have stored the decision that made it the navigator.
    expect((await client.store.history.decisions(50)).slice(before.length).map(({ kind }) => kind)).toEqual(["heal"]);
  });

  test(
    "says what a killed run waits for if a child has an undo, and the resumed run undoes it once",
    slow,
    async () => {
      const p = project(flows, { store: store() });
      await killedRun(p, []);
      expect((await p.cli(["cancel", "r"])).stdout).toBe(
        "Run r is cancelling. No node is serving it; resume with: flyball run flow.ts --id r\n",
      );
      expect([await statesOf(await p.connect()), p.journal("undone")]).toEqual([
        { r: "cancelling", "r~booking": "cancelling" },
        [],
      ]);
      expect((await p.cli(["run", "flow.ts", "--id", "r"])).stderr).toContain("run r was cancelled");
      expect(p.journal("undone")).toEqual(["undone seat"]);
    },
  );

  test("is left to a live node", async () => {
    const p = project(flows, { store: store() });
    await p.open();
    const client = await p.connect();
    const join = vi.spyOn(client.store.cluster, "join");
    const run = await client.start("trip");
    await p.noted("waits");
    await run.cancel();
    await expect(run.result()).rejects.toThrow("was cancelled");
    expect([join.mock.calls, p.journal("undone")]).toEqual([[], ["undone seat"]]);
  });

  test("is fenced off by a node that joins meanwhile", async () => {
    const p = project(flows, { store: store() });
    const first = await p.open();
    const { id } = await first.start("trip");
    await p.noted("waits");
    await first.close();

    const client = await p.connect();
    const commit = client.store.commit.bind(client.store);
    const replies = [];
    // The client is held up with its step in hand, until a new node has taken its lease and has ended the run.
    vi.spyOn(client.store, "commit").mockImplementation(async (batch) => {
      if (batch.consumed.length === 0) return commit(batch);
      await client.store.cluster.revokeLease({ id: batch.lease, pool: batch.pool }, null);
      await expect((await p.open()).run("trip", id).result()).rejects.toThrow("was cancelled");
      replies.push(await commit(batch));
      return replies.at(-1);
    });
    await client.run("trip", id).cancel();
    expect([replies, Object.values(await statesOf(client)), p.journal("undone")]).toEqual([
      [null],
      ["cancelled", "cancelled"],
      ["undone seat"],
    ]);
  });

  test("ends the children too, when a node joins halfway and goes away before it has done anything", async () => {
    const p = project(flows, { store: store() });
    await killedRun(p, ["--workflow", "family", "--input", "[0,1]"], 2);
    const client = await p.connect();
    const { cluster } = client.store;
    const [commit, view] = [client.store.commit.bind(client.store), cluster.view.bind(cluster)];
    // The node joins once the parent has read its cancel.
    const commits = vi.spyOn(client.store, "commit").mockImplementation(async (batch) => {
      const reply = await commit(batch);
      if (batch.consumed.length === 0) return reply;
      commits.mockRestore();
      await cluster.revokeLease({ id: batch.lease, pool: batch.pool }, null);
      await cluster.join(7, batch.pool, { ...ownIdentity(), slots: 1, labels: [], graphs: [] });
      return reply;
    });
    // The node goes away once the client has seen it.
    vi.spyOn(cluster, "view").mockImplementation(async (pool) => {
      const seen = await view(pool);
      if (seen.members.some(({ id }) => id === 7)) await cluster.revokeLease({ id: 7, pool }, null);
      return seen;
    });
    await client.run("family", "r").cancel();
    expect(Object.values(await statesOf(client))).toEqual(["cancelled", "cancelled", "cancelled"]);
  });

  test("renews its lease during a slow batch, and is not shown as a node", async () => {
    const p = project(flows, { store: store() });
    await (await p.open()).close();
    const client = await p.connect();
    const run = await client.start("child", 0);
    const commit = client.store.commit.bind(client.store);
    let shown;
    vi.spyOn(client.store, "commit").mockImplementationOnce(async (batch) => {
      shown = [(await readCluster(client.store, 1)).nodes, (await readHealth(client.store)).nodes];
      await until("a heartbeat", async () => (await client.store.cluster.view(0)).members[0].heartbeats > 0, 10_000);
      return commit(batch);
    });
    await run.cancel();
    expect([shown, (await run.status()).state]).toEqual([[[], 0], "cancelled"]);
  });

  test("waits out the lease of a silent node on another machine, also beside other cancels", slow, async () => {
    const p = project(flows, { store: store() });
    await (await p.open()).close();
    const client = await p.connect();
    const runs = await client.startMany("child", [0, 1, 2, 3, 4]);
    const info = { name: "far", machine: "another", pid: 1, birth: "", slots: 1, labels: [], graphs: [] };
    await client.store.cluster.join(7, 0, info);
    const shards = [...Array(shardCount(0)).keys()];
    await client.store.commit({
      ...emptyChanges(),
      pool: 0,
      lease: 7,
      seq: 1,
      consumed: [],
      finished: [],
      claims: [],
      shards,
    });
    await Promise.all(runs.map((run) => run.cancel()));
    expect(Object.values(await statesOf(client))).toEqual(Array(5).fill("cancelled"));
    expect((await client.store.history.decisions(1))[0].text).toMatch(
      /^far lost its lease, because it sent no heartbeat/,
    );
  });
});
