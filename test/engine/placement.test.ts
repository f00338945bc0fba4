import { expect, test } from "vitest";
import { assignTasks, needOf } from "../../src/runs/dispatcher/placement.ts";

const waits = { threadShare: 0.1, isHeavy: false, bytes: 0, isBrief: true };

test.for([
  ["waits", {}, {}, false, { kind: "light", load: 0.1, isBrief: true }],
  ["has a permit and a timeout", {}, {}, true, { kind: "timed", isBrief: false }],
  ["computes", { isHeavy: true, threadShare: 1 }, {}, true, { kind: "heavy", load: 1, isGuess: false }],
  ["is not yet measured", { isHeavy: true, isGuess: true }, {}, false, { kind: "heavy", isGuess: true }],
  ["needs a quarter of the heap", { bytes: 250 }, {}, false, { kind: "large", load: 0.5 }],
  ["runs at most once", { isHeavy: true }, { once: true }, false, { kind: "once" }],
  ["is suspected of a crash", {}, { once: true, alone: true }, false, { kind: "alone" }],
])("the need of a task that %s", ([, estimate, spec, isTimed, need]) => {
  expect(needOf({ ...waits, ...estimate }, 1000, spec, isTimed)).toMatchObject(need);
});

// A worker is written as its kind and load, and a task likewise. "?" marks a task that is not yet measured.
test.for([
  ["light tasks stay together", 2, ["idle", "idle"], ["light .1", "light .1"], [2, 0], 0],
  ["light tasks spill over when a worker is full", 2, ["light 1", "idle"], ["light .1"], [0, 1], 0],
  ["light tasks overfill the last worker", 1, ["light 1", "idle"], ["light .1"], [1, 0], 0],
  ["heavy tasks spread out", 2, ["idle", "idle"], ["heavy .2", "heavy .2"], [1, 1], 0],
  ["heavy tasks that share ask for a worker", 2, ["idle"], ["heavy .2", "heavy .2"], [2], 1],
  ["heavy tasks get no more workers than slots", 2, ["heavy 1"], Array(5).fill("heavy 1"), [0], 1],
  ["an at-most-once task shares with no other kind", 1, ["light .1"], ["once .1"], [0], 1],
  ["each suspect gets a worker", 1, ["alone .1", "idle"], Array(5).fill("alone .1"), [0, 1], 2],
  ["a stuck light worker is replaced", 1, ["light .1 stuck"], ["light .1"], [0], 1],
  ["a stuck light worker is replaced only once", 1, ["light .1 stuck", "light .1 stuck"], ["light .1"], [0, 0], 0],
  ["an unmeasured task reuses a surplus light worker", 1, ["light .1", "light .1"], ["heavy 1 ?"], [0, 1], 0],
])("%s", ([, slots, workers, tasks, counts, workersNeeded]) => {
  const parse = (text) => {
    const [kind, load = 0, mark] = text.split(" ");
    return { kind: kind === "idle" ? undefined : kind, load: +load, isStuck: mark === "stuck", isGuess: mark === "?" };
  };
  const bins = workers.map((text) => ({ ...parse(text), assigned: [] }));
  const result = assignTasks(tasks, bins, slots, parse);
  expect([bins.map(({ assigned }) => assigned.length), result.workersNeeded]).toEqual([counts, workersNeeded]);
  expect(result.unassigned).toHaveLength(tasks.length - counts.reduce((sum, count) => sum + count));
});
