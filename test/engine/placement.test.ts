import { expect, test } from "vitest";
import { assignTasks, needOf } from "../../src/runs/dispatcher/placement.ts";

const waits = { threadShare: 0.1, isHeavy: false, bytes: 0, isBrief: true };

test.for([
  ["waits", {}, {}, undefined, { kind: "light", load: 0.1, isBrief: true }],
  ["has a timeout", {}, { attempt: 2 }, 30_000, { kind: "light", timeoutClass: 4, isRetry: true }],
  ["only waits and has a timeout", { threadShare: 0, isBrief: false }, {}, 1000, { load: 1 / 128 }],
  ["computes", { isHeavy: true, threadShare: 1 }, {}, true, { kind: "heavy", load: 1, isGuess: false }],
  ["is not yet measured", { isHeavy: true, isGuess: true }, {}, undefined, { kind: "heavy", isGuess: true }],
  ["needs a quarter of the heap", { bytes: 250 }, {}, undefined, { kind: "large", load: 0.5 }],
  ["runs at most once", { isHeavy: true }, { once: true }, undefined, { kind: "once" }],
  ["is suspected of a crash", {}, { once: true, alone: true }, undefined, { kind: "alone" }],
])("the need of a task that %s", ([, estimate, spec, timeoutMs, need]) => {
  expect(needOf({ ...waits, ...estimate }, 1000, spec, timeoutMs)).toMatchObject(need);
});

/**
 * A worker is written as its kind, its load and its marks, and a task likewise. "1s" and "1m" are timeouts, "?" marks a task
 * that is not yet measured, and "code" and "urgent" are what stopped tasks have left in a worker.
 */
function place(slots, workers, tasks, room = { wanted: 9, essential: 9 }) {
  const parse = (text) => {
    const [kind, load = 0, ...marks] = text.split(" ");
    const timeoutMs = marks.includes("1s") ? 1000 : marks.includes("1m") ? 60_000 : undefined;
    return {
      kind: kind === "idle" ? undefined : kind,
      timeoutClass: needOf(waits, 1000, undefined, timeoutMs).timeoutClass,
      load: +load,
      isStuck: marks.includes("stuck"),
      isGuess: marks.includes("?"),
      isYoung: marks.includes("young"),
      isRetry: marks.includes("retry"),
      leftover: marks.find((mark) => mark === "code" || mark === "urgent"),
    };
  };
  const bins = workers.map((text) => ({ ...parse(text), assigned: [] }));
  const result = assignTasks(tasks, bins, slots, room, parse);
  const counts = bins.map(({ assigned }) => assigned.length);
  expect(result.unassigned).toHaveLength(tasks.length - counts.reduce((sum, count) => sum + count, 0));
  return { ...result, counts };
}

test.for([
  ["light tasks stay together", 2, ["idle", "idle"], ["light .1", "light .1"], [2, 0], 0],
  ["light tasks spill over when a worker is full", 2, ["light 1", "idle"], ["light .1"], [0, 1], 0],
  ["light tasks overfill the last worker", 1, ["light 1", "idle"], ["light .1"], [1, 0], 0],
  ["heavy tasks spread out", 2, ["idle", "idle"], ["heavy .2", "heavy .2"], [1, 1], 0],
  ["heavy tasks that share ask for a worker", 2, ["idle"], ["heavy .2", "heavy .2"], [2], 1],
  ["heavy tasks get no more workers than slots", 2, ["heavy 1"], Array(5).fill("heavy 1"), [0], 1],
  ["an at-most-once task shares with no other kind", 1, ["light .1"], ["once .1"], [0], 1],
  ["each suspect gets a worker", 1, ["alone .1", "idle"], Array(5).fill("alone .1"), [0, 1], 1],
  ["a stuck light worker is replaced", 1, ["light .1 stuck"], ["light .1"], [0], 1],
  ["a stuck light worker is replaced only once", 1, ["light .1 stuck", "light .1 stuck"], ["light .1"], [0, 0], 0],
  ["an unmeasured task reuses a surplus light worker", 1, ["light .1", "light .1"], ["heavy 1 ?"], [0, 1], 0],
  ["a task with a timeout stays away from those without", 2, ["light .1"], ["light .1 1s"], [0], 1],
  ["short and long timeouts stay apart", 2, ["light .1 1m", "light .1 1s"], ["light .1 1s"], [0, 1], 0],
  ["an unmeasured task keeps to its timeouts", 1, ["light .1", "light .1"], ["heavy 1 ? 1s"], [0, 0], 1],
  ["a worker with leftover code works until it is replaced", 2, ["light .1 code"], ["light .1"], [1], 1],
  ["a worker that has just started is not replaced yet", 2, ["light .1 code young"], ["light .1"], [1], 0],
  ["a retry waits for the replacement", 2, ["light .1 code"], ["light .1 retry"], [0], 1],
  ["a replaced worker drains", 2, ["light .1 code", "light .2"], ["light .1"], [0, 1], 0],
  ["workers with leftover code drain one at a time", 8, ["light .1 code", "light .2 code"], ["light .1"], [0, 1], 0],
  ["a worker that holds a permit drains at once", 2, ["light .1 code", "light .1 urgent"], ["light .1"], [0, 0], 1],
  ["the newest of too many such workers goes on", 1, Array(2).fill("light .1 urgent"), ["light .1"], [0, 1], 0],
  [
    "tasks that wait leave workers to the others",
    1,
    ["light .1 code", "light .1 1s", "light .1 1m"],
    ["light .1"],
    [1, 0, 0],
    0,
  ],
])("%s", ([, slots, workers, tasks, counts, wanted]) => {
  expect(place(slots, workers, tasks)).toMatchObject({ counts, workersNeeded: { wanted } });
});

// The figures are the room for essential workers, the tasks that each worker gets, the essential workers that are asked for,
// and the tasks that wait for lack of room.
test.for([
  ["a task shares with the nearest timeout", ["light .1", "light .1 1m"], ["light .1 1s"], 9, [0, 1], 0, 0],
  ["a task that computes shares with tasks that wait", ["light .1"], ["heavy 1", "heavy 1"], 9, [1], 0, 1],
  ["a task that waits shares with one that computes", ["heavy 1"], ["light .1"], 9, [1], 0, 0],
  ["light tasks overfill their worker", ["light 1"], ["light .1"], 9, [1], 0, 0],
  ["even a retry goes to a worker with leftover code", ["light .1 code"], ["light .1 retry"], 9, [1], 0, 0],
  ["the only worker that holds a permit drains", ["light .1", "light .1 1s urgent"], ["light .1 1s"], 9, [0, 0], 0, 1],
  ["the first worker is essential", [], ["light .1"], 1, [], 1, 0],
  ["a worker for at-most-once tasks is essential", ["light .1"], ["once .1"], 1, [0], 1, 0],
  [
    "a busy worker drains for a suspect",
    ["light .1", "heavy .2", "heavy .4"],
    ["alone .1", "heavy .1"],
    0,
    [0, 0, 1],
    0,
    1,
  ],
])("with no room for a worker, %s", ([, workers, tasks, room, counts, essential, crowdedOut]) => {
  const placed = place(2, workers, tasks, { wanted: 0, essential: room });
  expect(placed).toMatchObject({ counts, workersNeeded: { essential }, crowdedOut: { length: crowdedOut } });
});
