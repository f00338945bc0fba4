// Checks that the command line and the HTTP API take every start option, and that the views show them.
import { expect, test } from "vitest";
import { project } from "../support/project.ts";
import { startUi } from "../ui/support.ts";

const source = `export default workflow("echo", (flow, input) =>
  flow.task("echo", { input }, async ({ input }) => (input?.gate && await gate(input.gate), input)));`;

test("a priority, a tenant and tags are taken and shown", async () => {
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
});
