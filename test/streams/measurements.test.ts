import { expect, onTestFinished, test, vi } from "vitest";
import { createFinishGaps, recordFinish, spareItems, watchLayout } from "../../dist/streams/core/pipeline-depth.js";
import { StreamMeter } from "../../dist/streams/meter.js";
import { BusMeter } from "../../dist/streams/transport/nats/bus-meter.js";

test("bytes that are queued behind a burst do not make a connection seem faster", async () => {
  const msPerByte = 1e-4;
  const stats = { inBytes: 0, outBytes: 0 };
  let [now, freeAt] = [0, 0];
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  const thread = vi.spyOn(performance, "eventLoopUtilization").mockReturnValue({ active: 0 });
  onTestFinished(() => [clock, thread].forEach((spy) => spy.mockRestore()));
  /** Returns when the bytes will have crossed. */
  const enqueue = (bytes) => {
    stats.outBytes += bytes;
    return (freeAt = Math.max(now, freeAt) + bytes * msPerByte);
  };
  const publish = (packet) => {
    const backAt = enqueue(packet.length) + 1;
    setImmediate(() => {
      // A stream keeps the connection full.
      if (packet.length === 4) enqueue(1e6);
      now = Math.max(now, backAt);
      stats.inBytes += packet.length;
      meter.receive(packet);
    });
  };
  const meter = new BusMeter({ publish, packetBytes: 2 ** 16, stats: () => stats });
  expect((await meter.measure()).msPerByte / msPerByte).toBeCloseTo(1, 1);
});

test.each([
  ["none at the plan's rate", [80, 120], 0],
  ["none for even gaps", [130, 130], 0],
  ["one for each processor if uneven gaps cost throughput", [50, 250], 6],
])("a pipeline's spare items are %s", (_, gapsMs, spare) => {
  const plan = { throughput: 10, latency: 0.6, clusters: Array(6).fill({ replicas: 1 }) };
  const gaps = createFinishGaps(0);
  watchLayout(gaps, 1, plan, 6);
  for (let item = 0, now = 0; item < 40; item++) recordFinish(gaps, (now += gapsMs[item % 2]));
  expect(spareItems(plan, 6, 6, gaps)).toBe(spare);
});

test("a slow stream's latency is that of its running plan, soon after the plan has results", () => {
  const meter = new StreamMeter();
  const finish = (now, latencyMs) => {
    const admittedAt = now - latencyMs;
    meter.recordCommit([{ result: { value: [] }, input: [], arrivedAt: admittedAt, admittedAt }], now, 1);
    meter.tick(now, undefined);
    meter.forgetEarlierPlans(now, 20_000);
    return meter.read().latency.p95;
  };
  expect([10_000, 15_000, 21_000].map((now) => finish(now, 9000))).toEqual([9, 9, 9]);
  expect([23_000, 24_000, 25_000].map((now) => finish(now, 2000))).toEqual([9, 9, 2]);
});
