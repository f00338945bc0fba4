// A node's connection to NATS, over which it opens and accepts links to other nodes. A link is an ordered connection
// between two nodes, whose messages are cut into packets (link.ts). Node discovery opens links and `Streaming` accepts
// them. Only a node that is given a NATS server loads this file.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Msg, NatsConnection } from "@nats-io/transport-node";
import { messageOf } from "../../../values/errors.ts";
import { BusMeter } from "./bus-meter.ts";
import { connectTo, isUnreachable } from "./connect.ts";
import { Link, opensLink, heartbeatMs } from "./link.ts";

/** Smaller than a server's usual maximum, so that a large value is read at one end while it is written at the other. */
const packetBytesMax = 64 * 1024;
/** The service that a stream's owner calls, and the name in place of a link's id to which a node sends its own probes. */
const [hostService, meterId] = ["host", "meter"];
const retryMs = 250;

type Connected = Awaited<ReturnType<typeof connectTo>>;

function newToken(): string {
  return randomBytes(12).toString("hex");
}

function serviceOf(linkId: string): string {
  return linkId.split("-")[0]!;
}

/** With `mayWait`, a server that does not answer is no error, and the bus connects once it does. */
export async function openBus(url: string, notice: (message: string) => void, mayWait = false): Promise<Bus> {
  // -1 means that the client never gives up.
  const options = { maxReconnectAttempts: -1, reconnectTimeWait: retryMs, ignoreAuthErrorAbort: true };
  const connect = (): Promise<Connected> => connectTo(url, options);
  const connected = await connect().catch((error: unknown) => {
    if (!mayWait || !isUnreachable(error)) throw error;
    notice(`${messageOf(error)}; streams use only their own nodes until it answers`);
    return undefined;
  });
  const bus = new Bus(notice);
  if (connected) bus.attach(connected);
  else void bus.connectLater(connect);
  return bus;
}

/**
 * Each end of a link listens on the NATS subject `flyball.ADDRESS.LINK`: its node's address, and the link's id. The id
 * begins with the name of a service, which says who accepts the link.
 */
export class Bus {
  /** Other nodes read this address from the store. */
  readonly address = newToken();
  isConnected = false;
  readonly meter: BusMeter;
  #connection: NatsConnection | undefined;
  readonly #notice: (message: string) => void;
  readonly #closed = new AbortController();
  readonly #links = new Map<string, Pick<Link<never, never>, "receive" | "heartbeat" | "fail">>();
  readonly #timer = setInterval(() => this.#links.forEach((link) => link.heartbeat()), heartbeatMs);
  readonly #services = new Map<string, (link: Link<unknown, never>) => void>();

  constructor(notice: (message: string) => void) {
    this.#notice = notice;
    const packetBytes = (): number => this.#packetBytes;
    this.meter = new BusMeter({
      publish: (packet) =>
        void (this.isConnected && this.#connection!.publish(`flyball.${this.address}.${meterId}`, packet)),
      get packetBytes() {
        return packetBytes();
      },
      stats: () => this.#connection?.stats() ?? { inBytes: 0, outBytes: 0 },
    });
  }

  attach({ connection, hosts }: Connected): void {
    this.#connection = connection;
    this.isConnected = true;
    connection.subscribe(`flyball.${this.address}.*`, {
      // An error also arrives as a status, where it is reported.
      callback: (error, message) => void (error || this.#receive(message)),
    });
    void this.#watchStatus(hosts, this.#notice);
  }

  /** Tries until it succeeds or the bus is closed. From then on, the NATS client reconnects by itself. */
  async connectLater(connect: () => Promise<Connected>): Promise<void> {
    for (let reported = ""; await sleep(retryMs, true, { signal: this.#closed.signal }).catch(() => false);) {
      try {
        const connected = await connect();
        if (this.#closed.signal.aborted) return await connected.connection.close();
        this.#notice(`the NATS server at ${connected.hosts} answers now`);
        return this.attach(connected);
      } catch (error) {
        if (!isUnreachable(error) && messageOf(error) !== reported) this.#notice((reported = messageOf(error)));
      }
    }
  }

  openLink<Out, In>(address: string, service = hostService): Link<Out, In> {
    const id = `${service}-${newToken()}`;
    return this.#createLink(id, `flyball.${address}.${id}`, true);
  }

  /** Returns a function that ends the service and breaks its links. A new listener for the service does that too. */
  accept<Out, In>(listener: (link: Link<Out, In>) => void, service = hostService): () => void {
    this.#endService(service);
    this.#services.set(service, listener as (link: unknown) => void);
    return () => void (this.#services.get(service) === (listener as unknown) && this.#endService(service));
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.isConnected = false;
    this.#closed.abort();
    await this.#connection?.close();
  }

  get #packetBytes(): number {
    return Math.min(packetBytesMax, this.#connection?.info?.max_payload ?? Infinity);
  }

  #endService(service: string): void {
    if (!this.#services.delete(service)) return;
    for (const [id, link] of this.#links) if (serviceOf(id) === service) link.fail("was closed at this end");
  }

  /** The caller is the end that opens the link. */
  #createLink<Out, In>(id: string, subject: string, isCaller: boolean): Link<Out, In> {
    // With a reply subject, the server itself answers with an empty packet once nobody listens at the other end.
    const options = { reply: `flyball.${this.address}.${id}` };
    const publish = (packet: Buffer): void =>
      void (this.isConnected && this.#connection!.publish(subject, packet, options));
    const links = this.#links;
    const transport = {
      publish,
      onClose: () => links.delete(id),
      linkCount: () => links.size,
      packetBytes: this.#packetBytes,
    };
    const link = new Link<Out, In>(transport, isCaller);
    this.#links.set(id, link);
    return link;
  }

  #receive({ subject, reply, data }: Msg): void {
    const id = subject.slice(subject.lastIndexOf(".") + 1);
    const packet = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
    if (id === meterId) return this.meter.receive(packet);
    // A packet for an unknown link either opens that link, or gets an empty reply, which means "closed".
    if (!this.#links.has(id) && reply && packet.length > 0 && this.isConnected) {
      const onLink = this.#services.get(serviceOf(id));
      if (opensLink(packet) && onLink) onLink(this.#createLink(id, reply, false));
      else this.#connection!.publish(reply);
    }
    this.#links.get(id)?.receive(packet);
  }

  async #watchStatus(servers: string, notice: (message: string) => void): Promise<void> {
    // A refusal is repeated for each packet, link and reconnection, so it is reported only once.
    const reported = new Set<string>();
    for await (const status of this.#connection!.status()) {
      const { type } = status;
      if (type === "error") {
        const refusal = status.error.message.replace(/flyball\.[^"\s]+/, "flyball.>");
        if (!reported.has(refusal)) notice(`the NATS server at ${servers} refused this node: ${refusal}`);
        reported.add(refusal);
      } else if (type === "reconnect") {
        this.isConnected = true;
        reported.clear();
        notice(`the NATS server at ${servers} answers again`);
      } else if ((type === "disconnect" || type === "close") && this.isConnected) {
        this.isConnected = false;
        notice(`the NATS server at ${servers} is not available; streams use only their own nodes until it is back`);
        for (const link of this.#links.values()) link.fail("lost its NATS server");
      }
    }
  }
}
