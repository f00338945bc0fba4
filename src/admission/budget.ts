import type { ResourceAmounts } from "./allocate.ts";

/** What the user or the controller has set. */
export interface BudgetSettings {
  /** The cores that the node may use, given what other programs leave. */
  cores: number;
  slots: number;
  /** The most that its tasks may take together. */
  memoryBytes?: number;
  inFlightMax?: number;
}

export interface MemoryReading {
  totalBytes: number;
  freeBytes: number;
}

const MiB = 2 ** 20;
export const inFlightMax = 16_384;
/** One commit claims no more. */
const claimsMax = 8192;
const history = { everyMs: 100, spanMs: 2000 };

/** The room that a machine has for more tasks. */
export class Budget {
  #memory: MemoryReading = { totalBytes: Infinity, freeBytes: Infinity };
  #heldBytes = 0;
  /** What would have been free without the tasks. */
  #capacities: { at: number; bytes: number }[] = [];

  /** `heldBytes` is what running tasks were last seen to hold. */
  recordMemory(memory: MemoryReading, heldBytes: number, now: number): void {
    this.#memory = memory;
    this.#heldBytes = heldBytes;
    if (now - (this.#capacities.at(-1)?.at ?? -Infinity) < history.everyMs) return;
    this.#capacities = this.#capacities.filter(({ at }) => now - at < history.spanMs);
    this.#capacities.push({ at: now, bytes: memory.freeBytes + heldBytes });
  }

  available(settings: BudgetSettings, used: ResourceAmounts): ResourceAmounts {
    const { totalBytes, freeBytes } = this.#memory;
    const usedBytes = Math.max(used.bytes, this.#heldBytes);
    // The tasks' own figures lag behind the machine's, both ways, so no single reading is trusted.
    const capacities = this.#capacities.map(({ bytes }) => bytes).sort((a, b) => a - b);
    const capacity = capacities[Math.floor(0.7 * capacities.length)] ?? Infinity;
    const margin = Math.min(totalBytes / 20, 512 * MiB);
    const bytes = Math.min(
      freeBytes - margin,
      capacity - margin - usedBytes,
      (settings.memoryBytes ?? Infinity) - usedBytes,
    );
    return {
      computeCores: Math.max(settings.cores - used.ioCores, settings.cores / 2) - used.computeCores,
      ioCores: settings.slots - used.ioCores,
      bytes,
      tasks: Math.min(claimsMax, (settings.inFlightMax ?? inFlightMax) - used.tasks),
    };
  }
}

/** The whole cores that other programs leave. A core that is half free is still worth having. */
export function coresLeft(cores: number, externalCores: number): number {
  return Math.max(1, Math.ceil(cores - externalCores - 0.4));
}
