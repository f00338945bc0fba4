// The streams' side of limits, against a real store and with no processes.
import { expect, onTestFinished, test } from "vitest";
import { emptyChanges, hasWrites } from "../../src/store/batch.ts";
import { Database } from "../../src/store/sqlite/database.ts";
import { SqliteDriver } from "../../src/store/sqlite/driver.ts";
import { Store } from "../../src/store/store.ts";
import { PermitClient } from "../../src/streams/permits.ts";

const limit = { id: 1, weight: 1, capacity: 1, gapMs: 0 };

async function setUp() {
  const db = new Database(":memory:", Date.now);
  db.setUp();
  const store = new Store(new SqliteDriver(db, ":memory:", () => {}));
  onTestFinished(() => store.close());
  const client = new PermitClient(store.permits, () => {});
  const queue = { queueId: 9, capacity: () => 5, endClaim() {} };
  const granted = [];
  const request = (rank) => {
    const permit = { queue, limit, rank, onGrant: () => granted.push(rank) };
    client.request(permit);
    return permit;
  };
  /** Returns a function that sends one batch of the lease. `onSent` runs before the reply is handled. */
  const join = async (lease) => {
    await store.cluster.join(lease, 0, {});
    let seq = 0;
    return async (more = {}, onSent = () => {}) => {
      const batch = {
        ...emptyChanges(),
        pool: 0,
        lease,
        seq: seq + 1,
        consumed: [],
        finished: [],
        claims: [],
        ...more,
      };
      await client.addToBatch(batch, [{ queueId: 9 }]);
      if (hasWrites(batch)) seq++;
      const reply = await store.commit(batch);
      onSent();
      client.acceptGrants(reply.grantedSerials);
      return reply;
    };
  };
  return { store, client, granted, request, join, send: await join(1) };
}

test("a request that is released before, during or after its batch leaves no permit behind", async () => {
  const { store, client, granted, request, send } = await setUp();
  const [unsent, onItsWay, waiting, held] = [0, 1, 2, 3].map(request);
  client.release(unsent);
  await send({}, () => client.release(onItsWay));
  client.release(waiting);
  await send();
  expect(granted).toEqual([3]);
  client.release(held);
  await send();
  expect(await store.history.poolCounts(0)).toMatchObject({ limited: 0, running: 0 });
});

test("after a lost lease, the waiting requests ask again", async () => {
  const { store, client, granted, request, join, send } = await setUp();
  const [held] = [0, 1].map(request);
  await send();
  await store.cluster.revokeLease({ id: 1, pool: 0 }, null);
  const sendAgain = await join(2);
  await sendAgain();
  client.release(held);
  await sendAgain();
  expect(granted).toEqual([0, 1]);
  expect(await store.history.poolCounts(0)).toMatchObject({ limited: 0, running: 1 });
});

test("a stream that has just had the permit lets a run of its node go first", async () => {
  const { client, granted, request, send } = await setUp();
  const [first] = [0, 1].map(request);
  const job = { run: 1, step: 1, part: 0, shard: 0, queueId: 7, rank: 9, limit, body: Buffer.alloc(1) };
  const claims = [{ queueId: 7, isLimited: true, count: 1 }];
  expect((await send({ jobs: [job], claims })).claimed).toEqual([]);
  client.release(first);
  expect((await send({ claims })).claimed).toMatchObject([{ run: 1 }]);
  expect(granted).toEqual([0]);
});
