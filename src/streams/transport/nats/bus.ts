// Loaded only by a node that is given a NATS server.
import { randomBytes } from "node:crypto";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { connect, type Msg, type NatsConnection, type TlsOptions } from "@nats-io/transport-node";
import { InputError, messageOf } from "../../../values/errors.ts";
import { Link, opensLink, pulseMs } from "./link.ts";

/** Smaller than a server's usual most, so that a large value is read at one end while it is written at the other. */
const packetBytesMax = 256 * 1024;
const retryMs = 250;

function newToken(): string {
  return randomBytes(12).toString("hex");
}

/** `url` may list the servers of a cluster, with commas, and have `user:password@` or `token@`. */
export async function openBus(url: string, notice: (message: string) => void): Promise<Bus> {
  const urls = url.split(",").map((one) => (one.includes("://") ? one.trim() : `nats://${one.trim()}`));
  // What was given is not shown: it may hold a password.
  if (!urls.every((one) => /^(nats|tls):/.test(one) && URL.canParse(one) && new URL(one).hostname))
    throw new InputError("the NATS server must be a URL such as nats://host:4222 or tls://user:password@host:4222");
  const parsed = urls.map((one) => new URL(one));
  const servers = parsed.map(({ host }) => host);
  const { username, password } = parsed.find((one) => one.username) ?? parsed[0]!;
  try {
    const [user, pass] = [username, password].map(decodeURIComponent);
    const connection = await connect({
      servers,
      name: "flyball",
      ...(pass ? { user, pass } : user && { token: user }),
      ...(parsed.some(({ protocol }) => protocol === "tls:") && { tls: tlsFor(parsed) }),
      timeout: 5000,
      maxReconnectAttempts: -1,
      reconnectTimeWait: retryMs,
      ignoreAuthErrorAbort: true,
      pingInterval: 2000,
    });
    return new Bus(connection, servers.join(", "), notice);
  } catch (error) {
    throw new InputError(`cannot use the NATS server at ${servers.join(", ")}: ${messageOf(error)}`);
  }
}

/**
 * The client gives Node no name for a server that is dialled by its address, and Node would then ask for a certificate
 * for "localhost". Such a server must show one for a host that the user listed.
 */
function tlsFor(urls: readonly URL[]): TlsOptions {
  const listed = urls.map(({ hostname }) => hostname.replace(/^\[|\]$/g, ""));
  const check = (name: string, certificate: PeerCertificate): Error | undefined => {
    const errors = (name === "localhost" ? listed : [name]).map((host) => checkServerIdentity(host, certificate));
    return errors.every(Boolean) ? errors[0] : undefined;
  };
  // The client hands all of its options to Node, though its type names only some.
  return { checkServerIdentity: check } as TlsOptions;
}

/** A node's links to others. Each end of one listens on `flyball.ADDRESS.LINK`. */
export class Bus {
  /** Other nodes learn it from the store. */
  readonly address = newToken();
  up = true;
  readonly #connection: NatsConnection;
  readonly #links = new Map<string, Pick<Link<never, never>, "receive" | "pulse" | "fail">>();
  readonly #timer = setInterval(() => this.#links.forEach((link) => link.pulse()), pulseMs);
  #accept: ((link: Link<unknown, never>) => void) | undefined;

  constructor(connection: NatsConnection, servers: string, notice: (message: string) => void) {
    this.#connection = connection;
    connection.subscribe(`flyball.${this.address}.*`, {
      // An error comes as a status too.
      callback: (error, message) => void (error || this.#hear(message)),
    });
    void this.#watch(servers, notice);
  }

  call<Out, In>(address: string): Link<Out, In> {
    const id = newToken();
    return this.#link(id, `flyball.${address}.${id}`, true);
  }

  accept<Out, In>(listener: (link: Link<Out, In>) => void): void {
    this.#accept = listener as (link: unknown) => void;
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.up = false;
    await this.#connection.close();
  }

  #link<Out, In>(id: string, subject: string, calls: boolean): Link<Out, In> {
    // With a reply subject, the server itself answers with an empty packet once nobody listens at the other end.
    const options = { reply: `flyball.${this.address}.${id}` };
    const publish = (packet: Buffer): void => void (this.up && this.#connection.publish(subject, packet, options));
    const most = Math.min(packetBytesMax, this.#connection.info?.max_payload ?? Infinity);
    const link = new Link<Out, In>(publish, () => this.#links.delete(id), most, calls);
    this.#links.set(id, link);
    return link;
  }

  #hear({ subject, reply, data }: Msg): void {
    const id = subject.slice(subject.lastIndexOf(".") + 1);
    const packet = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
    if (!this.#links.has(id) && reply && packet.length > 0 && this.up) {
      if (opensLink(packet) && this.#accept) this.#accept(this.#link(id, reply, false));
      else this.#connection.publish(reply);
    }
    this.#links.get(id)?.receive(packet);
  }

  async #watch(servers: string, notice: (message: string) => void): Promise<void> {
    // A refusal comes again for each packet, each link and each try to connect.
    const told = new Set<string>();
    for await (const status of this.#connection.status()) {
      const { type } = status;
      if (type === "error") {
        const refusal = status.error.message.replace(/flyball\.[^"\s]+/, "flyball.>");
        if (!told.has(refusal)) notice(`the NATS server at ${servers} refused this node: ${refusal}`);
        told.add(refusal);
      } else if (type === "reconnect") {
        this.up = true;
        told.clear();
        notice(`the NATS server at ${servers} answers again`);
      } else if ((type === "disconnect" || type === "close") && this.up) {
        this.up = false;
        notice(`the NATS server at ${servers} is not available; streams keep to their own nodes until it is`);
        for (const link of this.#links.values()) link.fail("lost its NATS server");
      }
    }
  }
}
