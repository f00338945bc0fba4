import { expect, test } from "vitest";
import { workflow } from "../../src/index.ts";
import { createState } from "../../src/streams/core/state.ts";
import { addAdmitted } from "../../src/streams/core/reorder-buffer.ts";
import { dropStale, onSourceEvent, skipForFairness, takeWaiting } from "../../src/streams/core/read-ahead.ts";
import { itemsIn } from "../../src/streams/core/entry.ts";
import { encode } from "../../src/values/codec.ts";
import { definitionOf } from "../../src/workflow/definition.ts";

const keyed = workflow("keyed", (flow, key) => flow.scan("s", {}, 0, (state) => ({ state, output: 0 }), { key }));
const plain = workflow("plain", (flow, key) => flow.task("t", { key }, () => 0));

/** Admits one item every `taskMs`. `keysAt` gives the items that arrive in a millisecond. Counts what each key keeps. */
function serve(flow, { ms, taskMs }, keysAt) {
  const counts = { stored: 0, committed: 0, failed: 0, dropped: 0 };
  const { graph } = definitionOf(flow);
  const owner = createState({ graph, objective: {}, isLive: true, counts, scanStates: new Map() }, 0);
  owner.source.state = "reading";
  const kept = {};
  let [freeAt, longestWaitMs] = [0, 0];
  for (; owner.now < ms || owner.source.waiting.length > 0; owner.now++) {
    for (const key of owner.now < ms ? keysAt(owner.now) : [])
      onSourceEvent(owner, { type: "input", input: encode(key) });
    dropStale(owner);
    if (owner.now < freeAt || owner.source.waiting.length === 0) continue;
    skipForFairness(owner);
    const entry = takeWaiting(owner);
    addAdmitted(owner, entry);
    const key = JSON.parse(entry.input);
    kept[key] = (kept[key] ?? 0) + 1;
    longestWaitMs = Math.max(longestWaitMs, owner.now - entry.arrivedAt);
    freeAt = owner.now + taskMs;
  }
  // Every item is admitted or dropped, once and in order.
  let next = 0;
  for (const { item, result } of owner.buffer.uncommitted)
    next = item === next ? next + (result ? itemsIn(result) : 1) : NaN;
  expect(next).toBe(owner.source.nextItem);
  return { kept, longestWaitMs };
}

const cameras = (periodMs, count = 4) => {
  const keys = Array.from({ length: count }, (_, camera) => camera);
  return (now) => (now % periodMs === 0 ? keys : []);
};
const spread = (kept) => Math.max(...Object.values(kept)) - Math.min(...Object.values(kept));

test.each([
  [40, 35, 4],
  [40, 40, 4],
  [40, 11, 4],
  [40, 300, 4],
  [500, 400, 4],
  [500, 10, 100],
])("cameras with a frame each %i ms keep equally many, with tasks of %i ms", (periodMs, taskMs, count) => {
  const { kept, longestWaitMs } = serve(keyed, { ms: 100 * periodMs, taskMs }, cameras(periodMs, count));
  expect(Object.keys(kept)).toHaveLength(count);
  expect(spread(kept)).toBeLessThanOrEqual(2);
  expect(longestWaitMs).toBeLessThanOrEqual(1000 + 2 * taskMs);
});

test.each([1, 20])("a quiet key loses nothing to one that sends %i items each millisecond", (rate) => {
  const busy = new Array(rate).fill("busy");
  const keysAt = (now) => (now % 500 === 250 ? [...busy, "quiet", "quiet", "quiet"] : busy);
  expect(serve(keyed, { ms: 3000, taskMs: 30 }, keysAt).kept.quiet).toBe(18);
});

test("items that each have a key of their own wait no longer than items with no key", () => {
  expect(serve(keyed, { ms: 3000, taskMs: 30 }, (now) => [now]).longestWaitMs).toBeLessThanOrEqual(250 + 30);
});

test.each([
  ["at once", cameras(40), 40],
  ["at once", cameras(40), 35],
  ["at once", cameras(40), 20],
  ["at once", cameras(40), 11],
  ["at once", cameras(10), 80],
  ["in turn", (now) => (now % 10 === 0 ? [(now / 10) % 4] : []), 40],
])("with no key, cameras that send %s do not resonate with the tasks", (_, keysAt, taskMs) => {
  const { kept } = serve(plain, { ms: 1000 * taskMs, taskMs }, keysAt);
  for (const camera of [0, 1, 2, 3]) expect(Math.abs(kept[camera] / 250 - 1)).toBeLessThan(0.25);
});
