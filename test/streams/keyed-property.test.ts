import fc from "fast-check";
import { expect, test } from "vitest";
import { workflow } from "../../dist/index.js";
import { Random } from "../../dist/planner/random.js";
import { slow } from "../support/needs.ts";
import { streamInThread } from "./in-thread.ts";

const event = fc.record({
  key: fc.constantFrom("a", "b", 3),
  step: fc.integer({ min: -4, max: 7 }),
  trouble: fc.constantFrom("none", "none", "none", "retry", "before", "scan"),
});

function build({ isKeyLate, waits }) {
  const later = (fn) => (waits ? (...args) => new Promise(setImmediate).then(() => fn(...args)) : fn);
  const add = (state, { checked }, ctx) => {
    state.push(checked.at);
    if (checked.trouble === "scan" || (checked.trouble === "retry" && ctx.attempt === 1)) throw new Error("no");
    return { state, output: state.join() };
  };
  const check = ({ event }) => (event.trouble === "before" ? Promise.reject(new Error("no")) : event);
  return workflow("keyed", (flow, event) => {
    const checked = flow.task("before", { event }, later(check));
    const key = (isKeyLate ? checked : event).get("key");
    const seen = flow.scan("scan", { checked }, [], later(add), { key, retries: { count: 1, delay: 0 } });
    const kept = flow.filter("kept", seen, (seen) => seen.length % 3 > 0);
    const fold = later((all, { kept }) => [...all, kept]);
    return { seen, closed: flow.window("all", { kept }, [], fold, { key, time: event.get("at"), size: 10 }) };
  });
}

/** `closedKeys` are those of the closing items at the end, in their order. */
function plainLoop(events, closedKeys) {
  const [states, windows] = [new Map(), new Map()];
  const close = (key) => (windows.get(key)?.value ? [{ key, ...windows.get(key) }] : []);
  const results = events.map(({ key, at, trouble }, item) => {
    if (trouble === "before" || trouble === "scan") return { item, failed: trouble };
    states.set(key, [...(states.get(key) ?? []), at]);
    const seen = states.get(key).join();
    const start = 10 * Math.floor(at / 10);
    if (start < windows.get(key)?.start) return { item, output: { seen, closed: [] } };
    const isNew = start !== windows.get(key)?.start;
    const closed = isNew ? close(key) : [];
    if (isNew) windows.set(key, { start, end: start + 10 });
    if (seen.length % 3 > 0) (windows.get(key).value ??= []).push(seen);
    return { item, output: { seen, closed } };
  });
  const openKeys = [...windows.keys()].filter((key) => close(key).length > 0);
  expect(closedKeys.toSorted()).toEqual(openKeys.sort());
  return [...results, ...closedKeys.map((key) => ({ item: events.length - 1, output: { closed: close(key) } }))];
}

function compareWithLoop(numRuns) {
  const shape = fc.record({ isKeyLate: fc.boolean(), waits: fc.boolean() });
  const events = fc.array(event, { minLength: 5, maxLength: 30 });
  const property = fc.asyncProperty(shape, events, fc.nat(), async (shape, events, seed) => {
    const random = new Random(seed);
    let [at, losses] = [0, 3];
    const inputs = events.map(({ step, ...rest }) => ({ ...rest, at: (at += step) }));
    const plan = () => {
      const clusters = [[], [], []];
      for (const id of ["(input)", "before", "scan", "kept", "all"]) random.pick(clusters).push({ id });
      return { clusters: clusters.flatMap((tasks) => (tasks[0] ? { tasks, replicas: 1 + random.below(3) } : [])) };
    };
    const { results, heldBytes } = await streamInThread(build(shape), inputs, {
      plan,
      nextFault: () => (random.chance(0.03) && losses-- > 0 ? "lose" : random.chance(0.06) && "replan"),
      pick: (choices) => random.pick(choices),
      closesWindows: true,
    });
    const closedKeys = results.slice(inputs.length).map(({ output }) => output.closed[0].key);
    expect(results).toEqual(plainLoop(inputs, closedKeys));
    expect(heldBytes).toBe(0);
  });
  return fc.assert(property, { seed: 21, numRuns });
}

const title = "streams with keys, a filter and a window equal a plain loop, under new plans and lost processors";
test(`10 ${title}`, () => compareWithLoop(10));
test(`100 ${title}`, slow, () => compareWithLoop(100));
