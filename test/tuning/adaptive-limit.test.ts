import { describe, expect, test } from "vitest";
import { logNormal, simulateService } from "../../sim/tuning/service.ts";

const about =
  (ms, sigma = 0.05) =>
  (_, random) =>
    logNormal(ms, sigma, random);
const refusedShare = ({ refused, done }) => refused / (refused + done);
const between = ({ samples }, from, to) => samples.filter(({ at }) => at > from && at <= to);
const most = (samples, key = "inFlight") => Math.max(...samples.map((sample) => sample[key]));

describe.each([1, 5])("from %i nodes", (nodes) => {
  const service = { nodes, via: "http", workMs: about(50) };

  test.each([
    [30, 0],
    [30, 30],
    [150, 20],
  ])("a service for %i with a queue of %i is kept busy and seldom refuses", (capacity, queueMax) => {
    const result = simulateService({ ...service, durationMs: 6000, capacity: () => capacity, queueMax });
    expect(result.utilization).toBeGreaterThan(0.9);
    expect(refusedShare(result)).toBeLessThan(0.05);
  });

  test("the load follows a capacity that falls to a quarter and comes back", () => {
    const capacity = (now) => (now > 4000 && now < 8000 ? 12 : 48);
    const result = simulateService({ ...service, durationMs: 12_000, capacity, queueMax: 24 });
    expect(result.utilization).toBeGreaterThan(0.9);
    expect(refusedShare(result)).toBeLessThan(0.05);
  });

  test("latency alone holds the load on a service that never refuses, and it does not creep up", () => {
    const result = simulateService({ ...service, durationMs: 120_000, capacity: () => 40, workMs: about(100, 0.2) });
    expect(result.utilization).toBeGreaterThan(0.95);
    expect(most(between(result, 10_000, Infinity))).toBeLessThan(3.5 * 40);
  });

  test("a service that becomes ten times slower at any load is not taken for an overloaded one", () => {
    const workMs = (now, random) => logNormal(now < 2000 ? 20 : 200, 0.05, random);
    expect(simulateService({ nodes, durationMs: 40_000, capacity: () => 100, workMs }).utilization).toBeGreaterThan(
      0.9,
    );
  });
});

test("tasks of very different lengths are not taken for a queue", () => {
  for (const seed of [1, 2, 3]) {
    const result = simulateService({ seed, durationMs: 10_000, capacity: () => 300, workMs: about(100, 1.2) });
    expect(result.utilization).toBeGreaterThan(0.9);
  }
});

test("tasks that take minutes start gently and reach their highest limit before the first has ended", () => {
  const result = simulateService({ durationMs: 100_000, capacity: () => 1e6, workMs: about(300_000) });
  expect(result.done).toBe(0);
  expect(most(between(result, 0, 200))).toBe(16);
  expect(result.samples.at(-1).inFlight).toBe(1024);
});

describe.each([
  [1, 1],
  [5, 1],
  [1, 4],
])("from %i nodes with %i task names", (nodes, queues) => {
  const callers = { nodes, queues, via: "http" };

  test("a small service is seldom refused", () => {
    const service = { capacity: () => 4, queueMax: 4, workMs: about(1000, 0.3) };
    const result = simulateService({ ...callers, ...service, durationMs: 100_000 });
    expect(result.utilization).toBeGreaterThan(0.95);
    expect(refusedShare(result)).toBeLessThan(0.05);
  });

  test("the baseline is not learned inside a queue of the callers' own making", () => {
    const result = simulateService({ ...callers, durationMs: 30_000, capacity: () => 16, workMs: about(100) });
    expect(result.utilization).toBeGreaterThan(0.95);
    expect(most(between(result, 15_000, Infinity))).toBeLessThan(3 * 16);
  });

  test("the limit of calls that take minutes grows slowly, and no further because they are spread out", () => {
    const result = simulateService({ ...callers, durationMs: 100_000, capacity: () => 1e6, workMs: about(300_000) });
    expect(most(between(result, 0, 1900))).toBeLessThanOrEqual(8);
    expect(most(between(result, 0, 10_000))).toBeLessThanOrEqual(64);
    expect(result.samples.at(-1).inFlight).toBeGreaterThan(250);
    expect(result.samples.at(-1).inFlight).toBeLessThanOrEqual(256);
  });
});

test("when every call times out, the limit falls, and goes back to the first once single calls time out too", () => {
  const workMs = (now) => (now < 3000 ? 50 : 1e9);
  const result = simulateService({
    durationMs: 20_000,
    capacity: () => 1e6,
    demand: () => 200,
    workMs,
    timeoutMs: 500,
  });
  expect(most(between(result, 2000, 3000))).toBe(200);
  expect(most(between(result, 4100, 5000))).toBe(1);
  expect(result.samples.at(-1).limit).toBe(16);
});

