import { expect, test } from "vitest";
import { connect, FlyballError } from "../../dist/index.js";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { startUi } from "../ui/support.ts";

const flows = `export const waits = workflow("waits", (flow) => [flow.signal("go"), flow.receive("m")]);
export const fails = workflow("fails", (flow) => flow.task("t", {}, () => { throw new Error("no"); }));`;

const codeOf = (call: Promise<unknown>) =>
  call.then(
    () => "no error",
    (error) => (error instanceof FlyballError ? error.code : error),
  );

describeStores("error codes", (store) => {
  test("say what kind of error it is, in the library and in the API", async () => {
    const p = project(flows, { store: store() });
    const engine = await p.open({ slots: 1 });
    const run = await engine.start("waits", 1, { id: "r" });
    const expected: [string, () => Promise<unknown>][] = [
      ["INVALID_INPUT", () => engine.start("waits", 1, { priority: 0.5 })],
      ["INVALID_INPUT", () => engine.start("waits", () => {})],
      ["NOT_FOUND", () => engine.start("other")],
      ["NOT_FOUND", () => engine.run("waits", "other").result()],
      ["NOT_FOUND", () => run.signal("other")],
      ["NOT_FOUND", () => run.send("other")],
      ["CONFLICT", () => engine.start("waits", 2, { id: "r" })],
      ["CONFLICT", () => run.retry()],
      ["RUN_CANCELLED", () => run.cancel().then(run.result)],
      ["CONFLICT", () => run.send("m")],
      ["RUN_FAILED", async () => (await engine.start("fails")).result()],
      ["STORE_UNUSABLE", () => connect({ store: p.path("flow.ts") })],
      ["CLOSED", () => engine.close().then(() => engine.start("waits"))],
      ["CLOSED", () => run.status()],
    ];
    for (const [code, call] of expected) expect([String(call), await codeOf(call())]).toEqual([String(call), code]);

    const ui = await startUi(p);
    const answers = await Promise.all([
      ui.get("/runs/other"),
      ui.post("/runs", { workflow: "waits", id: "r", input: 2 }),
      ui.post("/runs", {}),
    ]);
    expect(answers.map(({ body }) => body.error.code)).toEqual(["NOT_FOUND", "CONFLICT", "INVALID_INPUT"]);
  });
});
