import { encodeFrame, frameReader } from "../../../worker/protocol.ts";

/** A packet is a kind, the sender's count of bytes sent before it and of bytes received, and then any data. */
const packetKinds = { open: 1, data: 2 };
const headerBytes = 17;
/**
 * The most that may be unconfirmed. NATS has no backpressure, and cuts off a reader that falls 64 MiB behind. All of a
 * node's links share one connection, so each one's pulses also wait behind this much of every other's.
 */
export const creditBytes = 2 ** 20;
export const heartbeatMs = 250;
/**
 * Counted in pulses of our own, so that a pause of this process is not blamed on the other. The caller's items are
 * waiting. The other end can afford patience, and needs it: the caller's thread also runs its user's loop.
 */
export const missedHeartbeatsMax = { caller: 6, callee: 20 };

export function opensLink(packet: Buffer): boolean {
  return packet[0] === packetKinds.open;
}

/**
 * Messages of any size between two nodes, over packets that may be lost. It delivers all in order or breaks, since the
 * stream has a better cure than sending again: a new plan, from the last commit. It keeps no time.
 */
export class Link<Out, In> {
  onMessage: (message: In, blobs: Buffer[]) => void = () => {};
  /** Not called after `close`. The cause follows "the link". */
  onBreak: (cause: string) => void = () => {};
  readonly #publish: (packet: Buffer) => void;
  readonly #onClose: () => void;
  readonly #chunkBytes: number;
  readonly #missedHeartbeatsMax: number;
  readonly #read = frameReader<In>((message, blobs) => this.#isClosed || this.onMessage(message, blobs));
  readonly #queue: Buffer[] = [];
  #nextKind: number;
  #sentBytes = 0;
  #ackedBytes = 0;
  #receivedBytes = 0;
  /** As much of `#received` as the other end has been told. */
  #reportedBytes = 0;
  #missedHeartbeats = 0;
  #isClosed = false;

  /** An empty packet says that there is no such link. The end that `calls` speaks first. */
  constructor(publish: (packet: Buffer) => void, onClose: () => void, packetBytesMax: number, isCaller: boolean) {
    this.#publish = publish;
    this.#onClose = onClose;
    this.#chunkBytes = packetBytesMax - headerBytes;
    this.#missedHeartbeatsMax = isCaller ? missedHeartbeatsMax.caller : missedHeartbeatsMax.callee;
    this.#nextKind = isCaller ? packetKinds.open : packetKinds.data;
  }

  send(message: Out, blobs?: readonly Buffer[]): void {
    if (this.#isClosed) return;
    this.#queue.push(encodeFrame<Out>(message, blobs));
    this.#sendQueued();
  }

  receive(packet: Buffer): void {
    if (packet.length < headerBytes) return this.fail("was closed at its other end");
    // Even a pulse says how much came before it, so the loss of a last packet shows too.
    if (packet.readDoubleLE(1) !== this.#receivedBytes) return this.fail("lost a message");
    this.#missedHeartbeats = 0;
    this.#ackedBytes = packet.readDoubleLE(9);
    this.#receivedBytes += packet.length - headerBytes;
    try {
      if (packet.length > headerBytes) this.#read(packet.subarray(headerBytes));
    } catch (error) {
      if (!(error instanceof SyntaxError || error instanceof RangeError)) throw error;
      return this.fail("carried a message that cannot be read");
    }
    this.#sendQueued();
    if (this.#receivedBytes - this.#reportedBytes > creditBytes / 4) this.#sendPacket();
  }

  heartbeat(): void {
    if (++this.#missedHeartbeats > this.#missedHeartbeatsMax) this.fail("has gone silent");
    else this.#sendPacket();
  }

  fail(cause: string): void {
    if (this.#isClosed) return;
    this.close();
    this.onBreak(cause);
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#queue.length = 0;
    this.#publish(Buffer.alloc(0));
    this.#onClose();
  }

  #sendQueued(): void {
    for (let next; (next = this.#queue[0]) && this.#sentBytes - this.#ackedBytes < creditBytes;) {
      if (next.length > this.#chunkBytes) this.#queue[0] = next.subarray(this.#chunkBytes);
      else this.#queue.shift();
      this.#sendPacket(next.subarray(0, this.#chunkBytes));
    }
  }

  #sendPacket(data: Buffer = Buffer.alloc(0)): void {
    if (this.#isClosed) return;
    const packet = Buffer.allocUnsafe(headerBytes + data.length);
    packet[0] = this.#nextKind;
    packet.writeDoubleLE(this.#sentBytes, 1);
    packet.writeDoubleLE(this.#receivedBytes, 9);
    packet.set(data, headerBytes);
    this.#nextKind = packetKinds.data;
    this.#sentBytes += data.length;
    this.#reportedBytes = this.#receivedBytes;
    this.#publish(packet);
  }
}
