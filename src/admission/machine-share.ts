// Works out how much of the machine's memory and cores one node may use, beside other programs and other nodes.
// `Budget` calls it. Other programs show only in what they use, but other nodes (its neighbours) also say what they
// have reserved.
import type { MemoryReading } from "./cgroup.ts";
import { fairRoom, hasTurn, type Contender } from "./fair-share.ts";
import type { MachineMonitor } from "./machine.ts";
import type { Neighbours, Reservation } from "./neighbours.ts";

export type Machine = Pick<MachineMonitor, "memory" | "externalCores"> &
  Partial<Pick<MachineMonitor, "oomKills" | "memoryScopes" | "coreScope">> & {
    neighbours?: Pick<Neighbours, "publish" | "read">;
  };

/** The resources that this node's tasks take. `waiting` is set if tasks wait for the machine's memory. */
export type NodeUse = Omit<Reservation, "memoryScopes" | "coreScope" | "waiting"> & {
  waiting?: Omit<Contender, "held">;
};

/**
 * How long a reading of the free memory is reused. Reading costs system calls, so it is frequent only when memory is
 * tight.
 */
export const readingTtlMs = { usual: 100, tight: 5 };
/**
 * For how long memory readings are kept. A longer span evens out more noise, but follows other programs more slowly.
 */
const historyMs = 2000;
/**
 * The memory that stays free. A larger margin absorbs worse estimates, but runs fewer tasks. It is `share` of the total
 * memory, but at most `bytesMax`.
 */
const margin = { share: 1 / 20, bytesMax: 512 * 2 ** 20 };

