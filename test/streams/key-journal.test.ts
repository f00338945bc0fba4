import { expect, onTestFinished, test } from "vitest";
import { Random } from "../../src/planner/random.ts";
import { openStore } from "../../src/store/store.ts";
import { KeyJournal } from "../../src/streams/key-journal.ts";
import { Ownership } from "../../src/streams/ownership.ts";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { range } from "./support.ts";

const graph = { name: "w", steps: [{ name: "s", verb: "scan", keyed: {} }] };
const counts = { stored: 0, committed: 0, failed: 0, dropped: 0, chunks: [], states: [] };
const limits = { entries: 40, bytes: 1000, commitEntriesMin: 4, stateBytesMax: 8 };

describeStores("the stored states of a keyed step", (location) => {
  async function owned() {
    const store = await openStore(project(undefined, { store: location() }).store);
    onTestFinished(() => store.close());
    await store.runs.saveGraphs([{ hash: "g", graph }]);
    await store.cluster.join(1, 0, { name: "n", slots: 1, labels: [], graphs: [] });
    const node = { store, lease: () => 1, codeDigests: {}, notice() {} };
    const { signal } = new AbortController();
    const ownership = await Ownership.acquire(
      node,
      { id: "s", workflow: "w", graph: "g", live: false, objective: {} },
      graph,
      signal,
    );
    const commit = (keyed, more = {}) => ownership.commit({ ...counts, keyed, ...more }, signal);
    return { store, record: ownership.record, commit };
  }
  const changing = (values, expiredMs) => ({ changes: [{ step: "s", values, expiredMs }], closings: [], closed: [] });

  test("and its open windows are the latest ones through merges and restarts, and the journal stays small", async () => {
    const { store, record, commit } = await owned();
    const random = new Random(1);
    const keys = [...range(60).map(String), '"é \\"{,}\\\\"'];
    const latest = new Map();
    let journal = new KeyJournal(store.streamKeys, record.key, graph, limits);
    const rowCounts = [];
    for (let round = 0; round < 120; round++) {
      if (random.chance(0.1)) journal = new KeyJournal(store.streamKeys, record.key, graph, limits);
      const values = new Map();
      const seenMs = Math.floor(round / 8);
      for (let count = random.below(10); count > 0; count--) {
        const state = Buffer.alloc(random.below(12), 128 + round);
        values.set(random.pick(keys), { state, seenMs: random.chance(0.2) ? 0 : seenMs, isOpen: random.chance(0.5) });
      }
      await commit(await journal.rewrite(changing(values)));
      for (const [key, value] of values) latest.set(key, value);
      expect(await journal.load(record.key, "s", keys)).toEqual(latest);
      const [seenMsMax, count] = [seenMs - random.below(3), random.pick([2, 100])];
      const open = [...latest.values()].filter((value) => value.isOpen && value.seenMs <= seenMsMax);
      const found = await journal.findOpen(record.key, "s", seenMsMax, count);
      const times = open.map((value) => value.seenMs).sort((a, b) => a - b);
      expect(found.map((window) => window.seenMs)).toEqual(times.slice(0, count));
      for (const { key, seenMs } of found) expect(latest.get(key)).toMatchObject({ seenMs, isOpen: true });
      rowCounts.push((await store.streamKeys.journal(record.key)).length);
    }
    expect(Math.max(...rowCounts)).toBeGreaterThan(3);
    expect(Math.max(...rowCounts)).toBeLessThan(30);
  });

  test("leave the journal when they expire, and a window there gets no second closing item", async () => {
    const { store, record, commit } = await owned();
    const journal = new KeyJournal(store.streamKeys, record.key, graph, limits);
    const keys = [..."13572468"];
    const entries = keys.map((key) => [key, { state: Buffer.of(1), seenMs: 5, isOpen: key === "2" || key === "4" }]);
    // The keys of the second commit lie among those of the first, so they go to the journal.
    for (const from of [0, 4])
      await commit(await journal.rewrite(changing(new Map(entries.slice(from, from + 4)), -1)));
    expect(await store.streamKeys.journal(record.key)).toHaveLength(1);
    const closed = [{ closing: { id: 0, position: 0, step: "s", key: "4", seenMs: 5 }, hasFailed: true }];
    await commit(await journal.rewrite({ ...changing(new Map(), -1), closed }));
    expect(await journal.findOpen(record.key, "s", 5, 9)).toEqual([{ key: "2", seenMs: 5 }]);
    for (let round = 0; round < 65; round++) await commit(await journal.rewrite(changing(new Map(), 5)));
    expect(await store.streamKeys.journal(record.key)).toEqual([]);
    expect([...(await journal.load(record.key, "s", keys)).keys()]).toEqual(["2"]);
  });

  test("are deleted when they expire, unless they have an open window, and when the stream is pruned", async () => {
    const { store, record, commit } = await owned();
    const value = (seenMs, isOpen = false) => ({ state: Buffer.of(1), seenMs, isOpen });
    const stored = async () => [...(await store.streamKeys.load(record.key, "s", ["1", "2", "3"])).keys()].sort();
    await commit(changing(new Map(Object.entries({ 1: value(5), 2: value(6), 3: value(5, true) })), -1));
    await commit(changing(new Map(), 5), { releaseAs: "completed" });
    expect(await stored()).toEqual(["2", "3"]);
    expect(await store.streamKeys.findOpen(record.key, "s", 5, 9)).toEqual([{ key: "3", seenMs: 5 }]);
    await store.streams.delete([record.key]);
    while (!(await store.streams.purgeRows(record.key, 1)));
    expect(await stored()).toEqual([]);
  });
});
