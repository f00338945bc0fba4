// Measures a node's own connection to the NATS server, by timing packets that the node sends to itself. The planner
// needs each node's connection by itself, because all the values that enter or leave the node share it. bus.ts creates
// one meter, and remote-host.ts and remote-processors.ts read it.
import { setTimeout as sleep } from "node:timers/promises";
import type { LinkCost } from "../host.ts";

export interface MeteredConnection {
  /** Sends a packet of at most `packetBytes`, which `receive` will get. */
  publish(packet: Buffer): void;
  readonly packetBytes: number;
  /** The bytes that the node has received and sent in all. */
  stats(): { inBytes: number; outBytes: number };
}

/**
 * A burst is sized to take `ms`. A longer one is measured better, since networks let a short burst pass at a higher
 * rate, but it delays the values that share the connection.
 */
const burst = { ms: 80, bytesMin: 2 ** 17, bytesMax: 2 ** 21 };
/** More samples hide more noise. Fewer follow a changing connection sooner. */
const samples = { first: 3, max: 7 };
/** Streams that ask within this time share one measurement. */
const freshMs = 150;
const timeoutMs = 10_000;

export class BusMeter {
  readonly #connection: MeteredConnection;
  readonly #costs: LinkCost[] = [];
  #burstBytes = burst.bytesMin;
  #measuring: Promise<void> | undefined;
  #measuredAt = -Infinity;
  #lastBurst = 0;
  #onLastPacket: (() => void) | undefined;

  constructor(connection: MeteredConnection) {
    this.#connection = connection;
  }

  /** The time for a value to get to the server and back. It is undefined if no packet has ever come back. */
  async measure(): Promise<LinkCost | undefined> {
    if (performance.now() - this.#measuredAt > freshMs)
      await (this.#measuring ??= this.#addSamples().finally(() => (this.#measuring = undefined)));
    // The minimum is the best estimate, because other work only ever adds time.
    const least = (field: keyof LinkCost): number => Math.min(...this.#costs.map((cost) => cost[field]));
    return this.#costs.length > 0 ? { fixedMs: least("fixedMs"), msPerByte: least("msPerByte") } : undefined;
  }

  /** The last packet of a burst holds only the burst's number. */
  receive(packet: Buffer): void {
    if (packet.length === 4 && packet.readUInt32LE() === this.#lastBurst) this.#onLastPacket?.();
  }

  async #addSamples(): Promise<void> {
    // The first burst only finds the size for the others.
    if (this.#costs.length === 0) await this.#sample();
    do {
      const cost = await this.#sample();
      if (!cost) return;
      if (this.#costs.push(cost) > samples.max) this.#costs.shift();
    } while (this.#costs.length < samples.first);
    this.#measuredAt = performance.now();
  }

  async #sample(): Promise<LinkCost | undefined> {
    const fixedMs = await this.#time(0);
    if (fixedMs === undefined) return undefined;
    const before = { ...this.#connection.stats() };
    const ms = await this.#time(this.#burstBytes);
    if (ms === undefined) return undefined;
    // Other values that crossed meanwhile count too, or a busy connection would seem slow.
    const after = this.#connection.stats();
    const bytes = Math.max(after.inBytes - before.inBytes, after.outBytes - before.outBytes);
    const leastFixedMs = Math.min(fixedMs, ...this.#costs.map((cost) => cost.fixedMs));
    // At least a tenth of the time is charged to the bytes, so the cost of a byte is always positive.
    const msPerByte = Math.max(ms - leastFixedMs, ms / 10) / bytes;
    this.#burstBytes = Math.min(burst.bytesMax, Math.max(burst.bytesMin, burst.ms / msPerByte));
    return { fixedMs, msPerByte };
  }

  /** Resolves to undefined if the burst does not come back. */
  async #time(bytes: number): Promise<number | undefined> {
    const connection = this.#connection;
    // With small packets, the burst comes back while it is still being sent.
    const filler = Buffer.alloc(Math.min(connection.packetBytes, 2 ** 15));
    const last = Buffer.alloc(4);
    last.writeUInt32LE(++this.#lastBurst);
    const sentAt = performance.now();
    for (let sent = 0; sent < bytes; sent += filler.length) connection.publish(filler);
    connection.publish(last);
    const back = new Promise<number>((resolve) => (this.#onLastPacket = () => resolve(performance.now() - sentAt)));
    return Promise.race([back, sleep(timeoutMs, undefined, { ref: false })]);
  }
}