export class MachineShare {
  /** The memory that was free at the last reading, minus the margin. */
  freeBytes = Infinity;
  /** The value that `freeBytes` would have if no task ran on any node. */
  capacityBytes = Infinity;
  readonly #machine: Machine;
  #reading: Omit<MemoryReading, "totalBytes"> & { at: number; shortBytes: number } = {
    at: -Infinity,
    freeBytes: Infinity,
    shortBytes: 0,
  };
  #capacities: { at: number; bytes: number; bytesMax: number }[] = [];
  #neighbours: Reservation[] = [];
  #publishedBytes = 0;

  constructor(machine: Machine) {
    this.#machine = machine;
  }

  /** The memory that the neighbours' tasks are known to need. */
  get neighboursBytes(): number {
    return this.#sharingMemory.reduce((sum, { knownBytes, heldBytes }) => sum + Math.max(knownBytes, heldBytes), 0);
  }

  /**
   * Reads the machine again if the last reading is too old. `heldBytes` is what this node's tasks were seen to hold, and
   * `shortBytes` is what its short tasks need, which they may hold without being seen to.
   */
  update(now: number, heldBytes: number, shortBytes: number, isTight: boolean): void {
    if (now - this.#reading.at >= (isTight ? readingTtlMs.tight : readingTtlMs.usual)) {
      const { freeBytes, totalBytes, scope } = this.#machine.memory();
      const marginBytes = Math.min(totalBytes * margin.share, margin.bytesMax);
      this.#reading = { at: now, scope, freeBytes: freeBytes - marginBytes, shortBytes };
      if (now - (this.#capacities.at(-1)?.at ?? -Infinity) >= readingTtlMs.usual) this.#updateCapacity(heldBytes);
    }
    // Short tasks that have ended since the reading have left their memory to the next.
    this.freeBytes = this.#reading.freeBytes + Math.max(0, this.#reading.shortBytes - shortBytes);
  }

  #updateCapacity(heldBytes: number): void {
    const { at, freeBytes, shortBytes } = this.#reading;
    this.#neighbours = this.#machine.neighbours?.read() ?? [];
    const bytes = this.#sharingMemory.reduce((sum, other) => sum + other.heldBytes, freeBytes + heldBytes);
    const recent = this.#capacities.filter((earlier) => at - earlier.at < historyMs);
    this.#capacities = [...recent, { at, bytes, bytesMax: bytes + shortBytes }];
    // Workers report their memory later than the machine shows it, so a single sum of free and held memory may be too
    // high or too low. The 70th percentile of the recent sums is steadier.
    const sorted = this.#capacities.map(({ bytes }) => bytes).sort((a, b) => a - b);
    // The capacity does not fall as long as the short tasks can explain the missing memory.
    const kept = Math.min(this.capacityBytes, ...this.#capacities.map(({ bytesMax }) => bytesMax));
    this.capacityBytes = Math.max(sorted[Math.floor(0.7 * sorted.length)]!, kept);
  }

  /** How much more memory this node may reserve, and whether no neighbour that waits for memory goes before it. */
  memoryRoom(own: Contender): { bytes: number; hasTurn: boolean } {
    const sharing = this.#sharingMemory;
    const equalBytes = this.capacityBytes / (sharing.length + 1);
    let freeBytes = this.capacityBytes - own.held;
    const contenders: Contender[] = [];
    for (const { reservedBytes, knownBytes, heldBytes, waiting } of sharing) {
      // A mere guess may take no more than an equal share from this node, because it may stand for hours.
      const held = Math.max(heldBytes, knownBytes, Math.min(reservedBytes, equalBytes));
      freeBytes -= held;
      if (waiting?.scope === (this.#reading.scope ?? "")) contenders.push({ ...waiting, held });
    }
    return { bytes: fairRoom(freeBytes, own, contenders), hasTurn: hasTurn(own, contenders) };
  }

  /**
   * How many of `cores` are left to this node. A neighbour keeps what it uses, but only up to an equal share, and gets
   * that share if it wants more.
   */
  coresLeft(cores: number): number {
    const sharing = this.#sharingCores;
    const ofPrograms = sharing.reduce((rest, other) => rest - other.cores, this.#machine.externalCores);
    const ofNodes = cores - Math.max(0, ofPrograms);
    const equal = ofNodes / (sharing.length + 1);
    return sharing.reduce((left, other) => left - (other.wantsCores ? equal : Math.min(other.cores, equal)), ofNodes);
  }

  /** Tells the neighbours what this node uses, or that it uses nothing worth telling. */
  publish(use: NodeUse | undefined): void {
    const { neighbours, memoryScopes = [], coreScope = "" } = this.#machine;
    const waiting = use?.waiting && { ...use.waiting, scope: this.#reading.scope ?? "" };
    this.#publishedBytes = use?.reservedBytes ?? 0;
    neighbours?.publish(use && { ...use, waiting, coreScope, memoryScopes: ["", ...memoryScopes] });
  }

  /** Whether the neighbours must hear of a reservation of `bytes` before its tasks start. */
  isUnpublished(bytes: number): boolean {
    // The margin absorbs small increases, which saves most of the writes.
    return !!this.#machine.neighbours && bytes > this.#publishedBytes + (this.capacityBytes * margin.share) / 4;
  }

  /** Reads the neighbours again, and returns whether they have reserved more since the last reading. */
  hasLostRoom(): boolean {
    const reserved = (): number => this.#sharingMemory.reduce((sum, { reservedBytes }) => sum + reservedBytes, 0);
    const before = reserved();
    this.#neighbours = this.#machine.neighbours?.read() ?? [];
    return reserved() > before;
  }

  /** How many neighbours take part of the resource. */
  countNeighbours(resource: string | undefined): number {
    return resource === "memory" ? this.#sharingMemory.length : resource === "cores" ? this.#sharingCores.length : 0;
  }

  get #sharingCores(): Reservation[] {
    return this.#neighbours.filter(({ coreScope, cores }) => coreScope === this.#machine.coreScope && cores > 0);
  }

  /** The neighbours that are under the limit which leaves this node the least memory. "" names the machine. */
  get #sharingMemory(): Reservation[] {
    return this.#neighbours.filter(({ memoryScopes }) => memoryScopes.includes(this.#reading.scope ?? ""));
  }
}
