import { expect, onTestFinished, test, vi } from "vitest";
import { findCurve } from "../../dist/server/curve.js";

test("a curve is cached, and a search that timed out is made again", async () => {
  const graph = { tasks: [{ id: "only", time: 1 }], edges: [] };
  const timeout = vi.spyOn(AbortSignal, "timeout").mockReturnValueOnce(AbortSignal.abort());
  onTestFinished(() => timeout.mockRestore());
  await expect(findCurve(graph, 1)).rejects.toThrow("takes too long");
  const plans = await findCurve(graph, 1);
  expect(plans).toMatchObject([{ throughput: 1, latency: 1 }]);
  expect(await findCurve(graph, 1)).toBe(plans);
});
