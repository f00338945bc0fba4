import type { Step } from "../../workflow/graph.ts";
import type { ProcessorSetup } from "./protocol.ts";
import { LocalChannel } from "./local-channel.ts";
import { externalLoss, type ProcessorHost } from "./host.ts";
import type { StreamWorkerPool } from "./worker-pool.ts";

/** Each gets what it wants up to an even share, and what the modest leave goes to the others. None that wants any gets none. */
export function divideSlots(slots: number, demands: readonly number[]): number[] {
  const shares = demands.map(() => 0);
  const smallestFirst = [...demands.keys()].sort((a, b) => demands[a]! - demands[b]!);
  smallestFirst.forEach((index, position) => {
    shares[index] = Math.min(demands[index]!, Math.max(1, Math.floor(slots / (demands.length - position))));
    slots -= shares[index];
  });
  return shares;
}

interface StreamShare {
  wanted: number;
  share: number;
  channels: Set<LocalChannel>;
  onChange: () => void;
}

/** Shares out the slots that the controller gives a node's streams, its own and those that it lends to. */
export class LocalHosts {
  readonly #name: string;
  readonly #slots: number;
  readonly #workers: StreamWorkerPool;
  readonly #onDemandChange: () => void;
  readonly #streams = new Set<StreamShare>();
  #assigned = 0;

  constructor(name: string, slots: number, workers: StreamWorkerPool, onDemandChange: () => void) {
    this.#name = name;
    this.#slots = slots;
    this.#workers = workers;
    this.#onDemandChange = onDemandChange;
    workers.health.subscribe(() => {
      for (const { onChange } of this.#streams) queueMicrotask(onChange);
    });
  }

  get wanted(): number {
    return Math.min(
      this.#slots,
      [...this.#streams].reduce((sum, { wanted }) => sum + wanted, 0),
    );
  }

  assign(processors: number): void {
    this.#assigned = processors;
    this.#rebalance();
  }

  /** Every processor is lost, for the reason given. */
  killAll(cause: string): void {
    for (const { channels } of this.#streams) for (const channel of channels) channel.kill(externalLoss(cause));
  }

  /** `changed` is called when its share has. */
  createHost(setup: ProcessorSetup, steps: readonly Step[], onChange: () => void): ProcessorHost {
    const stream: StreamShare = { wanted: 0, share: 0, channels: new Set(), onChange };
    const { channels } = stream;
    this.#streams.add(stream);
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
      open: (listener) => {
        const channel: LocalChannel = new LocalChannel(this.#workers, setup, steps, listener, () =>
          channels.delete(channel),
        );
        channels.add(channel);
        return channel;
      },
      close: () => {
        for (const channel of channels) channel.close(false);
        this.#streams.delete(stream);
        request(0);
      },
    };
  }

  /** A node that cannot start workers offers only those that it has, so that the stream moves to other nodes. */
  #usableSlots(channels: ReadonlySet<LocalChannel>): number {
    if (this.#workers.health.problem === undefined) return this.#slots;
    return Math.min(this.#slots, this.#workers.idle + [...channels].filter(({ hasWorker }) => hasWorker).length);
  }

  #rebalance(): void {
    const streams = [...this.#streams];
    const shares = divideSlots(
      this.#assigned,
      streams.map(({ wanted }) => wanted),
    );
    streams.forEach((stream, index) => {
      if (stream.share === shares[index]) return;
      stream.share = shares[index]!;
      queueMicrotask(stream.onChange);
    });
  }
}
