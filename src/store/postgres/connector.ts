// Makes the `pg` clients of the pools (connections.ts) and of the listener (notifier.ts). It adds two things that `pg`
// lacks: TLS when the server offers it, and overlapping attempts on a host with several addresses.
import { isIP, type Socket } from "node:net";
import pg from "pg";
import { dial } from "./dial.ts";

/**
 * The timeout for connecting. The first allows for a database that has to wake up. After a success it is `min`, which
 * is less than the time in which a silent node loses its lease, and it doubles up to `max` each time that it expires.
 */
const connectMs = { first: 20_000, min: 3000, max: 12_000 };
/** After the server has declined TLS, new connections do not ask for it for this long. */
const plaintextMs = 1000;
const tlsParameters = ["sslmode", "ssl", "sslcert", "sslkey", "sslrootcert", "sslnegotiation"];

/** `pg` would return `bigint` and `numeric` values as strings. */
const types = {
  getTypeParser: (oid: number) =>
    oid === pg.types.builtins.INT8 || oid === pg.types.builtins.NUMERIC
      ? Number
      : (pg.types.getTypeParser(oid) as unknown),
} as pg.CustomTypesConfig;

export function socketOf(client: pg.ClientBase): Socket {
  return (client as pg.Client).connection.stream as Socket;
}

/** Whether the user has said how to use TLS. If not, TLS is tried and is optional. */
function choosesTls(url: string): boolean {
  const params = new URLSearchParams(url.split(/\?(.*)/s)[1]);
  return tlsParameters.some((name) => params.get(name)) || !!process.env.PGSSLMODE || !!pg.defaults.ssl;
}

/**
 * Whether the server has no TLS, shares no TLS version with us, or has no rule in pg_hba.conf that admits TLS. A wrong
 * password does not count, since another attempt would only send it unencrypted.
 */
function declinesTls(error: NodeJS.ErrnoException): boolean {
  if (error instanceof pg.DatabaseError) return error.code === "28000";
  return /^(ERR_SSL_|EPROTO$)/.test(error.code ?? "") || error.message.includes("SSL connection");
}

class TlsDeclinedError extends Error {}

type ConnectCallback = (error: Error | null, client?: pg.Client) => void;

class PostgresClient extends pg.Client {
  readonly #timeoutMs: number;
  readonly #tlsIsOptional: boolean;

  constructor(url: string, timeoutMs: number, tlsIsOptional: boolean) {
    super({
      connectionString: url,
      ssl: tlsIsOptional ? { rejectUnauthorized: false } : undefined,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      application_name: "flyball",
      types,
    });
    this.#timeoutMs = timeoutMs;
    this.#tlsIsOptional = tlsIsOptional;
    // A broken connection shows in the next call that uses it.
    this.on("error", () => {});
  }

  /** The pool passes a callback, and all other callers take the promise. */
  override connect(): Promise<pg.Client>;
  override connect(callback: unknown): void;
  override connect(callback?: unknown): Promise<pg.Client> | void {
    if (!callback) return this.#connect();
    this.#connect().then((client) => (callback as ConnectCallback)(null, client), callback as ConnectCallback);
  }

  /** The timeout is kept here, since the pool's own would also count the wait for a free connection. */
  async #connect(): Promise<pg.Client> {
    const timer = setTimeout(() => socketOf(this).destroy(new Error("timeout expired")), this.#timeoutMs);
    try {
      // Only a host name can have several addresses. A host that begins with "/" is a Unix socket.
      if (!isIP(this.host) && !this.host.startsWith("/")) await this.#dial();
      return await super.connect();
    } catch (error) {
      socketOf(this).destroy();
      throw this.#tlsIsOptional && declinesTls(error as Error) ? new TlsDeclinedError("", { cause: error }) : error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Replaces the client's unused socket with a connected one. Destroying the unused socket ends the attempts. */
  async #dial(): Promise<void> {
    const stop = new AbortController();
    const abort = (reason: unknown): void => stop.abort(reason instanceof Error ? reason : undefined);
    const unused = socketOf(this).on("error", abort).on("close", abort);
    const stream = await dial(this.host, this.port, stop.signal);
    if (unused.destroyed) {
      stream.destroy();
      throw unused.errored ?? new Error("the connection was closed");
    }
    // `pg` calls `connect` and waits for the event "connect". The socket is connected already, so both are imitated.
    stream.connect = () => (process.nextTick(() => stream.emit("connect")), stream);
    Object.assign(this.connection, { stream });
  }
}

export class Connector {
  /** A client of this class must be made and connected within `open`. */
  readonly Client: new () => pg.Client;
  #timeoutMs = connectMs.first;
  #plaintextUntil = 0;

  constructor(url: string) {
    const isTlsChosen = choosesTls(url);
    const settings = (): [number, boolean] => [
      this.#timeoutMs,
      !isTlsChosen && performance.now() >= this.#plaintextUntil,
    ];
    this.Client = class extends PostgresClient {
      constructor() {
        super(url, ...settings());
      }
    };
  }

  /** Calls `connect`, and calls it again without TLS if TLS was optional and the server declined it. */
  async open<T>(connect: () => Promise<T>): Promise<T> {
    const startedAt = performance.now();
    for (let declined: unknown; ;) {
      try {
        const client = await connect();
        this.#timeoutMs = connectMs.min;
        return client;
      } catch (error) {
        if (error instanceof TlsDeclinedError) {
          declined = error.cause;
          this.#plaintextUntil = performance.now() + plaintextMs;
          continue;
        }
        // A failure that took about as long as the timeout counts as a timeout.
        if (performance.now() - startedAt > 0.9 * this.#timeoutMs)
          this.#timeoutMs = Math.min(connectMs.max, 2 * this.#timeoutMs);
        if (!(declined instanceof pg.DatabaseError) || declined.message === (error as Error).message) throw error;
        throw new Error(`with TLS: ${declined.message}; without: ${(error as Error).message}`, { cause: error });
      }
    }
  }
}
