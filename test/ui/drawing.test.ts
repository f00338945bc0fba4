import fc from "fast-check";
import { expect, test } from "vitest";
import { countScale, dayMs, durationTicks, linearScale } from "../../dashboard/src/chart/scale.ts";
import { box, layoutGraph } from "../../dashboard/src/graph/layout.ts";
import { formatDuration } from "../../dashboard/src/lib/format.ts";
import { preview } from "../../src/server/preview.ts";
import { criticalPath, stepTimesOf } from "../../src/telemetry/timeline.ts";
import { toJson } from "../../src/values/json.ts";

const graphs = fc
  .tuple(
    fc.array(fc.array(fc.nat(), { minLength: 1, maxLength: 3 }), { maxLength: 120, size: "max" }),
    fc.integer({ min: 1, max: 120 }),
  )
  .map(([picks, reach]) => [
    [],
    ...picks.map((some, index) => [...new Set(some.map((pick) => pick % Math.min(reach, index + 1)))]),
  ]);

test("a layout puts every step within its bounds, to the right of its sources, and overlapping no other step", () => {
  let grids = 0;
  const property = fc.property(graphs, (sources) => {
    const { boxes, width, height, route, ...layout } = layoutGraph(sources);
    grids += layout.grids.length;
    const faults = boxes.filter(
      ({ x, y }, step) =>
        !(y >= 0 && x + box.width <= width && y + box.height <= height) ||
        sources[step].some((source) => boxes[source].x + box.width >= x || route(source, step).includes("NaN")) ||
        boxes.slice(0, step).some((other) => Math.abs(other.x - x) < box.width && Math.abs(other.y - y) < box.height),
    );
    expect(faults).toEqual([]);
  });
  fc.assert(property, { seed: 8, numRuns: 60 });
  expect(grids).toBeGreaterThan(0);
});

test("a chain stays straight beside long edges, also beyond the limit on dummy vertices", () => {
  const { boxes } = layoutGraph(
    Array.from({ length: 5100 }, (_, step) => (step > 1 ? [0, step - 1] : step > 0 ? [0] : [])),
  );
  expect(new Set(boxes.map(({ y }) => y)).size).toBe(1);
});

test("the critical path follows what each step last waited for", () => {
  const step = (verb, ...after) => ({ verb, after, needs: [] });
  const graph = {
    steps: [step("input"), step("task"), step("map"), step("sleep", 1), step("task", 2, 3), step("task", 4)],
  };
  const done = (at, ms = null) => ({ state: "done", at, ms });
  const rows = new Map([done(100), done(130, 20), done(170), done(190), done(250, 10)].entries());
  const stepTimes = stepTimesOf(graph, { createdAt: 100, endedAt: null }, rows, new Map([[2, 105]]));
  expect(stepTimes.slice(1)).toEqual([
    { readyAt: 100, startedAt: 110, endedAt: 130 },
    { readyAt: 100, startedAt: 105, endedAt: 170 },
    { readyAt: 130, startedAt: 130, endedAt: 190 },
    { readyAt: 190, startedAt: 240, endedAt: 250 },
    { readyAt: 250 },
  ]);
  expect(criticalPath(graph, stepTimes)).toEqual([1, 3, 4, 5]);
  // In a run that was cancelled, a step that never began is not on the critical path.
  expect(criticalPath(graph, stepTimesOf(graph, { createdAt: 100, endedAt: 260 }, rows, new Map()))).toEqual([1, 3, 4]);
});

test("a preview is the start of the value's JSON", () => {
  const long = fc.constantFrom(
    "x".repeat(15_000),
    Buffer.alloc(12_001, 7),
    new Set(Array(9000).keys()),
    new Date(0),
    5n,
  );
  const values = fc.array(fc.oneof(fc.jsonValue(), long, fc.record({ one: long, two: long })), { maxLength: 4 });
  const property = fc.property(values, (value) => {
    const whole = toJson(value, 2);
    expect(preview(value)).toEqual({ text: whole.slice(0, 20_000), cut: whole.length > 20_000 });
  });
  fc.assert(property, { seed: 8, numRuns: 50 });
  expect(preview("x".repeat(20_000), 1000).text).toHaveLength(400);
});

test("times are rounded, and axes have round ticks", () => {
  expect([0.314, 999.7, 61_000, 3_600_000, 90_000_000].map(formatDuration)).toEqual([
    "0.31 ms",
    "1 s",
    "1 min 1 s",
    "1 h",
    "1 d 1 h",
  ]);
  expect(linearScale(4300, [0, 1], 4).ticks).toEqual([0, 1000, 2000, 3000, 4000, 5000]);
  expect([0, 0.2, 1.5, 2.5].map((max) => countScale(max, [0, 1]).ticks.join())).toEqual([
    "0,1",
    "0,1",
    "0,1,2",
    "0,1,2,3",
  ]);
  const { ticks, at } = countScale(4300, [0, 1], true);
  expect(ticks).toEqual([0, 10, 100, 1000, 10_000]);
  expect(ticks.map((tick) => at(tick).toFixed(1))).toEqual(["0.0", "0.3", "0.5", "0.8", "1.0"]);
});

test.each([
  [0.4, "0 ms, 0.1 ms, 0.2 ms, 0.3 ms, 0.4 ms"],
  [62_000, "0 ms, 15 s, 30 s, 45 s, 1 min"],
  [dayMs / 2, "0 ms, 3 h, 6 h, 9 h, 12 h"],
  [21 * dayMs, "0 ms, 5 d, 10 d, 15 d, 20 d"],
])("a timeline of %d ms has the ticks %s", (totalMs, labels) => {
  expect(durationTicks(totalMs, 4).map(formatDuration).join(", ")).toBe(labels);
});
