// The check for handles that are used as if they were values: what it refuses, and the valid code that it accepts.
import { expect, test } from "vitest";
import { workflow } from "../../src/index.ts";
import { testRun } from "../../src/testing/index.ts";
import { findMisusedHandles } from "../../src/worker/loader/handle-check/interpreter.ts";
import { Resolver } from "../../src/worker/loader/resolver.ts";
import { readSources } from "../../src/worker/loader/sources.ts";
import { project } from "../support/project.ts";

/** Checks a project, and returns each mistake's file, line and expression. */
function mistakesIn(files: Record<string, string>) {
  const user = project();
  const [entry] = Object.entries(files).map(([name, text]) => user.write(name, text));
  const sources = readSources([entry], new Resolver(), () => false);
  expect([...sources.values()].flatMap(({ syntax }) => syntax.error ?? [])).toEqual([]);
  return findMisusedHandles([...sources.keys()], (path) => sources.get(path)).map(({ message }) =>
    message.slice(user.dir.length + 1, message.indexOf(" is a handle")),
  );
}

/** In `body`, `h` is a handle, and `step(needs)` is short for a task. */
const inBody = (body: string) =>
  mistakesIn({
    "flow.ts": `import { workflow } from "flyball"; export default workflow("w", {}, (flow, input) => {
      const h = input.get("a"), step = (needs) => flow.task("t", needs, run); ${body} });`,
  });

test.each([
  `if (input.get("refund")) step({});`,
  `if (h) step({ h });`,
  `const x = h ? 1 : 2;`,
  `while (h) step({});`,
  `do step({}); while (h);`,
  `for (; h; ) step({});`,
  `const x = !h;`,
  `h && step({});`,
  `if (flag && h) step({});`,
  `const x = h || other;`,
  `const x = h ?? "default";`,
  `switch (h) { case "a": step({}); }`,
  `if (h === "x") step({});`,
  `if (undefined !== h) step({});`,
  `if (h == null) step({});`,
  `const gold = "gold"; if (h === gold) step({});`,
  `enum Plan { Gold } if (h === Plan.Gold) step({});`,
  `if (typeof h === "string") step({});`,
  `const x = Boolean(h);`,
  `if (["a", "b"].includes(h)) step({});`,
  `const x = { ...input };`,
  `Object.keys(input);`,
  `for (const key in input) step({});`,
  `const x = input.refund;`,
  `for (let i = 0; i < h.length; i++) step({ h });`,
  `const x = h[0];`,
  `const { refund } = input;`,
  `const a = h; let b = a as any; if (b!) step({});`,
  `if (flow.task("t", {}, run)) step({});`,
  `if (step({})) step({});`,
  `const { task } = flow; if (task("t", {}, run)) step({});`,
  `const x = flag ? h : step({}); if (x) step({});`,
  `const steps = { ok: step({}) }; if (steps.ok) step({});`,
  `flow.task("t", {}, () => (h ? 1 : 2));`,
  `names.forEach((name) => { if (input.get(name)) step({}); });`,
  `flow.each("e", h, (flow, item) => { if (item) step({}); });`,
  `flow.loop("l", 0, (flow, state) => flow.each("e", h, () => { if (state.done) step({}); }));`,
  `flow.branch("b", h, { true(inner) { if (inner.receive("m")) step({}); } });`,
  `flow.race("r", { a: (inner) => !inner.signal("s") });`,
  `function f(refund) { if (refund) step({}); } f(h);`,
  `function f(refund = false) { if (refund) step({}); } f(true); f(h);`,
  `function f({ refund }) { if (refund) step({}); } f({ refund: h });`,
  `function f(order) { if (order.refund) step({ order }); } f(h);`,
  `function f(order) { if (order.get("refund")) step({ order }); } f(h);`,
  `function f(ok: Handle<boolean>) { if (ok) step({ ok }); } f(h);`,
  `function f({ ok }: { ok: Handle<boolean> }) { if (ok) step({ ok }); } f({ ok: h });`,
  `const g = (x) => x === "a", f = (x) => g(x); f(h);`,
])("refuses %s", (body) => expect(inBody(body)).toHaveLength(1));

