// Races between callers on `unique`, `serial` and `debounce`, in the fault simulator.
import { expect, test } from "vitest";
import { Simulator } from "../../sim/faults/simulator.ts";
import { slow } from "../support/needs.ts";

async function runSeeds(simulator: Simulator, first: number, count: number): Promise<void> {
  for (let seed = first; seed < first + count; seed++) await simulator.runSeedWithKeys(seed);
}

async function checkSeeds(first: number, count: number): Promise<void> {
  const simulator = new Simulator();
  await runSeeds(simulator, first, count);
  const starts = ["duplicate start", "debounced start", "repeated start"];
  for (const kind of [...starts, "crash", "lost reply", "failure", "cancel before the run began", "retry"])
    expect(simulator.counts.get(kind), kind).toBeGreaterThan(0);
}

test("the start options hold through races and faults", () => checkSeeds(0, 8));
test("the start options hold through races and faults, on more seeds", slow, () => checkSeeds(100, 80));

test.each([
  ["one turn at a time", /ORDER BY is_waiting, /, "ORDER BY is_waiting DESC, ", "work at once|has overtaken"],
  ["the order of a serial queue", /position, run LIMIT/, "position DESC LIMIT", "has overtaken"],
  [
    "the record of a start that joined a run",
    /joined_starts WHERE/,
    "joined_starts WHERE false AND",
    "joined_starts.id|the repeat of",
  ],
  ["the extension of a debounce", /has_timer = 0 AND/, "false AND", "began early|the wrong run"],
  ["the check of a retry's unique key", /holder.ended_at IS NULL/, "false", "the retry of"],
])("the simulator fails without %s", slow, async (_, rule, without, message) => {
  const simulator = new Simulator((sql) => sql.replace(rule, without));
  await expect(runSeeds(simulator, 0, 300)).rejects.toThrow(new RegExp(message));
});
