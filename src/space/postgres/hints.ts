import { randomUUID } from "node:crypto";
import type pg from "pg";
import { clientClass, socketOf } from "./connections.ts";

const probeMs = 1000;
const recheckMs = 30_000;
/** How often watchers are woken while notifications do not arrive, as behind a transaction pooler. */
const deafPollMs = 100;

/** Wakes watchers when someone else has written, by LISTEN where that is seen to work and by the clock where not. */
export class Hints {
  /** What this process sends, so that it can pass over its own notifications. */
  readonly sender = randomUUID();
  readonly #url: string;
  readonly #channel: string;
  readonly #notify: (payload: string) => Promise<unknown>;
  readonly #listeners = new Set<() => void>();
  #client: pg.Client | undefined;
  #heard = false;
  #timer: NodeJS.Timeout | undefined;
  #poller: NodeJS.Timeout | undefined;
  #state: "new" | "open" | "closed" = "new";

  constructor(url: string, channel: string, notify: (payload: string) => Promise<unknown>) {
    this.#url = url;
    this.#channel = channel;
    this.#notify = notify;
  }

  watch(listener: () => void): () => void {
    this.#listeners.add(listener);
    if (this.#state === "new") {
      this.#state = "open";
      void this.#check();
    }
    return () => this.#listeners.delete(listener);
  }

  wake(): void {
    for (const listener of this.#listeners) listener();
  }

  close(): void {
    this.#state = "closed";
    clearTimeout(this.#timer);
    clearInterval(this.#poller);
    this.#hangUp();
  }

  /** Listens, and sends itself a notification to see whether it hears. */
  async #check(): Promise<void> {
    this.#heard = false;
    if (!this.#client) this.#deaf();
    try {
      if (!this.#client) await this.#listen();
      await this.#notify(this.sender);
      this.#later(probeMs, () => {
        if (!this.#heard) this.#deaf();
        this.#later(recheckMs, () => void this.#check());
      });
    } catch {
      this.#broken();
    }
  }

  async #listen(): Promise<void> {
    const client = new (clientClass(this.#url))();
    this.#client = client;
    client.on("end", () => this.#client === client && this.#broken());
    client.on("notification", ({ payload }) => {
      this.#heard = true;
      if (payload !== this.sender || this.#poller) this.wake();
      this.#poller = void clearInterval(this.#poller);
    });
    await client.connect();
    socketOf(client).unref();
    await client.query(`LISTEN "${this.#channel}"`);
  }

  #broken(): void {
    this.#deaf();
    this.#later(probeMs, () => void this.#check());
  }

  #deaf(): void {
    this.#hangUp();
    if (this.#state === "open") this.#poller ??= setInterval(() => this.wake(), deafPollMs).unref();
  }

  #hangUp(): void {
    const client = this.#client;
    this.#client = undefined;
    if (client) socketOf(client).destroy();
  }

  #later(delayMs: number, action: () => void): void {
    clearTimeout(this.#timer);
    if (this.#state === "open") this.#timer = setTimeout(action, delayMs).unref();
  }
}
