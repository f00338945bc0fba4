// This node as a host of processors. It divides the slots that the controller gives the node for streams among the
// streams that want some, which are the node's own and those of other nodes. Each stream gets one `ProcessorHost`.
import type { WorkerPool } from "../../worker/parent/worker-pool.ts";
import type { Step } from "../../workflow/graph.ts";
import { externalLoss, type ProcessorHost } from "./host.ts";
import { LinkProbe } from "./link-probe.ts";
import { LocalChannel } from "./local-channel.ts";
import type { ProcessorSetup } from "./protocol.ts";

/**
 * Divides by max-min fairness: small demands are met in full, and the others share the rest equally. Every stream that
 * wants any slots gets at least one.
 */
export function divideSlots(slots: number, demands: readonly number[]): number[] {
  const shares = demands.map(() => 0);
  const smallestFirst = [...demands.keys()].sort((a, b) => demands[a]! - demands[b]!);
  smallestFirst.forEach((index, position) => {
    shares[index] = Math.min(demands[index]!, Math.max(1, Math.floor(slots / (demands.length - position))));
    slots -= shares[index];
  });
  return shares;
}

/** The slots that one stream wants and has been given (`share`), and its connections to its processors. */
interface StreamShare {
  wanted: number;
  share: number;
  /** For how long the stream could keep its slots busy. */
  usableMs: number;
  channels: Set<LocalChannel>;
  onChange: () => void;
}

export class LocalHosts {
  /**
   * Measures a round trip to a worker. A value goes from one worker through the node to another worker, which costs the
   * same.
   */
  readonly probe = new LinkProbe();
  readonly #name: string;
  readonly #slots: number;
  readonly #workers: WorkerPool;
  readonly #onDemandChange: () => void;
  #streams: StreamShare[] = [];
  #assigned = 0;

  constructor(name: string, slots: number, workers: WorkerPool, onDemandChange: () => void) {
    this.#name = name;
    this.#slots = slots;
    this.#workers = workers;
    this.#onDemandChange = onDemandChange;
    workers.health.subscribe(() => this.#streams.forEach(({ onChange }) => onChange()));
  }

  get wanted(): number {
    const total = this.#streams.reduce((sum, { wanted }) => sum + wanted, 0);
    return Math.min(this.#slots, total);
  }

  /** For each slot in which a stream with a backlog has a processor, how long the stream could keep that slot busy. */
  get usableMs(): number[] {
    return this.#streams.flatMap(({ share, channels, usableMs }) =>
      usableMs > 0 ? Array<number>(Math.min(share, channels.size)).fill(usableMs) : [],
    );
  }

  /** Sets how many slots the controller gives this node for streams. */
  assign(processors: number): void {
    this.#assigned = processors;
    this.#rebalance();
  }

  /** Kills every processor, and reports each as lost with this cause. */
  killAll(cause: string): void {
    for (const { channels } of this.#streams) for (const channel of channels) channel.kill(externalLoss(cause));
  }

  /** `onChange` is called when the host's `slots` (the most that it could supply) or its `share` may have changed. */
  createHost(setup: ProcessorSetup, steps: readonly Step[], onChange: () => void): ProcessorHost {
    const channels = new Set<LocalChannel>();
    const stream: StreamShare = { wanted: 0, share: 0, usableMs: 0, channels, onChange };
    const hasTimeouts = steps.some(({ timeoutMs }) => timeoutMs);
    const context = { workers: this.#workers, probe: this.probe, setup, hasTimeouts, channels };
    this.#streams.push(stream);
    const request = (processors: number): void => {
      if (processors === stream.wanted) return;
      stream.wanted = processors;
      this.#rebalance();
      this.#onDemandChange();
    };
    const usableSlots = (): number => this.#usableSlots(channels);
    return {
      name: this.#name,
      get slots() {
        return usableSlots();
      },
      get share() {
        return stream.share;
      },
      request,
      reportBacklog: (usableMs) => void (stream.usableMs = usableMs),
      open: (listener) => new LocalChannel(context, listener),
      close: () => {
        for (const channel of channels) channel.close(false);
        this.#streams = this.#streams.filter((other) => other !== stream);
        request(0);
      },
    };
  }

  /** A node that cannot start workers offers only those that it has, so that the stream moves to other nodes. */
  #usableSlots(channels: ReadonlySet<LocalChannel>): number {
    if (this.#workers.health.problem === undefined) return this.#slots;
    return Math.min(this.#slots, this.#workers.idle + [...channels].filter(({ worker }) => worker).length);
  }

  #rebalance(): void {
    const demands = this.#streams.map(({ wanted }) => wanted);
    divideSlots(this.#assigned, demands).forEach((share, index) => {
      const stream = this.#streams[index]!;
      if (stream.share !== share) queueMicrotask(stream.onChange);
      stream.share = share;
    });
  }
}
