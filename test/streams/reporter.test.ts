import { expect, onTestFinished, test, vi } from "vitest";
import { StreamReporter } from "../../src/streams/reporter.ts";

const limited = '"api" waits for the limit "l"';

/** A reporter for a stream that reaches 15 items a second of the 50 that are asked for. */
function slowStream() {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const meter = { read: () => ({ throughput: 15 }) };
  const reporter = new StreamReporter({ steps: [] }, { throughput: 50 }, meter, { steadySince: 0 });
  return (ms, snapshot) => {
    vi.advanceTimersByTime(ms);
    reporter.tick(performance.now(), snapshot);
    return reporter.unmetReason;
  };
}

test("a throughput that a limit holds down is still unmet while the last items finish", () => {
  const after = slowStream();
  const behind = { backlogSince: 0, grantWaitReason: limited };
  expect(after(1000, behind)).toBeUndefined();
  expect(after(3000, behind)).toBe(`reaches only 15/s of 50/s: ${limited}`);
  expect(after(2000, { isSourceEnded: true })).toBe(`reaches only 15/s of 50/s: ${limited}`);
});

test("a stream that catches up with its source is not blamed for a low throughput", () => {
  const after = slowStream();
  expect(after(4000, { backlogSince: 0, grantWaitReason: limited })).toContain("reaches only");
  expect(after(200, { grantWaitReason: limited })).toBeUndefined();
  expect(after(200, { isSourceEnded: true })).toBeUndefined();
});
