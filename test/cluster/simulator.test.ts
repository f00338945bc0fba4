import { expect, test } from "vitest";
import { Simulator } from "../../sim/faults/simulator.ts";
import { slow } from "../support/needs.ts";

async function runSeeds(simulator, seeds, first = 0) {
  for (let seed = first; seed < first + seeds; seed++) await simulator.runSeed(seed);
}

async function holdsFrom(first) {
  const simulator = new Simulator();
  await runSeeds(simulator, 100, first);
  const faults = ["crash", "freeze", "lost reply", "lost hint", "outage", "new split", "cancel"];
  for (const kind of [...faults, "timeout", "local start", "skipped poll"]) {
    expect(simulator.counts.get(kind), kind).toBeGreaterThan(kind === "skipped poll" ? 5 : 15);
  }
  for (const kind of ["owed-undo", "assume", "repeat", "prune"])
    expect(simulator.counts.get(kind), kind).toBeGreaterThan(0);
}

const title = "the promises hold through crashes, freezes, lost replies, outages and reconfigurations, from seed %i";
test.each([0])(title, holdsFrom);
test.each([100, 200])(title, slow, holdsFrom);

test("a seed gives the same simulation each time", async () => {
  const [first, second] = [new Simulator(), new Simulator()];
  await runSeeds(first, 5);
  await runSeeds(second, 5);
  expect([second.steps, second.counts]).toEqual([first.steps, first.counts]);
});

test.each([
  [
    "the check of the lease",
    "SELECT seq FROM batches WHERE lease = ?",
    "SELECT coalesce(max(seq), 0) FROM batches WHERE lease = ?",
  ],
  [
    "the count of batches",
    "UPDATE batches SET seq = ? WHERE lease = ?",
    "UPDATE batches SET seq = 0 * ? WHERE lease = ?",
  ],
  [
    "one holder for a shard",
    "INSERT INTO shards (pool, shard, holder) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
    "REPLACE INTO shards (pool, shard, holder) VALUES (?, ?, ?)",
  ],
])("the simulator fails without %s", async (_, check, without) => {
  let tampered = false;
  const simulator = new Simulator((sql) => (sql === check ? ((tampered = true), without) : sql));
  await expect(runSeeds(simulator, 300)).rejects.toThrow(/^seed \d+: /);
  expect(tampered).toBe(true);
});

test("an owed undo that is not shown is found through the tasks' effect log", async () => {
  const simulator = new Simulator((sql) => sql.replace("t.state IN ('doubt', 'owed')", "t.state IN ('doubt')"));
  await expect(runSeeds(simulator, 300)).rejects.toThrow("is neither undone nor shown as owed");
});
