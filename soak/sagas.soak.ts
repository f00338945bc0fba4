import { afterAll, expect, test } from "vitest";
import { describeStores } from "../test/support/needs.ts";
import { runSagaScenario } from "../test/support/sagas.ts";

const seeds = Array.from({ length: Number(process.env.SOAK_SAGAS ?? 30) }, (_, index) => 1000 + index);

describeStores("each effect is undone or shown as owed, through kills, timeouts, cancels and prunes", (store) => {
  const total = { undone: 0, settled: 0 };
  test.each(seeds)("seed %i, with blocks if it is odd", async (seed) => {
    const { undone, settled } = await runSagaScenario(seed + (store() ? 1000 : 0), store(), 5, seed % 2 === 1);
    total.undone += undone;
    total.settled += settled;
  });
  afterAll(() => {
    console.log(total);
    expect(Math.min(total.undone, total.settled)).toBeGreaterThan(0);
  });
});
