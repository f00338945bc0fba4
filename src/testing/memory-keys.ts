// Stands in for the store's table of keyed states, for `testStream`. It answers the reads that a stream's core asks for.
import type { KeyChanges, KeyValue, StreamKeyStore } from "../store/stream-keys.ts";

export class MemoryKeys implements Pick<StreamKeyStore, "load" | "findOpen"> {
  /** By the name of the step. Expired keys stay, because the core ignores their states. */
  readonly #values = new Map<string, Map<string, KeyValue>>();

  save(changes: readonly KeyChanges[]): void {
    for (const { step, values } of changes) {
      if (!this.#values.has(step)) this.#values.set(step, new Map());
      for (const [key, value] of values) this.#values.get(step)!.set(key, value);
    }
  }

  load(_stream: number, step: string): Promise<Map<string, KeyValue>> {
    return Promise.resolve(this.#values.get(step) ?? new Map<string, KeyValue>());
  }

  /** The earliest time after `afterMs` at which a key with an open window had its last item, or else Infinity. */
  nextOpenSeenMs(step: string, afterMs: number): number {
    let nextMs = Infinity;
    for (const { isOpen, seenMs } of this.#values.get(step)?.values() ?? [])
      if (isOpen && seenMs > afterMs) nextMs = Math.min(nextMs, seenMs);
    return nextMs;
  }

  findOpen(
    _stream: number,
    step: string,
    seenMsMax: number,
    count: number,
  ): Promise<{ key: string; seenMs: number }[]> {
    const open = [...(this.#values.get(step) ?? [])].filter(([, { isOpen, seenMs }]) => isOpen && seenMs <= seenMsMax);
    const keys = open.map(([key, { seenMs }]) => ({ key, seenMs }));
    return Promise.resolve(keys.sort((a, b) => a.seenMs - b.seenMs || (a.key < b.key ? -1 : 1)).slice(0, count));
  }
}
