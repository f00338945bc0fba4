import { expect, onTestFinished, test, vi } from "vitest";
import { PathWatcher } from "../../src/server/path-watcher.ts";
import { RefreshRate, pauseAfterMs } from "../../src/server/refresh-rate.ts";

const machine = vi.hoisted(() => ({ idleMs: 0 }));
vi.mock("node:os", () => ({ cpus: () => [{ times: { idle: machine.idleMs } }] }));
vi.mock("node:timers/promises", () => ({ setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) }));

test("a slow path is read rarely, but at once after an action or for a new listener, and never without a listener", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let reads = 0;
  const watcher = new PathWatcher(
    () => new Promise((resolve) => setTimeout(resolve, 400, { status: 200, body: `${++reads}` })),
  );
  const after = async (ms: number) => (await vi.advanceTimersByTimeAsync(ms), reads);
  const bodies = [];
  const watch = () => watcher.watch("/api/runs/r", ({ body }) => bodies.push(body));

  const stop = watch();
  expect(await after(15_000)).toBe(2);
  watcher.refreshSoon("/api/runs/r");
  expect(await after(600)).toBe(3);
  stop();
  const stopAgain = watch();
  expect(await after(5000)).toBe(3);
  stopAgain();
  expect(await after(2000)).toBe(3);
  expect(vi.getTimerCount()).toBe(0);
  watch();
  await after(500);
  expect(bodies).toEqual(["1", "2", "3", "3", "4"]);

  await after(5000);
  const first = new Promise((resolve) => watcher.watch("/api/runs/r", ({ body }) => resolve(body)));
  await after(600);
  expect(await first).toBe("6");
});

test("however many paths are watched, reading them leaves the server most of its time", () => {
  for (const paths of [1, 16, 1000]) expect((paths * 5) / pauseAfterMs(5, paths)).toBeLessThanOrEqual(0.25);
});

test("updates come less often while the machine has no idle core", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const refreshRate = new RefreshRate();
  const periods = [1000, 300, 1500].map((idleMs) => {
    vi.advanceTimersByTime(1000);
    machine.idleMs += idleMs;
    return refreshRate.measureIntervalMs();
  });
  expect(periods).toEqual([1000, 3000, 1000]);
});
