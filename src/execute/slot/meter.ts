import type { Usage } from "./wire.ts";

export interface Metered {
  signature: string;
  /** Both count from the last report. */
  threadMs: number;
  meteredAt: number;
}

/** Adds up what the tasks of each signature use, while they run: one that takes minutes shows its kind at once. */
export class Meter {
  readonly #usage = new Map<string, Usage>();

  count(task: Metered, now: number, ended: boolean): void {
    const { signature } = task;
    let usage = this.#usage.get(signature);
    if (!usage) this.#usage.set(signature, (usage = { signature, activeMs: 0, threadMs: 0, ended: 0 }));
    usage.activeMs += now - task.meteredAt;
    usage.threadMs += task.threadMs;
    usage.ended += Number(ended);
    task.meteredAt = now;
    task.threadMs = 0;
  }

  take(): Usage[] {
    const usage = [...this.#usage.values()];
    this.#usage.clear();
    return usage;
  }
}
