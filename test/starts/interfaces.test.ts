// Checks that the command line and the HTTP API take every start option, and that the views show them.
import { expect, test } from "vitest";
import { workflow } from "../../dist/index.js";
import { testRun } from "../../dist/testing/index.js";
import { outputOf } from "../cli/in-process.ts";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { startUi } from "../ui/support.ts";

const source = `export default workflow("echo", (flow, input) =>
  flow.task("echo", { input }, async ({ input }) => (input?.gate && await gate(input.gate), input)));`;

test("a priority, a tenant and tags are taken and shown", slow, async () => {
  const app = project(source);
  const labels = { priority: -2, tenant: "acme", tags: { account: "17", note: "a,b=c" } };
  const flags = ["--priority", "-2", "--tenant", "acme", "--tag", "account=17", "--tag", "note=a,b=c"];
  await app.json(["run", "flow.ts", "--id", "run", "--input", "1", ...flags]);
  await app.open();
  await app.json(["start", "echo", "--id", "start", ...flags]);
  const ui = await startUi(app);
  for (const id of ["run", "start"]) expect(await ui.read(`/runs/${id}`)).toMatchObject(labels);
  expect((await app.cli(["show", "run"])).stdout).toContain("Tenant: acme\nPriority: -2\nTags: account=17, note=a,b=c");

  expect((await ui.post("/runs", { workflow: "echo", ...labels })).body).toMatchObject(labels);
  const query = "priority=-2&tenant=acme&tag=account=17&tag=note=a,b=c";
  expect((await ui.post(`/workflows/echo/runs?${query}`, 1)).body).toMatchObject(labels);
  for (const bad of ["priority=1.5", "priority=2000000", "tag=account", "tag==1"])
    expect((await ui.post(`/workflows/echo/runs?${bad}`, 1)).status).toBe(400);
  for (const name of ["tenant", "tag", "unique", "serial", "debounce", "at", "priority"])
    expect((await ui.post(`/workflows/echo/runs?${name}=`, 1)).status, name).toBe(400);
  for (const empty of ["tenant=", "tenant", "tenant=acme&tenant=", "tag=", "tag=account=", "error="])
    expect((await ui.get(`/runs?${empty}`)).status, empty).toBe(400);
  const resumed = await app.cli(["run", "flow.ts", "--id", "run", "--tenant", "beta"]);
  expect(resumed).toMatchObject({ stdout: "", stderr: expect.stringContaining("a run with another tenant") });
});

test("the other options are taken and shown, and a start names the run that holds its key", slow, async () => {
  const app = project(source);
  const engine = await app.open();
  const ui = await startUi(app);
  const at = "2100-01-31T11:00:00.000Z";
  const { id } = await app.json(["start", "echo", "--unique", "u", "--serial", "k", "--at", "2100-01-31T12:00+01:00"]);
  expect(await app.json(["start", "echo", "--unique", "u"])).toEqual({ id });
  const again = await ui.post("/runs", { workflow: "echo", unique: "u" });
  expect(again).toMatchObject({ status: 200, body: { id, at, unique: "u", serial: "k" } });
  expect(again.headers.get("location")).toBe(`/api/runs/${id}`);
  const { stdout } = await app.cli(["show", id]);
  expect(stdout).toContain(`Not before: ${at}\nUnique key: u\nSerial key: k`);
  expect(stdout).toContain(`it waits for its time, which is ${at}`);

  expect(await outputOf(app, ["runs"])).toContain("running (waits for its time)");
  expect(await (await engine.start("echo", 0, { at })).status()).toMatchObject({ at: new Date(at), hold: "time" });

  const first = await ui.post("/workflows/echo/runs?debounce=d&debounceWait=1h&debounceMaxWait=2h", "1");
  expect(first).toMatchObject({ status: 201, body: { debounce: { key: "d", wait: 3_600_000, maxWait: 7_200_000 } } });
  const second = await app.json(["start", "echo", "--debounce", "d", "--debounce-wait", "1h", "--input", "2"]);
  expect(await ui.read(`/runs/${second.id}`)).toMatchObject({
    id: first.body.id,
    input: 2,
    waitingFor: [{ kind: "debounce" }],
  });

  for (const bad of ["at=2100-02-30", "at=2100-01-31T12:00", "debounce=d", "unique=u&debounce=d&debounceWait=1s"])
    expect((await ui.post(`/workflows/echo/runs?${bad}`, 1)).status).toBe(400);
  expect((await ui.post("/runs", { workflow: "echo", unique: "u" }, { "idempotency-key": "k" })).status).toBe(400);
  expect(await app.cli(["start", "echo", "--debounce", "d"])).toMatchObject({ code: 2 });
});

test("a misspelt workflow or command gets a hint", async () => {
  const app = project(source);
  await app.open();
  expect((await app.cli(["retry", "--workflow", "ecko"])).stderr).toContain('did you mean "echo"?');
  expect(await app.cli(["schedules", "rm", "x"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("unknown command 'rm'; the commands are: list, set, pause, resume, delete"),
  });
});

test("`flyball run` waits for its time", slow, async () => {
  const app = project(source);
  expect(await app.json(["run", "flow.ts", "--id", "r", "--input", "1", "--at", "2s"])).toBe(1);
  const { at, endedAt } = await app.json(["show", "r"]);
  expect(endedAt >= at).toBe(true);
});

test("under testRun a run waits for its time on the virtual clock", async () => {
  const flow = workflow("now", (flow) => flow.task("now", { word: flow.receive("word") }, (_, ctx) => ctx.runId));
  const times: number[] = [];
  const start = { id: "mine", at: "2h", serial: "k", tenant: "acme" };
  const options = { start, messages: { word: [1] }, observe: ({ atMs }) => times.push(atMs) };
  expect(await testRun(flow, undefined, options)).toBe("mine");
  expect(new Set(times)).toEqual(new Set([7_200_000]));
});
