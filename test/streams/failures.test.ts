// Failures around a stream that are not its tasks' fault. Each is injected into a real engine.
import { expect, onTestFinished, test, vi } from "vitest";
import { readStreamLog } from "../../dist/client/stored-streams.js";
import { KeyValueStore } from "../../dist/store/key-value.js";
import { PendingLog } from "../../dist/streams/pending-log.js";
import { WorkerProcess } from "../../dist/worker/parent/worker-process.js";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { collect, outcomes } from "./support.ts";

test("a worker that dies while its pipe is measured is replaced only after a pause", slow, async () => {
  const user = project(
    `export default workflow("same", (flow, input) => flow.task("same", { input }, ({ input }) => input));`,
  );
  const engine = await user.open({ slots: 1 });
  const { send } = WorkerProcess.prototype;
  let killedAt, replacedAt;
  const spy = vi.spyOn(WorkerProcess.prototype, "send").mockImplementation(function (message, blobs) {
    if (message.type === "setup" && killedAt) replacedAt ??= performance.now();
    if (message.type !== "plugin" || killedAt) return send.call(this, message, blobs);
    killedAt = performance.now();
    this.kill();
  });
  onTestFinished(() => spy.mockRestore());
  const stream = engine.stream("same", [1, 2]);
  const results = outcomes(stream);
  await until("the stream to say why it waits", () => /could not start.*SIGKILL/.test(stream.status()?.waiting));
  expect(await results).toEqual([1, 2]);
  expect(replacedAt - killedAt).toBeGreaterThan(990);
});

test("the last log lines are stored even if the stream's costs cannot be", async () => {
  const user =
    project(`export default workflow("logs", (flow, input) => flow.task("say", { input }, async ({ input }, ctx) => {
    if (input === "quick") return;
    await gate("speak");
    ctx.log("the last words");
    await gate("never");
  }, { effect: "none" }));`);
  const engine = await user.open({ slots: 1 });
  const stream = engine.stream("logs", ["quick", "slow"], { id: "s" });
  await stream.next();
  await until("measured costs", () => stream.status().planned);
  const { put } = KeyValueStore.prototype;
  const refused = vi.spyOn(KeyValueStore.prototype, "put").mockImplementation(function (entries) {
    return entries[0]?.[1].steps ? Promise.reject(new Error("no room for costs")) : put.call(this, entries);
  });
  // No item ends after the line has come, so only the last commit can take it.
  const added = vi.spyOn(PendingLog.prototype, "add");
  onTestFinished(() => [refused, added].forEach((spy) => spy.mockRestore()));
  user.release("speak");
  await until("the line", () => added.mock.calls.length > 0);
  await stream.return();
  expect(refused.mock.settledResults).toContainEqual({ type: "rejected", value: new Error("no room for costs") });
  const log = (await collect(readStreamLog(engine.store, "s", true))).flat();
  expect(log.map(({ text }) => text)).toEqual(["the last words"]);
});
