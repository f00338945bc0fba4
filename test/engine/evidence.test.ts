import { expect, onTestFinished, test, vi } from "vitest";
import { findRun } from "../../dist/client/find-runs.js";
import { readStreamLog } from "../../dist/client/stored-streams.js";
import { openStore } from "../../dist/store/store.js";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";

const flows = `import { execSync } from "node:child_process";
const url = "https://chat.invalid/hooks/aB3dE5fG7hI9jK1l";
const chatter = (ending, ctx) => {
  if (ctx.attempt > 1) return;
  console.log(Array.from({ length: 200 }, (_, n) => "line " + n + " " + "x".repeat(8000)).join("\\n"));
  ctx.log("last words", url);
  if (ending === "crashes") process.exit(1);
  if (ending === "blocks") spin(600_000);
};
export const long = workflow("long", (flow, ending) => flow.task("t", { ending }, ({ ending }, ctx) => chatter(ending, ctx)));
export const blocks = workflow("blocks", (flow) => flow.task("t", {}, (_, ctx) => chatter("blocks", ctx), { timeout: "3s" }));
const thrower = () => { throw new Error("outer", { cause: new AggregateError([new Error("first " + url), "second"]) }); };
export const causes = workflow("causes", (flow) => {
  const seen = flow.task("caught", {}, thrower, { fallback: (error) => error.message + ": " + error.cause.errors[1].message });
  return flow.task("t", { seen }, ({ seen }) => { console.log(seen); thrower(); });
});
export const env = workflow("env", (flow) => ({
  byName: flow.task("name", {}, () => [process.env.FLYBALL_STORE, process.env.FLYBALL_TOKEN]),
  spawned: flow.task("spawned", {}, () => {
    // dotenv does this for each variable that is not an own property.
    Object.assign(process.env, { FLYBALL_STORE: "postgres://bob:other@db.invalid/dev", FLYBALL_TOKEN: "t" });
    return String(execSync("env | grep -E '^FLYBALL_.*(STORE|TOKEN)'"));
  }),
  command: flow.task("command", {}, command(() => ({ argv: [["env"], ["grep", "-E", "^FLYBALL_(STORE|TOKEN)"]] }))),
}));`;

function silenced() {
  const echo = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => echo.mockRestore());
}

/** The texts of the stored log of a run or a stream. */
async function logOf(p, id) {
  const store = await openStore(p.store);
  try {
    const lines = [];
    if (id.startsWith("stream")) for await (const some of readStreamLog(store, id, false)) lines.push(...some);
    else lines.push(...(await store.history.logs((await findRun(store, id)).key, 0, 1000)));
    return lines.map(({ text }) => text.replace(/ x+$/, ""));
  } finally {
    await store.close();
  }
}

async function finish(engine, kind, workflow, input) {
  const id = `${kind}-${workflow}-${input}`;
  if (kind === "run")
    return { id, error: await (await engine.start(workflow, input, { id })).result().catch((e) => e) };
  const results = [];
  for await (const result of engine.stream(workflow, [input], { id })) results.push(result);
  return { id, error: results[0].error };
}

test("a long log keeps its start and its end, however its attempt ends", slow, async () => {
  silenced();
  const p = project(flows);
  const engine = await p.open();
  const numbered = (from, to) => Array.from({ length: to - from }, (_, n) => `line ${from + n}`);
  const expected = [
    ...numbered(0, 98),
    "[70 lines not stored]",
    ...numbered(168, 200),
    "last words https://chat.invalid/hooks/…",
  ];
  for (const kind of ["run", "stream"]) {
    for (const [workflow, ending] of [
      ["long", "returns"],
      ["long", "crashes"],
      ["blocks", "blocks"],
    ]) {
      const { id } = await finish(engine, kind, workflow, ending);
      expect((await logOf(p, id)).slice(0, expected.length), id).toEqual(expected);
    }
  }
});

describeStores("an error's causes", (store) => {
  test("reach a fallback, the log and the caller of a run or a stream", async () => {
    silenced();
    const p = project(flows, { store: store() });
    const engine = await p.open();
    const line = "outer; caused by: AggregateError: 2 errors: first https://chat.invalid/hooks/…; second";
    for (const kind of ["run", "stream"]) {
      const { id, error } = await finish(engine, kind, "causes", 0);
      expect(error.message).toBe(`task "t" failed on attempt 1: ${line}`);
      expect(error.cause.cause.errors[1].message).toBe("second");
      expect(await logOf(p, id)).toEqual([`failed: Error: ${line}`, "outer: second", `failed: Error: ${line}`]);
    }
  });
});

test("a task can read Flyball's secrets by name, and no process that it starts inherits them", async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("FLYBALL_STORE", "postgres://ann:pw@db.invalid/app").stubEnv("FLYBALL_TOKEN", "t");
  const engine = await project(flows).open();
  expect(await (await engine.start("env")).result()).toEqual({
    byName: ["postgres://ann:pw@db.invalid/app", "t"],
    spawned: "FLYBALL_PARENT_STORE=postgres://ann@db.invalid/app\n",
    command: "FLYBALL_STORE=postgres://ann@db.invalid/app\n",
  });
});
