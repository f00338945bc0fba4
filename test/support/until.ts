import { setTimeout as sleep } from "node:timers/promises";

/** Polls until the condition is truthy, and returns its value. The deadline only turns a hang into an error. */
export async function until<T>(
  what: string,
  condition: () => T | Promise<T>,
  deadlineMs = 60_000,
): Promise<NonNullable<T>> {
  const deadline = performance.now() + deadlineMs;
  for (let pauseMs = 5; ; pauseMs = Math.min(100, pauseMs * 1.5)) {
    const asked = performance.now();
    const value = await condition();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    // Pause for longer after a slow check, such as one that starts a process, so that checking leaves CPU for the work.
    await sleep(Math.max(pauseMs, Math.min(500, performance.now() - asked)));
  }
}
