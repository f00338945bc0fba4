import fc from "fast-check";
import { expect, test } from "vitest";
import { checkLiveness, initialLiveness, msUntilNextExpiry } from "../../src/controller/liveness.ts";
import { assignShards } from "../../src/controller/routing.ts";

/** The times at which a member with these heartbeats is found silent. */
function silentAt(checks) {
  let state = initialLiveness;
  return checks.flatMap(([now, heartbeats]) => {
    const result = checkLiveness(state, [{ id: 1, heartbeats }], now);
    state = result.state;
    return result.silent.map(() => now);
  });
}

const everySecond = (from, to, heartbeats) =>
  Array.from({ length: to - from + 1 }, (_, second) => [(from + second) * 1000, heartbeats]);

test("a member is silent once it was watched for a whole period without a heartbeat", () => {
  expect(silentAt([...everySecond(0, 4, 1), ...everySecond(5, 11, 2)])).toEqual([10_000, 11_000]);
});

test("a pause between two checks restarts the period", () => {
  expect(silentAt([...everySecond(0, 4, 1), ...everySecond(60, 65, 1)])).toEqual([65_000]);
});

test("the next check is due just after the first lease that has not ended yet would end", () => {
  const seen = new Map([0, 1200, 3000].map((since, id) => [id, { heartbeats: 1, since }]));
  expect(msUntilNextExpiry({ seen }, 6000)).toBe(201);
  expect(msUntilNextExpiry(initialLiveness, 0)).toBe(Infinity);
});

test("shards are shared out evenly, and none moves between two navigators that could both have kept theirs", () => {
  const navigators = fc.uniqueArray(fc.nat(12), { minLength: 1 });
  const property = fc.property(navigators, navigators, (earlier, later) => {
    const before = assignShards(64, earlier, () => []);
    const after = assignShards(64, later, (id) => before.get(id) ?? []);
    const sizes = [...after.values()].map(({ length }) => length);
    expect([...after.values()].flat().sort((a, b) => a - b)).toEqual([...Array(64).keys()]);
    expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
    for (const [id, shards] of after) {
      const had = before.get(id) ?? [];
      expect(shards.filter((shard) => had.includes(shard))).toHaveLength(Math.min(had.length, shards.length));
    }
  });
  fc.assert(property, { seed: 1 });
});
