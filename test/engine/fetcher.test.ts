import { expect, onTestFinished, test, vi } from "vitest";
import { Fetcher } from "../../src/runs/dispatcher/fetcher.ts";
import { encodePart } from "../../src/store/row-codec.ts";
import { encode } from "../../src/values/codec.ts";
import { encodePointer } from "../../src/workflow/attempt.ts";

test("a large value is read once while tasks need it, and is not kept long after", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => vi.useRealTimers());
  const reads = [];
  const fetcher = new Fetcher({ value: async ({ run }) => (reads.push(run), encode("x".repeat(5000))) });
  const args = [encodePointer({ step: 1, part: encodePart(undefined), round: 0, path: [] })];
  for (const run of [1, 2, 1, 2, 2, 2, 1]) {
    await fetcher.fetchBody({ job: { run }, spec: { runId: "r", runKey: run, attempt: 1 }, args });
    vi.advanceTimersByTime(4000);
  }
  expect(reads).toEqual([1, 2, 1]);
});
