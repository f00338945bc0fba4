import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { step } from "../../src/streams/core/step.ts";
import { inFlightMax, recordFinishedItem } from "../../src/streams/core/throttle.ts";
import { moveTo } from "../../src/streams/core/transitions.ts";
import { testTranscripts } from "../support/transcript.ts";
import { createDriver } from "./core-driver.ts";
import { range } from "./support.ts";

testTranscripts(fileURLToPath(new URL("transcripts", import.meta.url)), () => createDriver().runWords);

function driverAfter(...lines) {
  const driver = createDriver();
  lines.forEach(driver.run);
  return driver;
}

test("long items get a processor each, and short ones are prefetched", () => {
  const inFlightMaxAt = (gapMs) => {
    const state = driverAfter("stream chain", "host here slots=2", "inputs 2", "ready 1 2").state();
    state.buffer.consumedCount = 200;
    for (const item of range(200)) {
      state.now = item * gapMs;
      recordFinishedItem(state, 1);
    }
    return inFlightMax(state);
  };
  expect(inFlightMaxAt(1000)).toBe(2);
  expect(inFlightMaxAt(15)).toBeGreaterThanOrEqual(4);
  expect(inFlightMaxAt(0.5)).toBeGreaterThan(60);
});

test.each([
  ["throughput=30", 64],
  ["throughput=30 latency=0.15", 4],
])("with the objective %s, a stream reads %i MiB ahead", (objective, size) => {
  const { run } = driverAfter(`stream chain ${objective}`, "host here slots=1");
  for (let quarter = 1; quarter < 4; quarter++) expect(run(`inputs 1 MiB=${size / 4}`)).toEqual([]);
  expect(run(`inputs 1 MiB=${size / 4}`)).toEqual(["pause-source"]);
});

test("a live stream drops its oldest items while more than 1,024 wait", () => {
  const { run } = driverAfter("stream chain live", "host here slots=1", "ready 1", "committed", "input 0");
  expect(run("inputs 1030")).toEqual([]);
  expect(run("finish 1 0 7")).toContain("commit (results: 0=7, 1..6 dropped)");
});

test("a small result does not keep alive the large message that brought it", () => {
  const state = driverAfter("stream chain", "host here slots=1", "ready 1", "input 0").state();
  const payloads = [Buffer.alloc(2 ** 20, "7").subarray(0, 2), Buffer.alloc(0)];
  const messages = [
    ["output", 0, 0],
    ["done", 0],
  ];
  step(state, { type: "messages", processor: 1, messages, payloads }, 0);
  const { value } = state.buffer.uncommitted[0].result;
  expect(String(value)).toBe("77");
  expect(value.buffer.byteLength).toBeLessThan(2 ** 17);
});

test("a transition that is not in the table is refused", () => {
  expect(() => moveTo("item", { state: "committed" }, "restarting")).toThrow(
    `a stream's item cannot go from "committed" to "restarting"`,
  );
});
