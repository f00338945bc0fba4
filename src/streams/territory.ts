import { hasLabels } from "../runs/dispatcher/lanes.ts";
import type { Member } from "../store/cluster.ts";
import { sessionFolder, sessionName } from "../store/folder.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { StreamRecord } from "../store/streams.ts";
import { newSalt } from "../values/names.ts";
import type { Graph } from "../workflow/graph.ts";
import type { StreamHost } from "./host.ts";
import { RemoteSite, type Charter } from "./transport/nats/remote-site.ts";
import type { Site } from "./site.ts";

const lookMs = 1000;

/** Any processor may be given any task, so its node needs the labels of them all. */
export function canServe({ steps }: Graph, labels: readonly string[]): boolean {
  return steps.every((step) => hasLabels(step, labels));
}

export function labelsOf({ steps }: Graph): string {
  return [...new Set(steps.flatMap(({ on = [] }) => on))].join(", ");
}

/** The nodes on which a stream can have processors: its owner, and with NATS those that have its code. */
export class Territory {
  readonly #host: StreamHost;
  readonly #graph: Graph;
  readonly #charter: Charter;
  readonly #home: Site | undefined;
  /** By address. */
  readonly #remotes = new Map<string, RemoteSite>();
  readonly #changed: () => void;
  readonly #lost: (site: Site, cause: string) => void;
  #lookAt = 0;
  #met = false;
  #closed = false;

  constructor(
    host: StreamHost,
    { hash, graph }: { hash: string; graph: Graph },
    { id, key, live, sessions, salt }: StreamRecord,
    changed: () => void,
    lost: (site: Site, cause: string) => void,
  ) {
    this.#host = host;
    this.#graph = graph;
    this.#changed = changed;
    this.#lost = lost;
    // After a crash a live stream gives its last numbers to other items, which must not pass for repeats.
    // A store that is restored from a backup repeats its count of sessions too, so each session gets a new salt.
    const sessionSalt = live && salt ? newSalt() : salt;
    const session = sessionName({ sessions, salt });
    this.#charter = {
      key,
      session,
      streamId: id,
      graph: hash,
      round: live ? sessions : 0,
      salt: sessionSalt,
    };
    const setup = { ...this.#charter, filesDir: sessionFolder(host.keeper.setup.filesDir, key, session) };
    this.#home = canServe(graph, host.labels) ? host.sites.site(setup, graph.steps, changed) : undefined;
  }

  /** The nearest first. */
  get sites(): Site[] {
    const measured = [...this.#remotes.values()].filter(({ reached }) => reached);
    return this.#home ? [this.#home, ...measured] : measured;
  }

  /** It has looked for other nodes, and reached those that it found. */
  get surveyed(): boolean {
    return !this.#host.bus || (this.#met && [...this.#remotes.values()].every(({ reached }) => reached));
  }

  get trouble(): string | undefined {
    if (this.sites.some(({ slots }) => slots > 0)) return undefined;
    const { problem } = this.#host.keeper.health;
    return this.#home && problem !== undefined
      ? `this node cannot start workers: ${problem}`
      : `no node with its code and the labels ${labelsOf(this.#graph)} is on NATS`;
  }

  tick(now: number): void {
    if (!this.#host.bus || now < this.#lookAt) return;
    this.#lookAt = Infinity;
    this.#host.store.cluster.view(SHARED_POOL).then(
      ({ members }) => this.#meet(members),
      // A store that refuses is left for the next commit to find.
      () => {},
    );
  }

  close(): void {
    this.#closed = true;
    for (const site of [this.#home, ...this.#remotes.values()]) site?.close();
  }

  #meet(members: readonly Member[]): void {
    const bus = this.#host.bus!;
    this.#lookAt = performance.now() + lookMs;
    this.#met = true;
    if (this.#closed || !bus.up) return;
    for (const { info, report } of members) {
      const { link: address, name, graphs, labels } = info;
      if (!address || address === bus.address || this.#remotes.has(address) || report?.draining) continue;
      if (!graphs.includes(this.#charter.graph) || !canServe(this.#graph, labels)) continue;
      const site: RemoteSite = new RemoteSite(bus, address, name, this.#charter, this.#changed, (cause) => {
        this.#remotes.delete(address);
        this.#lost(site, cause);
      });
      this.#remotes.set(address, site);
    }
  }
}