test("a few timeouts in a long tail do not lower the limit much", () => {
  const result = simulateService({ durationMs: 10_000, capacity: () => 200, workMs: about(100, 1), timeoutMs: 600 });
  expect(result.timedOut).toBeGreaterThan(100);
  expect(result.utilization).toBeGreaterThan(0.9);
});

test("a limit that is not used does not grow", () => {
  const result = simulateService({ durationMs: 60_000, capacity: () => 1e6, demand: () => 3, workMs: about(50) });
  expect(result.done).toBeGreaterThan(3000);
  expect(most(result.samples, "limit")).toBe(16);
});

test("a service that refuses everything is asked less and less often, and is soon in full use again", () => {
  const capacity = (now) => (now < 5000 ? 0 : 50);
  const result = simulateService({ durationMs: 15_000, capacity, queueMax: 0, workMs: about(50) });
  const outage = simulateService({ durationMs: 5000, capacity, queueMax: 0, workMs: about(50) });
  expect(outage.refused).toBeLessThan(30);
  expect(most(between(result, 12_000, Infinity))).toBeGreaterThanOrEqual(48);
});

test.each([0.01, 0.05, 0.2])("a service that refuses %f of all calls at random is still kept busy", (refusedShare) => {
  const service = { via: "http", capacity: () => 200, queueMax: 0, workMs: about(50), refusedShare };
  expect(simulateService({ ...service, durationMs: 15_000 }).utilization).toBeGreaterThan(0.9);
});

test.each([1, 2, 3])("an outage in the middle of the work is not taken for a quota (seed %i)", (seed) => {
  const capacity = (now) => (now > 2000 && now < 5000 ? 0 : 50);
  const result = simulateService({ seed, via: "http", durationMs: 15_000, capacity, queueMax: 0, workMs: about(50) });
  expect(result.utilization).toBeGreaterThan(0.9);
  expect(result.limiters[0].lastCut.cause).toBe("refusals");
});

describe("what was learned", () => {
  const learn = (scenario) => {
    const [limiter] = simulateService({ durationMs: 15_000, ...scenario }).limiters;
    limiter.recordUsage({ signature: "0", activeMs: 100, threadMs: 0, endedCount: 1 });
    return limiter.profile;
  };
  const service = { capacity: () => 400, workMs: about(500) };

  test("lets the next run start near the limit, on one node or shared among five", () => {
    const profile = learn(service);
    for (const nodes of [1, 5]) {
      const [{ inFlight }] = simulateService({ ...service, durationMs: 200, profile, nodes }).samples;
      expect(inFlight).toBeGreaterThan(300);
      expect(inFlight).toBeLessThan(600);
    }
  });

  test("is dropped when the service has become small and quick, though the latency looks as it did", () => {
    const result = simulateService({
      durationMs: 8000,
      capacity: () => 20,
      workMs: about(20),
      profile: learn(service),
    });
    expect(most(between(result, 5000, Infinity))).toBeLessThan(100);
    expect(result.utilization).toBeGreaterThan(0.9);
  });

  test("comes back in steps for calls, so that a service which has shrunk refuses few", () => {
    const profile = { ...learn(service), limit: 1000 };
    const shrunk = { via: "http", capacity: () => 8, queueMax: 8, workMs: about(500), profile };
    expect(simulateService({ ...shrunk, durationMs: 5000 }).refused).toBeLessThan(25);
    const same = simulateService({ ...service, via: "http", durationMs: 1000, profile: learn(service) });
    expect(same.samples.at(-1).inFlight).toBeGreaterThan(300);
  });

  test("is the total of all nodes, also once the work is over", () => {
    const demand = (now) => (now < 10_000 ? Infinity : 0);
    const profile = learn({ nodes: 5, capacity: () => 100, queueMax: 0, workMs: about(100), demand });
    expect(profile.tight).toBe(true);
    expect(profile.limit).toBeGreaterThan(80);
    expect(profile.limit).toBeLessThan(130);
  });

  test("outlasts a run that is too small to test it", () => {
    const small = { capacity: () => 8, queueMax: 0, workMs: about(50) };
    const profile = learn(small);
    expect(learn({ ...small, profile, demand: () => 2 })).toMatchObject({ tight: true, limit: profile.limit });
  });

  test("does not hold a run back when the service has grown", () => {
    const profile = learn({ capacity: () => 4, queueMax: 0, workMs: about(50) });
    expect(profile).toMatchObject({ tight: true });
    const result = simulateService({ durationMs: 2000, capacity: () => 200, workMs: about(50), profile });
    expect(result.samples.at(-1).inFlight).toBeGreaterThan(190);
  });
});
