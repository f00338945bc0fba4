// Carries messages of any size between two nodes, over packets that may be lost. bus.ts creates links and calls their
// `heartbeat`. The caller is the end that opens the link (remote-host.ts), and the callee accepts it
// (remote-processors.ts).
import { encodeFrame, frameReader } from "../../../worker/protocol.ts";

/**
 * A packet has its kind (1 byte), the sender's counts of bytes sent before it and of bytes received (8 bytes each), the
 * credit that it gives the other end (4 bytes), and then any data.
 */
const packetKinds = { open: 1, data: 2 };
const headerBytes = 21;
/**
 * A link's credit is the most bytes that may be unconfirmed. NATS has no backpressure, and cuts off a reader that falls
 * 64 MiB behind. All of a node's links share one connection, so the receiving node divides `node` among them. More credit
 * fills a long link better, but heartbeats may wait behind it. A link has `first` until the other end has answered.
 */
export const creditBytes = { node: 2 ** 23, max: 2 ** 20, first: 2 ** 14 };
export const heartbeatMs = 250;
/**
 * How many heartbeats may pass without a packet before the link breaks. Each end counts its own heartbeats, so that a
 * pause of this process is not blamed on the other. The caller gives up sooner, because its items are waiting. The
 * callee must wait longer, because the caller's thread also runs user code.
 */
export const missedHeartbeatsMax = { caller: 6, callee: 20 };

/** What a link needs from its node's connection. */
export interface LinkTransport {
  /** Publishing an empty packet tells the other end that the link is closed. */
  publish(packet: Buffer): void;
  onClose(): void;
  /** How many links share the connection at present. */
  linkCount(): number;
  packetBytes: number;
}

export function opensLink(packet: Buffer): boolean {
  return packet[0] === packetKinds.open;
}

/**
 * A link delivers every message in order, or breaks. It never sends a packet again, because the stream recovers better
 * with a new plan from its last commit.
 */
export class Link<Out, In> {
  onMessage: (message: In, blobs: Buffer[]) => void = () => {};
  /** Not called after `close`. The cause must continue the words "the link", as in "stopped answering". */
  onBreak: (cause: string) => void = () => {};
  readonly #transport: LinkTransport;
  readonly #missedHeartbeatsMax: number;
  /** Takes the bytes as they come, and calls back with each whole message. A frame is one encoded message. */
  readonly #read = frameReader<In>((message, blobs) => this.#isClosed || this.onMessage(message, blobs));
  readonly #queue: Buffer[] = [];
  #nextKind: number;
  #sentBytes = 0;
  #ackedBytes = 0;
  #receivedBytes = 0;
  /** How many of the received bytes have been confirmed to the other end. */
  #reportedBytes = 0;
  /** The credit that this end has, and the credit that it last gave. */
  #credit = creditBytes.first;
  #givenCredit = creditBytes.first;
  #missedHeartbeats = 0;
  #isClosed = false;

  /** The caller sends the first packet. */
  constructor(transport: LinkTransport, isCaller: boolean) {
    this.#transport = transport;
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
    // Even a heartbeat says how much was sent before it, so the loss of the last packet is noticed too.
    if (packet.readDoubleLE(1) !== this.#receivedBytes) return this.fail("lost a message");
    this.#missedHeartbeats = 0;
    this.#ackedBytes = packet.readDoubleLE(9);
    this.#credit = packet.readUInt32LE(17);
    this.#receivedBytes += packet.length - headerBytes;
    try {
      if (packet.length > headerBytes) this.#read(packet.subarray(headerBytes));
    } catch (error) {
      if (!(error instanceof SyntaxError || error instanceof RangeError)) throw error;
      return this.fail("carried a message that cannot be read");
    }
    this.#sendQueued();
    // Confirm the received bytes well before the sender has used its credit and has to stop.
    if (this.#receivedBytes - this.#reportedBytes > this.#givenCredit / 4) this.#sendPacket();
  }

  heartbeat(): void {
    if (++this.#missedHeartbeats > this.#missedHeartbeatsMax) this.fail("stopped answering");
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
    this.#transport.publish(Buffer.alloc(0));
    this.#transport.onClose();
  }

  #sendQueued(): void {
    for (let next, room; (next = this.#queue[0]) && (room = this.#ackedBytes + this.#credit - this.#sentBytes) > 0;) {
      const bytes = Math.min(room, this.#transport.packetBytes - headerBytes);
      if (next.length > bytes) this.#queue[0] = next.subarray(bytes);
      else this.#queue.shift();
      this.#sendPacket(next.subarray(0, bytes));
    }
  }

  #sendPacket(data: Buffer = Buffer.alloc(0)): void {
    if (this.#isClosed) return;
    const packet = Buffer.allocUnsafe(headerBytes + data.length);
    packet[0] = this.#nextKind;
    packet.writeDoubleLE(this.#sentBytes, 1);
    packet.writeDoubleLE(this.#receivedBytes, 9);
    this.#givenCredit = Math.min(creditBytes.max, Math.ceil(creditBytes.node / this.#transport.linkCount()));
    packet.writeUInt32LE(this.#givenCredit, 17);
    packet.set(data, headerBytes);
    this.#nextKind = packetKinds.data;
    this.#sentBytes += data.length;
    this.#reportedBytes = this.#receivedBytes;
    this.#transport.publish(packet);
  }
}
