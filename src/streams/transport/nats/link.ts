import { encodeFrame, frameReader } from "../../../worker/protocol.ts";

/** A packet is a kind, the sender's count of bytes sent before it and of bytes received, and then any data. */
const kinds = { open: 1, data: 2 };
const headerBytes = 17;
/**
 * The most that may be unconfirmed. NATS has no backpressure, and cuts off a reader that falls 64 MiB behind. All of a
 * node's links share one connection, so each one's pulses also wait behind this much of every other's.
 */
export const creditBytes = 2 ** 20;
export const pulseMs = 250;
/**
 * Counted in pulses of our own, so that a pause of this process is not blamed on the other. The caller's items are
 * waiting. The other end can afford patience, and needs it: the caller's thread also runs its user's loop.
 */
export const silentPulses = { caller: 6, called: 20 };

export function opensLink(packet: Buffer): boolean {
  return packet[0] === kinds.open;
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
  readonly #released: () => void;
  readonly #chunkBytes: number;
  readonly #silenceMax: number;
  readonly #read = frameReader<In>((message, blobs) => this.#over || this.onMessage(message, blobs));
  readonly #queue: Buffer[] = [];
  #kind: number;
  #sent = 0;
  #confirmed = 0;
  #received = 0;
  /** As much of `#received` as the other end has been told. */
  #told = 0;
  #silence = 0;
  #over = false;

  /** An empty packet says that there is no such link. The end that `calls` speaks first. */
  constructor(publish: (packet: Buffer) => void, released: () => void, packetBytesMax: number, calls: boolean) {
    this.#publish = publish;
    this.#released = released;
    this.#chunkBytes = packetBytesMax - headerBytes;
    this.#silenceMax = calls ? silentPulses.caller : silentPulses.called;
    this.#kind = calls ? kinds.open : kinds.data;
  }

  send(message: Out, blobs?: readonly Buffer[]): void {
    if (this.#over) return;
    this.#queue.push(encodeFrame<Out>(message, blobs));
    this.#flow();
  }

  receive(packet: Buffer): void {
    if (packet.length < headerBytes) return this.fail("was closed at its other end");
    // Even a pulse says how much came before it, so the loss of a last packet shows too.
    if (packet.readDoubleLE(1) !== this.#received) return this.fail("lost a message");
    this.#silence = 0;
    this.#confirmed = packet.readDoubleLE(9);
    this.#received += packet.length - headerBytes;
    try {
      if (packet.length > headerBytes) this.#read(packet.subarray(headerBytes));
    } catch (error) {
      if (!(error instanceof SyntaxError || error instanceof RangeError)) throw error;
      return this.fail("carried a message that cannot be read");
    }
    this.#flow();
    if (this.#received - this.#told > creditBytes / 4) this.#emit();
  }

  pulse(): void {
    if (++this.#silence > this.#silenceMax) this.fail("has gone silent");
    else this.#emit();
  }

  fail(cause: string): void {
    if (this.#over) return;
    this.close();
    this.onBreak(cause);
  }

  close(): void {
    if (this.#over) return;
    this.#over = true;
    this.#queue.length = 0;
    this.#publish(Buffer.alloc(0));
    this.#released();
  }

  #flow(): void {
    for (let next; (next = this.#queue[0]) && this.#sent - this.#confirmed < creditBytes;) {
      if (next.length > this.#chunkBytes) this.#queue[0] = next.subarray(this.#chunkBytes);
      else this.#queue.shift();
      this.#emit(next.subarray(0, this.#chunkBytes));
    }
  }

  #emit(data: Buffer = Buffer.alloc(0)): void {
    if (this.#over) return;
    const packet = Buffer.allocUnsafe(headerBytes + data.length);
    packet[0] = this.#kind;
    packet.writeDoubleLE(this.#sent, 1);
    packet.writeDoubleLE(this.#received, 9);
    packet.set(data, headerBytes);
    this.#kind = kinds.data;
    this.#sent += data.length;
    this.#told = this.#received;
    this.#publish(packet);
  }
}
