// The pure scheduler, against a model of places that tasks of known lengths hold, on a virtual clock.
import { expect, test } from "vitest";
import { SeededRandom } from "../../sim/random.ts";
import { GroupShares } from "../../src/admission/group-shares.ts";
import { preemptForPriority } from "../../src/admission/priority-preemption.ts";
import { idleUsersMax, UseLedger } from "../../src/admission/use-ledger.ts";
import { shareGroupOf } from "../../src/policy/share-group.ts";

const computing = { signature: "s", slots: 1, needsSlots: true, isPrefetched: false };
const waiting = { ...computing, slots: 0.001, needsSlots: false };
const limited = { ...waiting, limit: { name: "api", concurrency: 10 } };

/** An endless backlog of tasks that take `ms`, from the time `from` on. */
const backlog = (tenant, ms, { priority = 0, key = undefined, from = 0 } = {}) => ({
  ...{ group: shareGroupOf({ tenant, priority }), limitId: key, rank: 0, count: Infinity },
  ...{ ms, from },
});

/** Returns each backlog's part of the time that tasks ran between `from` and `until`. */
function partsOf(demand, places, backlogs, { from = 0, until = 60_000, shares = new GroupShares() } = {}) {
  const used = new Map(backlogs.map((waiter) => [waiter, 0]));
  let running = [];
  for (let now = 0; now < until; now = Math.min(...running.map(({ endsAt }) => endsAt))) {
    for (const { endsAt, share, ms } of running) if (endsAt <= now) shares.end(demand, share, now, ms);
    running = running.filter(({ endsAt }) => endsAt > now);
    const turns = shares.turnsOf(
      demand,
      backlogs.filter((waiter) => waiter.from <= now),
      now,
    );
    const count = places - running.length;
    shares.recordAllocation([{ turns, count, bottleneck: "limiter" }]);
    for (const { waiter, count: tasks } of turns.first(count)) {
      for (let task = 0; task < tasks; task++) {
        running.push({ endsAt: now + waiter.ms, ms: waiter.ms, share: shares.begin(demand, waiter, now) });
        used.set(waiter, used.get(waiter) + Math.max(0, Math.min(until, now + waiter.ms) - Math.max(from, now)));
      }
    }
  }
  return [...used.values()].map((ms) => ms / places / (until - from));
}

const expectNear = (parts, expected) =>
  expect(parts.map((part, index) => Math.abs(part - expected[index]) <= 0.1 * expected[index] || part)).toEqual(
    expected.map(() => true),
  );

test.for([1, 2, 3, 4, 5, 6])("tenants get even shares, whatever the lengths of their tasks (seed %d)", (seed) => {
  const random = new SeededRandom(seed);
  const demand = [computing, waiting, limited][seed % 3];
  const backlogs = Array.from({ length: random.between(2, 10) }, (_, tenant) =>
    backlog(`t${tenant}`, random.pick([20, 50, 200, 400]), { key: demand.limit && 1 }),
  );
  expectNear(
    partsOf(demand, random.between(1, 12), backlogs),
    backlogs.map(() => 1 / backlogs.length),
  );
});

test("a higher priority takes everything, and a lower one gets nothing", () => {
  const backlogs = [
    backlog("a", 10, { priority: -1 }),
    backlog("a", 90, { priority: 2 }),
    backlog("b", 10),
    backlog("b", 30, { priority: 2 }),
  ];
  expectNear(partsOf(computing, 3, backlogs, { until: 9000 }), [0, 0.5, 0, 0.5]);
});

test("a tenant that comes late has saved up nothing, also while a very long task of another runs", () => {
  const backlogs = [backlog("a", 50), backlog("b", 50, { from: 30_000 }), backlog("long", 3_600_000)];
  // The long tasks get two places at first, when no length is known.
  expectNear(partsOf(computing, 3, backlogs, { from: 30_000, until: 35_000 }), [1 / 6, 1 / 6, 2 / 3]);
});

test("keys take turns by their use, and more keys get a tenant no more", () => {
  const keys = [1, 2, 3, 4].map((key) => backlog(undefined, 20 * key * key, { key }));
  expectNear(partsOf(limited, 4, [...keys, backlog("b", 50, { key: 9 })]), [1 / 8, 1 / 8, 1 / 8, 1 / 8, 1 / 2]);
});

test("a rate is shared by the number of starts", () => {
  const rate = { ...waiting, limit: { name: "api", perSecond: 10 } };
  expectNear(partsOf(rate, 1, [backlog("a", 100, { key: 1 }), backlog("b", 300, { key: 1 })]), [0.25, 0.75]);
});

test("tasks that wait in one queue cost a tenant nothing of its share of the cores or of another queue", () => {
  for (const demand of [computing, { ...waiting, signature: "other" }]) {
    const shares = new GroupShares();
    for (let task = 0; task < 50; task++) shares.begin(waiting, backlog("a", 0), 0);
    expectNear(partsOf(demand, 2, [backlog("a", 50), backlog("b", 50)], { shares, until: 10_000 }), [0.5, 0.5]);
  }
});

test("a ledger stays small with ever new tenants and priorities, and remembers those who are furthest ahead", () => {
  const ledger = new UseLedger();
  for (let user = 0; user < 100_000; user++)
    ledger.end(ledger.begin(user, user % 5000, user, 1), user, user === 7 ? 1000 : 1);
  expect(ledger.size).toBeLessThanOrEqual(2 * idleUsersMax);
  expect(ledger.useOf(7, 100_000).usedMs).toBe(1000);
});

test("a task is killed for a higher priority only if that saves more waiting than it loses", () => {
  const holder = (lostMs, remainingMs, more = {}) => ({
    slots: 1,
    lostMs,
    remainingMs,
    mayKill: true,
    priority: 0,
    ...more,
  });
  const killed = (holders, claim = {}) =>
    preemptForPriority(holders, { priority: 1, needs: 1, waitedMs: 500, ...claim }, { slots: 2, restartMs: 1000 }).map(
      ({ holder }) => holder.lostMs,
    );
  const long = [holder(5000, 60_000), holder(2000, 60_000)];
  expect([killed(long), killed(long, { needs: 2 }), killed(long, { priority: 0 })]).toEqual([[2000], [2000, 5000], []]);
  expect(killed([holder(50_000, 10_000), holder(10, 60_000, { mayKill: false })])).toEqual([]);
  expect(killed([holder(2000, 60_000), holder(10, 100, { mayKill: false })])).toEqual([]);
  // The other slot comes free soon, but only for the next task of a backlog that has lasted long.
  const beside = [holder(2000, 60_000), holder(10, 10, { priority: 1 })];
  expect([killed(beside), killed(beside, { waitedMs: 5000 })]).toEqual([[], [2000]]);
});
