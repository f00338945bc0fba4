// A workflow whose journal shows whether each task had exactly one result, and the check of that journal. The chaos,
// endurance and failover tests use them.
import { appendFileSync } from "node:fs";
import { expect } from "vitest";

/** Each attempt returns a unique token, and writes to the journal the tokens that it received. */
export const tokenFlows = `import { randomUUID } from "node:crypto";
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

/** Settles each task in doubt without running it again, so a second attempt in the journal is the engine's fault. */
export async function settleDoubts(p, client, store) {
  for (const { id } of await store.history.runs({ states: ["in-doubt"] }, 1000)) {
    if (p.journal(`assumed ${id} `).length > 0) continue;
    appendFileSync(p.path("journal"), `assumed ${id} pay assumed-${id}\n`);
    await client.run("w", id).retry({ assume: { task: "pay", value: `assumed-${id}` } });
  }
}

/** Checks that only one token of each task was ever used. `outputs` are those of all acknowledged runs. */
export function auditTokens(p, outputs: object[]) {
  const [ran, assumed] = ["ran ", "assumed "].map((kind) => p.journal(kind).map((line) => line.split(" ")));
  const madeBy = new Map([...ran, ...assumed].map(([, run, task, token]) => [token, `${run} ${task}`]));
  const used = new Map();
  for (const token of [
    ...ran.flatMap((line) => line.slice(4)),
    ...outputs.flatMap((output) => Object.values(output).flat()),
  ]) {
    expect(used.get(madeBy.get(token)) ?? token, `two results of ${madeBy.get(token)} were used`).toBe(token);
    used.set(madeBy.get(token), token);
  }
  expect([used.size, used.has(undefined)]).toEqual([7 * outputs.length, false]);
  const paid = ran.filter(([, , task]) => task === "pay").map(([, run]) => run);
  expect(paid).toHaveLength(new Set(paid).size);
  return {
    runs: outputs.length,
    executions: ran.length,
    repeated: ran.length + assumed.length - used.size,
    doubts: assumed.length,
  };
}
