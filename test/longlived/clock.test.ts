import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { isServed, liveMembers } from "../../dist/client/members.js";
import { whyWaiting } from "../../dist/client/why.js";
import { describeStores, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";

const minuteMs = 60_000;

/** Returns a function that sets the store's clock some minutes ahead. Call this before the store is opened. */
function settableClock(location) {
  if (!location) {
    let aheadMs = 0;
    const realNow = Date.now;
    Date.now = () => realNow() + aheadMs;
    onTestFinished(() => void (Date.now = realNow));
    return async (minutes) => void (aheadMs = minutes * minuteMs);
  }
  return async (minutes) => {
    const client = new pg.Client(location);
    await client.connect();
    const { rows } = await client.query(
      "SELECT oid::regproc AS name FROM pg_proc WHERE pronamespace = $1::regnamespace AND proname LIKE 'v%now_ms'",
      [new URL(location).searchParams.get("schema")],
    );
    await client.query(`CREATE OR REPLACE FUNCTION ${rows[0].name}() RETURNS bigint LANGUAGE sql
      RETURN CAST(floor(date_part('epoch', clock_timestamp()) * 1000) AS bigint) + ${minutes * minuteMs}`);
    await client.end();
  };
}

const source = `
  export const nap = workflow("nap", (flow, until) => flow.sleep("nap", until));
  export const again = workflow("again", (flow) => flow.task("t", {}, (_, ctx) => {
    if (ctx.attempt === 1) throw new Error("not yet");
  }, { retries: { count: 1, delay: "20m", maxDelay: "20m" } }));
  export const paced = workflow("paced", (flow) => flow.task("t", {}, () => 1, { limit: { name: "l", rate: "1/20m" } }));
  export const asked = workflow("asked", (flow) => flow.signal("go"));`;

describeStores("when the clock is set back", (newStore) => {
  test("waits keep their length, whether or not a node is up, and a date stays where it is", slow, async () => {
    const location = newStore();
    const setClock = settableClock(location);
    const p = project(source, { store: location });
    const engine = await p.open({ slots: 1 });
    const client = await p.connect();
    const { store } = client;
    const recordOf = async ({ id }) => (await store.runs.get([id]))[0];
    /** The minutes until the run's timer or retry is due, rounded up to a multiple of ten. */
    const minutesLeft = async (run) => {
      const event = (await store.history.events((await recordOf(run)).key)).find(({ type }) =>
        /timer|requeue/.test(type),
      );
      return event && 10 * Math.ceil((event.due - (await store.clock.now()) - 5000) / (10 * minuteMs));
    };
    const begin = async (name, input) => {
      const run = await client.start(name, input);
      await until("its wait", () => minutesLeft(run));
      return run;
    };

    const early = await begin("nap", "200m");
    await setClock(60);
    const [nap, again] = [await begin("nap", "20m"), await begin("again")];
    const date = await begin("nap", new Date((await store.clock.now()) + 20 * minuteMs));
    await (await client.start("paced")).result();
    const paced = await client.start("paced");
    await until("the limit", async () => (await store.history.poolCounts()).limited);

    await setClock(0);
    const late = await begin("nap", "100m");
    await until("the repair", async () => (await minutesLeft(nap)) === 20);
    expect(await Promise.all([early, again, date, late].map(minutesLeft))).toEqual([200, 20, 80, 100]);
    // Until its next heartbeat, the node was last seen in the future and does not count as alive.
    await until("a heartbeat", () => isServed(store, 0));
    expect((await whyWaiting(store, await recordOf(nap)))[0].text).toMatch(/\(in (19|20)[.\d]* min\)/);
    expect((await paced.status()).state).toBe("running");
    await setClock(21);
    await Promise.all([nap, again, paced].map((run) => run.result()));

    const [second, asked] = [await begin("nap", "20m"), await client.start("asked")];
    await engine.close();
    await asked.signal("go", 7);
    await setClock(-120);
    await p.open({ slots: 1 });
    expect([await asked.result(), await minutesLeft(second)]).toEqual([7, 20]);
  });
});

test("a node whose last heartbeat lies in the future does not count as alive", () => {
  const members = [0, 60 * minuteMs].map((seenAt) => ({ pool: 0, seenAt, info: { machine: "another", slots: 1 } }));
  expect(liveMembers({ members, now: 100 }, 0)).toEqual([members[0]]);
});
