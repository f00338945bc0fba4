import { hasLabels } from "../../runs/dispatcher/task-queues.ts";
import type { Member } from "../../store/cluster.ts";
import { sessionFolder, sessionName } from "../../store/folders.ts";
import { SHARED_POOL } from "../../store/records.ts";
import type { StreamRecord } from "../../store/streams.ts";
import { newSalt } from "../../values/names.ts";
import type { WorkflowGraph } from "../../workflow/graph.ts";
import type { NodeServices } from "../node-services.ts";
import { RemoteHost, type RemoteSetup } from "./nats/remote-host.ts";
import type { ProcessorHost } from "./host.ts";

const pollMs = 1000;

/** Any processor may be given any task, so its node needs the labels of them all. */
export function canServe({ steps }: WorkflowGraph, labels: readonly string[]): boolean {
  return steps.every((step) => hasLabels(step, labels));
}

export function labelsOf({ steps }: WorkflowGraph): string {
  return [...new Set(steps.flatMap(({ on = [] }) => on))].join(", ");
}

/** The nodes on which a stream can have processors: its owner, and with NATS those that have its code. */
export class NodeDiscovery {
  readonly #node: NodeServices;
  readonly #graph: WorkflowGraph;
  readonly #remoteSetup: RemoteSetup;
  readonly #local: ProcessorHost | undefined;
  /** By address. */
  readonly #remotes = new Map<string, RemoteHost>();
  readonly #onChange: () => void;
  readonly #onLoss: (host: ProcessorHost, cause: string) => void;
  #pollAt = 0;
  #hasPolled = false;
  #isClosed = false;

  constructor(
    node: NodeServices,
    { hash, graph }: { hash: string; graph: WorkflowGraph },
    { id, key, live, sessions, salt }: StreamRecord,
    onChange: () => void,
    onLoss: (host: ProcessorHost, cause: string) => void,
  ) {
    this.#node = node;
    this.#graph = graph;
    this.#onChange = onChange;
    this.#onLoss = onLoss;
    // After a crash a live stream gives its last numbers to other items, which must not pass for repeats.
    // A store that is restored from a backup repeats its count of sessions too, so each session gets a new salt.
    const sessionSalt = live && salt ? newSalt() : salt;
    const session = sessionName({ sessions, salt });
    this.#remoteSetup = {
      key,
      session,
      streamId: id,
      graph: hash,
      round: live ? sessions : 0,
      salt: sessionSalt,
    };
    const setup = { ...this.#remoteSetup, filesDir: sessionFolder(node.workers.setup.filesDir, key, session) };
    this.#local = canServe(graph, node.labels) ? node.localHosts.createHost(setup, graph.steps, onChange) : undefined;
  }

  /** The nearest first. */
  get hosts(): ProcessorHost[] {
    const measured = [...this.#remotes.values()].filter(({ isReachable }) => isReachable);
    return this.#local ? [this.#local, ...measured] : measured;
  }

  /** It has looked for other nodes, and reached those that it found. */
  get isComplete(): boolean {
    return !this.#node.bus || (this.#hasPolled && [...this.#remotes.values()].every(({ isReachable }) => isReachable));
  }

  get problem(): string | undefined {
    if (this.hosts.some(({ slots }) => slots > 0)) return undefined;
    const { problem } = this.#node.workers.health;
    return this.#local && problem !== undefined
      ? `this node cannot start workers: ${problem}`
      : `no node with its code and the labels ${labelsOf(this.#graph)} is on NATS`;
  }

  tick(now: number): void {
    if (!this.#node.bus || now < this.#pollAt) return;
    this.#pollAt = Infinity;
    this.#node.store.cluster.view(SHARED_POOL).then(
      ({ members }) => this.#connectTo(members),
      // A store that refuses is left for the next commit to find.
      () => {},
    );
  }

  close(): void {
    this.#isClosed = true;
    for (const host of [this.#local, ...this.#remotes.values()]) host?.close();
  }

  #connectTo(members: readonly Member[]): void {
    const bus = this.#node.bus!;
    this.#pollAt = performance.now() + pollMs;
    this.#hasPolled = true;
    if (this.#isClosed || !bus.isConnected) return;
    for (const { info, report } of members) {
      const { link: address, name, graphs, labels } = info;
      if (!address || address === bus.address || this.#remotes.has(address) || report?.draining) continue;
      if (!graphs.includes(this.#remoteSetup.graph) || !canServe(this.#graph, labels)) continue;
      const host: RemoteHost = new RemoteHost(bus, address, name, this.#remoteSetup, this.#onChange, (cause) => {
        this.#remotes.delete(address);
        this.#onLoss(host, cause);
      });
      this.#remotes.set(address, host);
    }
  }
}
