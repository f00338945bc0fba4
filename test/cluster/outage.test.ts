import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { leaseMs } from "../../src/store/cluster.ts";
import { describeWith, postgres, postgresStore, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { isBatchWith, startProxy } from "../support/proxy.ts";
import { sql, startPostgres } from "../support/servers.ts";
import { until } from "../support/until.ts";

const flows = `export default workflow("w", (flow, input) =>
  flow.map("m", input, {}, async (n) => { note(n, process.ppid); await gate("go"); return n; }, { limit: { name: "few", concurrency: 4 } }));`;
const numbers = Array.from({ length: 12 }, (_, n) => n);

/** Recognizes each moment for a fault by what the node has just sent. For a healing, that is its final COMMIT. */
const moments = {
  healing: (text, link) => /DELETE FROM \S+nodes/.test(link.sent) && text.includes("COMMIT"),
  claim: (_, __, bytes) => isBatchWith(bytes, "claims"),
  finish: (_, __, bytes) => isBatchWith(bytes, "finished"),
};

describeWith(postgres, "a database in trouble", () => {
  let server;
  beforeAll(async () => void (server = await startPostgres()));
  afterAll(() => server.remove());

  const readOnly = (on) =>
    sql(server.url, `ALTER SYSTEM SET default_transaction_read_only = ${on}`).then(() =>
      sql(server.url, "SELECT pg_reload_conf()"),
    );
  const faults = {
    "a restart": async (bytes, link) => {
      link.forward(bytes);
      await server.down("crash");
      await server.up();
    },
    "a read-only period": async (bytes, link) => {
      await readOnly(true);
      await sleep(100);
      link.forward(bytes);
      await sleep(700);
      await readOnly(false);
    },
    "a silent connection": (_, link) => link.mute(),
    "a lost reply": (bytes, link) => {
      link.loseReply();
      link.forward(bytes);
    },
  };

  test.each(Object.keys(faults))(
    "%s during a healing, a claim and a finish repeats no task and floods no log",
    slow,
    async (fault) => {
      const p = project(flows, { store: postgresStore(server.url) });
      const proxy = await startProxy(p.store);
      onTestFinished(() => proxy.close());
      const victim = await p.node();
      const run = await (await p.connect()).start("w", numbers);
      await p.noted("", 4);
      const survivor = await p.node(["flow.ts", "--store", proxy.url]);

      const pending = Object.entries(moments);
      const injected = [];
      proxy.intercept = (text, bytes, link) => {
        if (!pending[0]?.[1](text, link, bytes)) return link.forward(bytes);
        pending.shift();
        injected.push(Promise.all(injected).then(() => faults[fault](bytes, link)));
      };
      await victim.kill();
      p.release("go");
      expect(await run.result()).toEqual(numbers);
      await Promise.all(injected);
      expect(pending).toEqual([]);
      const bySurvivor = p.journal().filter((line) => line.endsWith(` ${survivor.pid}`));
      expect(bySurvivor.map((line) => parseInt(line)).sort((a, b) => a - b)).toEqual(numbers);
      expect(survivor.stderr.split("\n").length, survivor.stderr).toBeLessThan(12);
    },
  );

  test(
    "an outage longer than a lease repeats no task, costs no lease, and is waited out by clients",
    slow,
    async () => {
      const p = project(flows, { store: postgresStore(server.url) });
      const nodes = await Promise.all([p.node(), p.node()]);
      const idle = await p.node([p.flow(`export default workflow("other", () => {});`, "other.ts")]);
      const waiting = p.spawn(["start", "w", "--input", JSON.stringify(numbers), "--wait"]);
      await p.noted("", 4);
      await server.down("crash");
      p.release("go");
      await until("the nodes to notice", () => nodes.every(({ stderr }) => stderr.includes("is not available")));
      // A node that is told to stop does not wait for the database.
      const [left] = await Promise.all([idle.kill("SIGTERM"), sleep(leaseMs + 1000)]);
      expect(left).toMatchObject({ code: 0, stderr: expect.stringContaining("so this node exits now") });
      await server.up();
      expect(await waiting.ended).toMatchObject({ code: 0, stdout: `${JSON.stringify(numbers)}\n` });
      expect(p.journal()).toHaveLength(numbers.length);
      const heals = (await p.json(["why"])).decisions.filter(({ kind }) => kind === "heal");
      expect(heals.filter(({ text }) => !text.includes(`:${idle.pid} `))).toEqual([]);
      for (const { stderr } of nodes) expect(stderr.match(/is not available/g)).toHaveLength(1);
    },
  );
});
