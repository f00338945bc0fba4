// Measures keyed scans: their speed-up on several processors, and the cost of many keys.
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Engine, Source } from "flyball";
import { Random } from "../../src/planner/random.ts";
import { printRow, withEngine } from "./harness.ts";
import type { KeyedInput } from "./key-work.ts";

const workflows = [fileURLToPath(new URL("key-work.ts", import.meta.url))];
const scanMs = 5;
/** The results of the first span are left out, since workers start in it. */
const spanMs = { warmUp: 1000, measured: 2000 };

/** The rate of an endless stream whose keys come in a random order. */
async function rateOf(engine: Engine, name: string, keys: number, blocks: boolean): Promise<number> {
  const random = new Random(keys);
  function* inputs(): Generator<KeyedInput> {
    for (;;) yield { key: `key-${random.below(keys)}`, ms: scanMs, blocks };
  }
  // Results come in groups, one for each commit, so the span runs from the start of one group to that of another.
  let [firstAt, lastAt] = [Infinity, 0];
  let start: { at: number; item: number } | undefined;
  for await (const { item, error } of engine.stream(name, inputs())) {
    if (error) throw error;
    const now = performance.now();
    const isNewGroup = now - lastAt > 2;
    [firstAt, lastAt] = [Math.min(firstAt, now), now];
    if (isNewGroup && now - firstAt > spanMs.warmUp) start ??= { at: now, item };
    if (isNewGroup && start && now - start.at > spanMs.measured) return (1000 * (item - start.item)) / (now - start.at);
  }
  throw new Error("the endless stream has ended");
}

/** The ideal speed-up is the number of slots, or of keys if that is less. */
export async function keyedSpeedUp(): Promise<void> {
  printRow("scan", "slots", "keys", "key from", "items/s", "of ideal");
  const cases = [
    { blocks: false, slots: 2, keyCounts: [2, 4, 100] },
    { blocks: true, slots: 4, keyCounts: [2, 4, 100] },
  ];
  for (const { blocks, slots, keyCounts } of cases) {
    const single = await withEngine({ workflows, slots: 1 }, (engine) => rateOf(engine, "key-in-input", 1, blocks));
    printRow(blocks ? "blocks" : "computes", 1, 1, "input", single);
    await withEngine({ workflows, slots }, async (engine) => {
      for (const keys of keyCounts)
        for (const name of ["key-in-input", "key-from-task"]) {
          const rate = await rateOf(engine, name, keys, blocks);
          const share = `${Math.round((100 * rate) / single / Math.min(slots, keys))}%`;
          printRow(blocks ? "blocks" : "computes", slots, keys, name.split("-").at(-1)!, rate, share);
        }
    });
  }
}

/**
 * Counts items by key. With as many keys as items, every item reads the store and adds a row to it. `from` and `to`
 * choose among the three kinds of step.
 */
export async function manyKeys(items = 1_000_000, from = 0, to = 2): Promise<void> {
  printRow("step", "keys", "order", "items/s", "of 100", "owner MiB", "restart ms");
  for (const name of ["scan", "expiring-scan", "window"].slice(from, to + 1)) {
    // Multiplying by a prime visits every key once, in an order that is far from that of the store's index.
    const cases: [keys: number, order: string, factor: number][] = [
      [100, "in turn", 1],
      [items, "scattered", 611_953],
    ];
    let fewKeysRate: number | undefined;
    for (const [keys, order, factor] of cases) {
      const { rate, mebibytes, restartMs } = await countByKey(name, items, keys, factor);
      fewKeysRate ??= rate;
      printRow(name, String(keys), order, rate, `${Math.round((100 * rate) / fewKeysRate)}%`, mebibytes, restartMs);
    }
  }
}

/** The source never ends, since its end would add a closing item for each window. */
function countByKey(
  name: string,
  items: number,
  keys: number,
  factor: number,
): Promise<{ rate: number; mebibytes: number; restartMs: number }> {
  const sourceUpTo = (end: number): Source<{ key: string; at: number }, number> =>
    async function* (after = -1, { signal }) {
      // The item after the restart is an hour later, so it closes its key's window.
      for (let item = after + 1; item < end; item++)
        yield { value: { key: `key-${(item * factor) % keys}`, at: item < items ? 0 : 3_600_000 }, position: item };
      if (!signal.aborted) await once(signal, "abort");
    };
  return withEngine({ workflows, slots: 2 }, async (engine) => {
    const runUpTo = async (end: number): Promise<{ output: unknown; ms: number }> => {
      const startedAt = performance.now();
      for await (const { item, output, error } of engine.stream(name, sourceUpTo(end), { id: "s" })) {
        if (error) throw error;
        if (item === end - 1) return { output, ms: performance.now() - startedAt };
      }
      throw new Error("the endless stream has ended");
    };
    const rate = (1000 * items) / (await runUpTo(items)).ms;
    const mebibytes = process.memoryUsage.rss() / 2 ** 20;
    const { output, ms } = await runUpTo(items + 1);
    const count = name === "window" ? (output as { value: number }[])[0]!.value + 1 : output;
    if (count !== items / keys + 1) throw new Error("the restart has lost a key's state");
    return { rate, mebibytes, restartMs: ms };
  });
}