test.each([
  `const x = flag ? step({}) : undefined; if (x) step({});`,
  `const x = flag && step({}); if (x) step({});`,
  `let previous; for (const name of names) previous = flow.task(name, {}, run, { after: previous ? [previous] : [] });`,
  `const after = h ? [h] : [];`,
  `let x = h; if (flag) x = undefined; if (x) step({});`,
  `let x = h; names.forEach(() => ([x] = [])); if (x) step({});`,
  `if (flag) { var x = h; } if (x) step({});`,
  `var x = h; var x = other; if (x) step({});`,
  `const x = options.after ?? input;`,
  `const opts = { after: h }; step({ x: opts.after ?? input });`,
  `const opts = { after: h }; if (flag) delete opts.after; if (opts.after) step({});`,
  `const opts = { after: h }; opts[name] = undefined; if (opts.after) step({});`,
  `const opts = { after: h, ...other }; if (opts.after) step({});`,
  `const opts = { after: h }; Object.assign(opts, other); if (opts.after) step({});`,
  `const opts = { after: h }; function clear(o) { o.after = undefined; } clear(opts); if (opts.after) step({});`,
  `const opts = { after: h }; opts.after = { n: 1 }; opts.after.n;`,
  `if (h === input || h !== other) step({});`,
  `const state = { last: null }; for (const name of names) { if (h !== state.last) step({}); state.last = h; }`,
  `function f(previous) { if (h !== previous) step({}); } f(undefined); f(h);`,
  `flow.find = (name) => all[name]; if (flow.find("a")) step({});`,
  `switch (h) { case input: step({}); }`,
  `const all = [h, flag && step({})].filter(Boolean); if (all.length) step({});`,
  `const steps = new Map([["a", h]]); if (steps.get("a")) step({});`,
  `flow.task("t", { h, input }, ({ h, input }) => (h && input.refund ? h.length : 0), { when: ({ h }) => !h });`,
  `flow.map("m", h, {}, (input) => input.refund ?? 0);`,
  `flow.loop("l", 0, (flow, state) => state, { until: (state) => state.done });`,
  `flow.each("e", h, (flow, item) => item, { key: (item) => item.id, fallback: (error, item) => !item });`,
  `{ const h = other; if (h) step({}); } try {} catch (h) { if (h) step({}); } for (const h of names) if (h) step({});`,
  `(function h() { return h.name; })(); const C = class h { static n = h.name; };`,
  `const Boolean = (x) => x; Boolean(h);`,
  `h.label = "x"; console.log(h.label, h.then, h.constructor.name, typeof h, h[Symbol.iterator]);`,
  `function f(opts) { return step({ x: opts.after ?? input }); } f({ after: h });`,
  `function f(after) { if (after) step({ after }); } f(h);`,
  `function f(after?: Handle<boolean>) { if (after) step({}); } f(h);`,
  `function f(opts: { after?: Handle<string> }) { if (opts.after) step({}); } f({ after: h });`,
  `function f(previous) { if (previous) step({}); } f(h); f();`,
  `function f(previous: Handle<string>) { if (previous) step({ previous }); } f(h); f(all[-1]);`,
  `function f(previous) { if (previous) step({}); } f(h); names.forEach((name) => f(all[name]));`,
  `function f(previous) { if (previous) step({}); } f(h); f(...names);`,
  `function f(wait) { if (wait !== "never") flow.sleep("s", wait); } f(h);`,
  `function f(x) { return Array.isArray(x) ? x.map(String) : [x]; } f(h);`,
  `function f(x) { return step({ x: x.handle ?? x }); } f(h);`,
  `function f(x) { if (typeof x === "string") return x.length; } f(h);`,
  `function f(x) { if (x?.get("a")) step({}); } f(h);`,
  `function need(x) { if (!x) throw new Error("missing"); } need(h);`,
  `const has = (x) => x !== undefined; function f(x) { if (has(x)) step({ x }); } f(h);`,
  `function maybe() { if (flag) return step({}); } if (maybe()) step({});`,
  `function maybe() { if (flag) return null; return step({}); } if (maybe()) step({});`,
  `function chain(n, last) { return n ? chain(n - 1, step({ last })) : last; } chain(3, h);`,
  `async function later() { return h; } later().catch(run);`,
])("accepts %s", (body) => expect(inBody(body)).toEqual([]));

test("follows imports, re-exports and wrappers, in ES modules and in CommonJS", () => {
  expect(
    mistakesIn({
      "flow.ts": `import { define, helpers } from "./lib";\ndefine((flow, input) => {\n helpers.refund(flow, input); });`,
      "lib/index.ts": `export * from "./define.js"; export * as helpers from "./helpers.cjs";`,
      "lib/define.ts": `import * as flyball from "flyball"; export const define = (body) => flyball.workflow("w", body);`,
      "lib/helpers.cjs": `const check = require("./check.cjs");\nexports.refund = (flow, order) => check(order.get("ok"));`,
      "lib/check.cjs": `\n\nmodule.exports = function (ok) { return ok ? 1 : 2; };`,
    }),
  ).toEqual(["lib/check.cjs:3: `ok`"]);
  const body = `workflow("w", (flow, { refund }) => {});`;
  expect(mistakesIn({ "a.cjs": `const { workflow } = require("flyball");\n${body}` })).toEqual([
    "a.cjs:2: `{ refund }`",
  ]);
  expect(mistakesIn({ "a.ts": `import { workflow } from "./other"; ${body}`, "other.ts": "" })).toEqual([]);
});

test("helpers that would take exponential time are followed only so far", () => {
  const helpers = Array.from({ length: 60 }, (_, i) => `function f${i}(x) { f${i + 1}(x); f${i + 1}(x); }`);
  expect(inBody(`${helpers.join("\n")} f0(h); if (h) step({});`)).toHaveLength(1);
});

test("the command line refuses the file before anything runs, and names the line", async () => {
  const user = project(`export default workflow("w", (flow, input) => {
    if (input.get("refund")) flow.task("refund", {}, () => note("refunded"));
  });`);
  const { code, stderr } = await user.cli(["run", "flow.ts", "--input", '{"refund":false}']);
  expect([code, user.journal()]).toEqual([2, []]);
  expect(stderr).toMatch(/^flyball: flow\.ts:2: `input\.get\("refund"\)` is a handle.*flow\.branch/);
});

test("testRun refuses such a workflow and its parents, but not the others in its file", async () => {
  const bad = workflow("w", (flow, input) => (input.get("refund" as never) ? flow.task("t", {}, () => 1) : input));
  const good = workflow("w", (flow) => flow.task("t", {}, () => 1));
  const parent = workflow("parent", (flow, input) => flow.call("c", bad, input));
  for (const refused of [bad, parent])
    await expect(testRun(refused)).rejects.toThrow(/handle-check\.test\.ts:\d+: .* is a handle.*flow\.branch/);
  expect(await testRun(good)).toBe(1);
});
