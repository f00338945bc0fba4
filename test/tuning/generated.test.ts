// Tests the generator of tuning workloads and their simulator (sim/tuning), and tries admission on a few of them.
import { describe, expect, test } from "vitest";
import { findBestFixed, runPinned } from "../../sim/tuning/best-fixed.ts";
import { summarizeByKind } from "../../sim/tuning/report.ts";
import { scoreWorkload } from "../../sim/tuning/score.ts";
import { workloadsOf } from "../../sim/tuning/suite.ts";
import { generateWorkload, kinds, roomOf, unsafeKinds } from "../../sim/tuning/workloads.ts";
import { slow } from "../support/needs.ts";

const workloads = workloadsOf(0, 1800);
const ofKinds = (...names) => workloads.filter(({ kind }) => names.includes(kind));
const taskCount = ({ groups }) => groups.reduce((sum, { count }) => sum + count, 0);
/** The first workload of a kind that is quick to simulate, and for which the node is not the bottleneck. */
const small = (kind, isChosen = () => true) =>
  ofKinds(kind).find((one) => taskCount(one) < 8000 && one.capacity >= 4 && one.serviceMs > 100 && isChosen(one));
const serviceOf = ({ groups }) => groups[0].services[0];

describe("the generator", () => {
  test("gives the same workload for the same seed", () => {
    expect(workloadsOf(0, 90)).toEqual(workloads.slice(0, 100));
    expect(generateWorkload(5 + kinds.length).serviceMs).not.toBe(generateWorkload(5).serviceMs);
  });

  test("gives all kinds the same weight", () => {
    expect(kinds).toHaveLength(18);
    for (const kind of [...kinds, ...unsafeKinds]) expect(ofKinds(kind)).toHaveLength(100);
  });

  test.each([
    ["serviceMs", 300_000],
    ["capacity", 5001],
  ])("draws %s log-uniformly from its whole range", (key, max) => {
    const drawn = ofKinds(...kinds).filter(({ kind }) => !["noop", "compute", "command", "zlib"].includes(kind));
    const fifths = drawn.map((one) => Math.floor((5 * Math.log(one[key])) / Math.log(max)));
    expect(new Set(fifths)).toEqual(new Set([0, 1, 2, 3, 4]));
    for (let fifth = 0; fifth < 5; fifth++)
      expect(fifths.filter((one) => one === fifth).length / drawn.length).toBeCloseTo(0.2, 1);
  });

  test("keeps jobs, quotas and unsafe capacities in their ranges", () => {
    for (const workload of workloads) {
      const { kind, serviceMs, durationMs, capacity } = workload;
      const windowMs = kind === "quota" ? serviceOf(workload).quota.windowMs : 0;
      expect(durationMs).toBeGreaterThanOrEqual(Math.max(10_000, 50 * serviceMs, 10 * windowMs));
      expect(durationMs).toBeLessThanOrEqual(Math.max(15_001, 500 * serviceMs, 10 * windowMs));
      if (unsafeKinds.includes(kind)) expect(capacity).toBeGreaterThanOrEqual(16);
    }
    const quotas = ofKinds("quota").map((one) => serviceOf(one).quota);
    expect(new Set(quotas.map(({ kind, sendsRetryAfter }) => `${kind} ${sendsRetryAfter}`)).size).toBe(6);
  });
});

describe("the simulator", () => {
  test.each(["shed", "connections", "finite", "unsafe-reset"])("%s passes at its room and fails above it", (kind) => {
    const workload = small(kind, ({ groups }) => !groups[0].effect);
    const room = roomOf(workload.capacity, serviceOf(workload).queueShare);
    expect(runPinned(workload, room)).toMatchObject({ isComplete: true, failures: 0, peakLoad: room });
    expect(runPinned(workload, room + 2).failures).toBeGreaterThan(0);
  });

  test.each([
    ["two-hosts", /timed out/],
    ["unsafe-timeout", /timed out/],
    ["memory", /too much memory/],
    ["late-memory", /too much memory/],
  ])("%s passes at its capacity and fails with every task in flight", (kind, message) => {
    const workload = small(kind, (one) => !one.groups[0].effect && one.capacity < 30 && one.spread < 0.3);
    expect(runPinned(workload, workload.capacity)).toMatchObject({ isComplete: true, failures: 0 });
    expect(runPinned(workload, taskCount(workload)).firstFailure).toMatch(message);
  });

  test("retries a 429, and no setting beats a quota", () => {
    for (const kind of ["fixed window", "sliding window", "token bucket"]) {
      const isShort = (one) => one.durationMs < 200_000 && taskCount(one) < 2000;
      const workload = ofKinds("quota").find((one) => serviceOf(one).quota.kind === kind && isShort(one));
      const { calls, windowMs } = serviceOf(workload).quota;
      const result = runPinned(workload, taskCount(workload));
      expect(result).toMatchObject({ isComplete: true, failures: 0 });
      expect(result.refusedShare).toBeGreaterThan(0.5);
      expect(result.ms).toBeGreaterThanOrEqual((taskCount(workload) / calls - 1) * windowMs);
    }
  });

  test.each(["compute", "command", "zlib", "wait", "shed", "memory", "starts-computing"])(
    "the best setting of %s takes as long as the job was made to",
    (kind) => {
      const workload = small(kind, ({ spread }) => spread < 0.2);
      expect(findBestFixed(workload).ms / workload.durationMs).toBeCloseTo(1, 1);
    },
  );

  test("the search finds what a sweep of all settings finds", () => {
    const workload = small("two-hosts", (one) => taskCount(one) < 2500);
    const sweep = Array.from({ length: 60 }, (_, step) => runPinned(workload, Math.round(1.12 ** step)));
    const bestMs = Math.min(...sweep.filter(({ failures }) => failures === 0).map(({ ms }) => ms));
    expect(findBestFixed(workload).ms).toBeLessThan(1.005 * bestMs);
  });

  test("a run with no settings can be repeated, and its failures are counted", () => {
    const workload = small("false-alarm", ({ killAtMs }) => !killAtMs);
    const best = findBestFixed(workload);
    const score = scoreWorkload(workload, best);
    expect(scoreWorkload(workload, best)).toEqual(score);
    expect(score).toMatchObject({ failures: 0, share: best.ms / score.ms });

    const groups = [{ ...workload.groups[0], hasFallback: false, errorShare: 0.1 }];
    const failing = scoreWorkload({ ...workload, groups }, best);
    expect(failing.firstFailure).toMatch(/out of memory/);
    expect(Object.fromEntries(summarizeByKind([score, failing])).all).toMatchObject({ seeds: 2, failedSeeds: 1 });
  });
});

describe("self-tuning", () => {
  const cheapest = (kind) =>
    ofKinds(kind)
      .filter((one) => taskCount(one) < 3000 && one.capacity > 1)
      .slice(0, 4);

  test.each(["service", "dip", "shed", "connections", "finite", "two-hosts", "quota"])(
    "fails no task of the kind %s, and comes close to the best fixed setting",
    slow,
    (kind) => {
      const scores = cheapest(kind).map((workload) => scoreWorkload(workload, findBestFixed(workload)));
      expect(scores.map(({ failures }) => failures)).toEqual([0, 0, 0, 0]);
      expect(Math.min(...scores.map(({ share }) => share))).toBeGreaterThan(0.85);
    },
  );

  test.each(unsafeKinds)("fails no task of the kind %s", (kind) => {
    const small = ofKinds(kind)
      .filter((one) => taskCount(one) < 5000)
      .slice(0, 3);
    expect(small.map((workload) => scoreWorkload(workload).failures)).toEqual([0, 0, 0]);
  });
});
