import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { Store } from "../../dist/store/store.js";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

test("while the store does not answer, a node stops reading results, also from a reused worker", slow, async () => {
  const user = project(`export default workflow("large", (flow, input) => flow.task("make", { input }, () => {
    note("began");
    while (!released("all")) spin(10);
    spin(30);
    return Buffer.alloc(12 * 2 ** 20);
  }));`);
  // The node claims all 16 tasks, and its one worker takes them one at a time.
  const engine = await user.open({ slots: 1, inFlight: 16 });
  const runs = await engine.startMany("large", Array(16).fill(null));
  await user.noted("began");
  await until("all tasks to be claimed", async () =>
    (await engine.store.cluster.view(0)).members.some(({ report }) => report?.dispatcher.running === 16),
  );
  let answer;
  const answered = new Promise((resolve) => (answer = resolve));
  onTestFinished(answer);
  const { commit } = Store.prototype;
  const spy = vi.spyOn(Store.prototype, "commit").mockImplementation(function (batch) {
    return answered.then(() => commit.call(this, batch));
  });
  onTestFinished(() => spy.mockRestore());

  user.release("all");
  // Six results pass the bound of 64 MiB. One or two more may be in the unanswered batch, and one task is blocked.
  await user.noted("began", 6);
  for (let count = 0; count < (count = user.journal("began").length);) await sleep(1000);
  expect(user.journal("began").length).toBeLessThanOrEqual(9);
  answer();
  for (const run of runs) expect(await run.result()).toHaveLength(12 * 2 ** 20);
});
