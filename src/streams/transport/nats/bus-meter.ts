// Measures a node's own connection to the NATS server, by timing packets that the node sends to itself. The planner
// needs each node's connection by itself, because all the values that enter or leave the node share it. bus.ts creates
// one meter, and remote-host.ts and remote-processors.ts read it.
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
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

/** The time of a small packet, and then the time of a burst, with the bytes that crossed in it. */
interface Sample {
  fixedMs: number;
  ms: number;
  bytes: number;
}

/**
 * The minimum is the best estimate, because other work only ever adds time. `idleFixedMs` is the least time that a small
 * packet ever took. While a stream fills the connection, all the recent ones have waited in its queue.
 */
function costOf(all: readonly Sample[], idleFixedMs: number): LinkCost {
  const fixedMs = Math.min(...all.map((sample) => sample.fixedMs));
  // A burst that was sized from a delayed sample is too short to trust.
  const bytesMin = Math.min(burst.bytesMax, Math.max(...all.map(({ bytes }) => bytes))) / 2;
  // At least a tenth of the time is charged to the bytes, so the cost of a byte is always positive.
  const costs = all.flatMap(({ ms, bytes }) =>
    bytes >= bytesMin ? [Math.max(ms - idleFixedMs, ms / 10) / bytes] : [],
  );
  return { fixedMs, msPerByte: Math.min(...costs) };
}

export class BusMeter {
  readonly #connection: MeteredConnection;
  readonly #samples: Sample[] = [];
  #burstBytes = burst.bytesMin;
  #idleFixedMs = Infinity;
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
    return this.#samples.length > 0 ? costOf(this.#samples, this.#idleFixedMs) : undefined;
  }

  /** The last packet of a burst holds only the burst's number. */
  receive(packet: Buffer): void {
    if (packet.length === 4 && packet.readUInt32LE() === this.#lastBurst) this.#onLastPacket?.();
  }

  async #addSamples(): Promise<void> {
    // The first burst only finds the size for the others.
    if (this.#samples.length === 0) await this.#sample();
    do {
      const sample = await this.#sample();
      if (!sample) return;
      if (this.#samples.push(sample) > samples.max) this.#samples.shift();
    } while (this.#samples.length < samples.first);
    this.#measuredAt = performance.now();
  }

  async #sample(): Promise<Sample | undefined> {
    const connection = this.#connection;
    // Other values that cross meanwhile count too, or a busy connection would seem slow. But a byte counts as sent
    // when it is queued, so only those between the small packet and the end of the burst have crossed in the burst's time.
    const sentBefore = connection.stats().outBytes;
    const activeBefore = performance.eventLoopUtilization().active;
    const fixedMs = await this.#time(0);
    if (fixedMs === undefined) return undefined;
    this.#idleFixedMs = Math.min(this.#idleFixedMs, fixedMs);
    // Bytes that have already arrived are read first, since they crossed before the burst.
    await setImmediate();
    const receivedBefore = connection.stats().inBytes;
    // A busy thread sees the small packet late, and the values behind it may have crossed by then.
    const hasOthers = connection.stats().outBytes - sentBefore > connection.packetBytes;
    const lateMs = hasOthers ? performance.eventLoopUtilization().active - activeBefore : 0;
    const back = this.#time(this.#burstBytes);
    const sent = connection.stats().outBytes - sentBefore;
    const ms = await back;
    if (ms === undefined) return undefined;
    const bytes = Math.max(sent, connection.stats().inBytes - receivedBefore);
    const sample = { fixedMs, ms: ms + lateMs, bytes };
    const { msPerByte } = costOf([...this.#samples, sample], this.#idleFixedMs);
    this.#burstBytes = Math.min(burst.bytesMax, Math.max(burst.bytesMin, burst.ms / msPerByte));
    return sample;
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
