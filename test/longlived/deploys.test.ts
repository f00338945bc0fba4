import { expect, test } from "vitest";
import { findWorkflow } from "../../dist/client/find-workflow.js";
import { currentGraphs, DeployRecorder, registerDeploy } from "../../dist/controller/deploys.js";
import { workflow } from "../../dist/index.js";
import { definitionOf } from "../../dist/workflow/definition.js";
import { describeBackends } from "../stored/support.ts";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";

const definitionWith = (task, version) =>
  definitionOf(workflow("w", { version }, (flow) => flow.task(task, {}, () => 0)));

/** A cluster whose nodes are only leases. Each node is named after the one task of its graph. */
async function cluster(location) {
  const { store } = await project(undefined, { store: location }).connect();
  const leases = new Map();
  let lastLease = 0;
  return {
    store,
    async up(task, version) {
      const one = definitionWith(task, version);
      await store.runs.saveGraphs([one]);
      await registerDeploy(store, [one]);
      leases.set(task, ++lastLease);
      await store.cluster.join(lastLease, 0, {
        name: task,
        machine: "another",
        slots: 1,
        labels: [],
        graphs: [one.hash],
      });
    },
    async down(...tasks) {
      for (const task of tasks) await store.cluster.revokeLease({ id: leases.get(task), pool: 0 }, null);
    },
    async report(task, report) {
      await store.cluster.renewLease(leases.get(task), report);
      await store.cluster.notifyPool(0);
    },
    current: async () => (await findWorkflow(store, "w")).graph.steps[1].name,
  };
}

describeStores("new runs", (location) => {
  test("get the newest graph that a live node serves, through restarts, a rollback and a second deploy", async () => {
    const { up, down, report, current } = await cluster(location());
    await up("old");
    await up("new");
    expect(await current()).toBe("new");
    await down("old");
    await up("old");
    expect(await current()).toBe("new");

    await report("new", { unhealthy: { cause: "no memory", workers: 1 } });
    expect(await current()).toBe("new");
    await report("new", { unhealthy: { cause: "no memory", workers: 0 } });
    expect(await current()).toBe("old");
    await report("new", { draining: true });
    expect(await current()).toBe("old");
    // A shutdown of the whole cluster is not a rollback, whichever node stops last.
    await report("old", { draining: true });
    expect(await current()).toBe("new");
    await down("new", "old");
    expect(await current()).toBe("new");

    await up("old");
    expect(await current()).toBe("old");
    await down("old");
    expect(await current()).toBe("old");
    await up("new");
    await up("old");
    expect(await current()).toBe("new");
  });
});

describeBackends("after a store of format 1 is migrated", (backend) => {
  test("the graph that was deployed last is newer than its other graphs, and older than any that comes later", async () => {
    const { store: location } = await backend.restore(1);
    const [last, before] = [definitionWith("last"), definitionWith("before")];
    for (const { hash, graph } of [last, before])
      await backend.query(location, `INSERT INTO flyball.graphs VALUES ('${hash}', '${JSON.stringify(graph)}')`);
    await backend.query(location, `INSERT INTO flyball.facts VALUES ('workflow', 'w', '"${last.hash}"', 0)`);
    const { up, current } = await cluster(location);
    const chosen = [await current()];
    for (const task of ["last", "before", "next"]) chosen.push(await up(task).then(current));
    expect(chosen).toEqual(["last", "last", "last", "next"]);
  });
});

test("a higher version wins over a lower one, even if the lower one is deployed later", async () => {
  const { up, down, current } = await cluster();
  await up("new", 10);
  await up("old", 9);
  expect(await current()).toBe("new");
  await down("new");
  expect(await current()).toBe("old");
});

test("a rollback that has lasted 5 s is remembered when no node is up", async () => {
  const { store, up, down, current } = await cluster();
  await up("old");
  await up("new");
  await down("new");
  const [recorder, view] = [new DeployRecorder(store), await store.cluster.view(0)];
  await down("old");
  const after = async (ms) => {
    await recorder.tick({ ...view, now: view.now + ms });
    await store.cluster.notifyPool(0);
    return current();
  };
  expect([await after(0), await after(4000), await after(5000)]).toEqual(["new", "new", "old"]);
});

test("a node that is late after an outage still counts, and one that was dead before a rollback does not", async () => {
  const { store, up } = await cluster();
  await up("old");
  await up("new");
  const { members, now } = await store.cluster.view(0);
  const later = now + 60_000;
  const choose = async (change) => {
    const view = { now: later, members: members.map((one) => (one.info.name === "old" ? { ...one, ...change } : one)) };
    return (await currentGraphs(store, view)).get("w").graph.steps[1].name;
  };
  expect([await choose({ seenAt: later }), await choose({ seenAt: later, joinedAt: later })]).toEqual(["new", "old"]);
});

test("runs and streams agree on versions that have no order, whatever the order of a node's files", async () => {
  const source = (version) =>
    `export default workflow("w", { version: "${version}" }, (flow) => flow.task("t", {}, () => "${version}"));`;
  const p = project(source("f00d"));
  const workflows = [p.flow(source("beef"), "new.ts"), p.path("flow.ts")];
  await (await p.open()).close();
  const engine = await p.open({ workflows });
  const outputs = [await (await engine.start("w")).result()];
  for await (const { output } of engine.stream("w", [1])) outputs.push(output);
  expect(outputs).toEqual(["beef", "beef"]);
});
