import { setTimeout as sleep } from "node:timers/promises";
import { FlyballError, InputError } from "../values/errors.ts";
import { checkStreamable } from "../workflow/modes.ts";
import { newest } from "../workflow/versions.ts";
import type { StreamHost } from "./host.ts";
import { LocalSites } from "./local-sites.ts";
import { Loan } from "./transport/nats/loan.ts";
import { Permits } from "./permits.ts";
import type { Session, StreamRequest } from "./session.ts";
import { canServe, labelsOf } from "./territory.ts";

export interface StreamingOptions extends Omit<StreamHost, "permits" | "sites"> {
  slots: number;
  /** There is something for the node's next batch. */
  wake(): void;
  /** The controller should hear of `wanted` soon. */
  demandChanged(): void;
}

/** All that a node does for streams: it owns some, and lends processors to those of other nodes. */
export class Streaming {
  readonly permits: Permits;
  readonly sites: LocalSites;
  /** Where other nodes can reach it, if it lends. */
  readonly address: string | undefined;
  readonly #host: StreamHost;
  readonly #sessions = new Map<string, Session>();
  readonly #loans = new Set<Loan>();
  #stopping = false;

  /** With `lends`, other nodes' streams may have processors here. */
  constructor(options: StreamingOptions, lends: boolean) {
    const { store, name, slots, keeper, bus, wake, demandChanged } = options;
    this.permits = new Permits(store.permits, wake);
    this.sites = new LocalSites(name, slots, keeper, demandChanged);
    this.#host = { ...options, permits: this.permits, sites: this.sites };
    if (!lends) return;
    this.address = bus?.address;
    bus?.accept((link) => {
      if (this.#stopping) return link.close();
      const loan: Loan = new Loan(link, this.#host, () => this.#loans.delete(loan));
      this.#loans.add(loan);
    });
  }

  get inFlight(): number {
    return [...this.#sessions.values()].reduce((sum, session) => sum + session.inFlight, 0);
  }

  /** The workflow of that name as this node has it, if it can be a stream here. */
  find(name: string, { hash, version }: { hash?: string; version?: string } = {}): StreamRequest["workflow"] {
    const { graphs, labels, bus } = this.#host;
    const named = [...graphs]
      .map(([own, graph]) => ({ hash: own, graph }))
      .filter(({ graph }) => graph.name === name && graph.version === (version ?? graph.version));
    const found = named.find((one) => one.hash === hash) ?? newest(named)[0];
    if (!found)
      throw new InputError(
        `a stream runs on the engine's own code, and none of the files given to open() has a workflow "${name}"${version === undefined ? "" : " of that version"}`,
      );
    const { graph } = found;
    checkStreamable(graph);
    if (!bus && !canServe(graph, labels))
      throw new InputError(
        `a stream of "${name}" needs the labels ${labelsOf(graph)}; give them to this node, or reach nodes that have them with NATS`,
      );
    return found;
  }

  /** The session must be read from, or stopped. */
  async open(request: StreamRequest): Promise<Session> {
    // Most nodes never own a stream, and the planner takes a while to load.
    const { Session } = await import("./session.ts");
    const { id } = request;
    if (this.#stopping) throw new FlyballError("the engine is closed");
    if (this.#sessions.has(id))
      throw new InputError(`the stream ${id} is running here already; stop it first, or choose another id`);
    const session = new Session(this.#host, request, () => this.#sessions.delete(id));
    this.#sessions.set(id, session);
    return session;
  }

  /** Its own streams store the items under way, and other nodes' move off. What outlasts `drainMs` is killed. */
  async stop(drainMs: number): Promise<void> {
    this.#stopping = true;
    const over = new AbortController();
    const deadline = sleep(Math.min(drainMs, 2 ** 31 - 1), undefined, over).catch(() => {});
    await Promise.all([
      ...[...this.#sessions.values()].map((session) => session.stop("interrupted", drainMs)),
      ...[...this.#loans].map((loan) => Promise.race([loan.recall(), deadline]).then(() => loan.end())),
    ]);
    over.abort();
  }

  /** The node's lease is gone, and with it the permits that its tasks hold. */
  revoked(): void {
    this.sites.cutAll("was killed when its node lost its lease");
  }

  /** It does not wait for its streams' last commits, since the store may be away. */
  async close(): Promise<void> {
    void this.stop(0);
    for (const loan of this.#loans) loan.end();
    await Promise.all([this.#host.keeper.close(), this.#host.bus?.close()]);
  }
}
