// Compares `each` with three maps: on elements that straggle, and on a long list. main.ts runs these sections.
import assert from "node:assert/strict";
import { connect } from "flyball";
import { median } from "../median.ts";
import { formatNumber, onBothStores, report } from "../race/harness.ts";
import { residentBytes, withNodes } from "../race/nodes.ts";
import { flows } from "./loops.ts";

interface Measurement {
  seconds: number;
  peakBytes: number;
}

/** Runs the workflow once on a new node. Each element's result must be its index plus `added`. */
async function measure(store: string, workflow: string, length: number, added: number): Promise<Measurement> {
  let result = { seconds: 0, peakBytes: 0 };
  await withNodes(async (start) => {
    const node = await start(store, flows);
    const engine = await connect({ store });
    const began = performance.now();
    const output = await (await engine.start(workflow, length)).result();
    result = { seconds: (performance.now() - began) / 1000, peakBytes: residentBytes(node, true) };
    await engine.close();
    assert.deepEqual(
      output,
      Array.from({ length }, (_, n) => n + added),
    );
  });
  return result;
}

export function stragglers(): Promise<void> {
  return onBothStores(async (name, newStore) => {
    const each = await measure(newStore(), "slow-each", 12, 0);
    const maps = await measure(newStore(), "slow-maps", 12, 0);
    const finding = `each ${formatNumber(each.seconds)} s, maps ${formatNumber(maps.seconds)} s`;
    report(`${name}: 12 elements, a 2 s straggler in each of 3 stages`, finding);
  });
}

export function long(): Promise<void> {
  return onBothStores(async (name, newStore) => {
    const length = 100_000;
    const pairs: [each: Measurement, maps: Measurement][] = [];
    while (pairs.length < 3)
      pairs.push([await measure(newStore(), "each", length, 3), await measure(newStore(), "maps", length, 3)]);
    const [each, maps] = [0, 1].map((side) => {
      const rate = median(pairs.map((pair) => (3 * length) / pair[side]!.seconds));
      const peakBytes = median(pairs.map((pair) => pair[side]!.peakBytes));
      return `${formatNumber(rate)} tasks/s in ${formatNumber(peakBytes / 1e6)} MB`;
    });
    const ratio = formatNumber(median(pairs.map(([each, maps]) => maps.seconds / each.seconds)));
    report(`${name}: 100,000 elements of 3 tasks`, `each ${each}, maps ${maps}: ${ratio} times as fast`);
  });
}
