import { testRun } from "flyball/testing";
import { expect, test } from "vitest";
import sync from "../../examples/sync/sync.ts";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { example, get, serve, startStallingProxy } from "./support.ts";

test("the sync polls, walks every page, and retries a 500 but not a 400, through a kill", slow, async () => {
  const p = project();
  const service = await serve("sync/service.ts", p.dir, { PAUSE_MS: "0" });
  const proxy = await startStallingProxy(service, "cursor=60");
  const [args, env] = [["run", example("sync/sync.ts"), "--id", "r"], { SERVICE_URL: proxy.url }];
  const first = p.spawn(args, { env });
  await until("the fourth page", () => proxy.hasStalled);
  await first.kill();
  expect(await p.json(args, { env })).toEqual({ saved: 98, refused: [13, 63] });

  const { saved, requests } = await get(service);
  const ids = [...Array(100).keys()].filter((id) => id !== 13 && id !== 63);
  expect(saved).toEqual(Object.fromEntries(ids.map((id) => [id, `user${id}@example.com`])));
  expect(requests).toMatchObject({ "POST /exports": 1, "PUT /contacts/13": 1, "PUT /contacts/63": 1 });
  expect(Object.fromEntries(Object.entries(requests).filter(([, count]) => count > 1))).toEqual({
    "GET /exports/0": 3,
    "GET /exports/0/rows?cursor=20": 2,
    "GET /exports/0/rows?cursor=60": 2,
    "PUT /contacts/7": 2,
    "PUT /contacts/77": 2,
  });
});

test("the sync fails if a contact keeps getting a 500", async () => {
  const job = () => ({ id: "0", isReady: true });
  const tasks = {
    export: job,
    check: job,
    fetch: () => ({ rows: [{ id: 5, email: "" }], next: null }),
    save: () => Promise.reject(Object.assign(new Error("down"), { status: 500 })),
  };
  await expect(testRun(sync, undefined, { tasks })).rejects.toThrow(/"pages\[0\]\/rows\[0:5\]\/save" failed.*down/);
});

test("the sync gives up on an export that is never ready", slow, async () => {
  const job = () => ({ id: "0", isReady: false });
  await expect(testRun(sync, undefined, { tasks: { export: job, check: job } })).rejects.toThrow("within an hour");
});
