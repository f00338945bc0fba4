import type { Step } from "../workflow/graph.ts";
import type { ProcessorSetup } from "./letters.ts";
import { LocalChannel } from "./local-channel.ts";
import { cut, type Site } from "./site.ts";
import type { SlotKeeper } from "./slot-keeper.ts";

/** Each gets what it wants up to an even share, and what the modest leave goes to the others. None that wants any gets none. */
export function divide(slots: number, wants: readonly number[]): number[] {
  const shares = wants.map(() => 0);
  const modestFirst = [...wants.keys()].sort((a, b) => wants[a]! - wants[b]!);
  modestFirst.forEach((index, served) => {
    shares[index] = Math.min(wants[index]!, Math.max(1, Math.floor(slots / (wants.length - served))));
    slots -= shares[index];
  });
  return shares;
}

interface Tenancy {
  wanted: number;
  share: number;
  channels: Set<LocalChannel>;
  changed: () => void;
}

/** Shares out the slots that the controller gives a node's streams, its own and those that it lends to. */
export class LocalSites {
  readonly #name: string;
  readonly #slots: number;
  readonly #keeper: SlotKeeper;
  readonly #demandChanged: () => void;
  readonly #tenancies = new Set<Tenancy>();
  #assigned = 0;

  constructor(name: string, slots: number, keeper: SlotKeeper, demandChanged: () => void) {
    this.#name = name;
    this.#slots = slots;
    this.#keeper = keeper;
    this.#demandChanged = demandChanged;
    keeper.health.subscribe(() => {
      for (const { changed } of this.#tenancies) queueMicrotask(changed);
    });
  }

  get wanted(): number {
    return Math.min(
      this.#slots,
      [...this.#tenancies].reduce((sum, { wanted }) => sum + wanted, 0),
    );
  }

  assign(processors: number): void {
    this.#assigned = processors;
    this.#share();
  }

  /** Every processor is lost, for the reason given. */
  cutAll(cause: string): void {
    for (const { channels } of this.#tenancies) for (const channel of channels) channel.kill(cut(cause));
  }

  /** `changed` is called when its share has. */
  site(setup: ProcessorSetup, steps: readonly Step[], changed: () => void): Site {
    const tenancy: Tenancy = { wanted: 0, share: 0, channels: new Set(), changed };
    const { channels } = tenancy;
    this.#tenancies.add(tenancy);
    const want = (processors: number): void => {
      if (processors === tenancy.wanted) return;
      tenancy.wanted = processors;
      this.#share();
      this.#demandChanged();
    };
    const usableSlots = (): number => this.#usableSlots(channels);
    return {
      name: this.#name,
      get slots() {
        return usableSlots();
      },
      get share() {
        return tenancy.share;
      },
      want,
      open: (listener) => {
        const channel: LocalChannel = new LocalChannel(this.#keeper, setup, steps, listener, () =>
          channels.delete(channel),
        );
        channels.add(channel);
        return channel;
      },
      close: () => {
        for (const channel of channels) channel.close(false);
        this.#tenancies.delete(tenancy);
        want(0);
      },
    };
  }

  /** A node that cannot start workers offers only those that it has, so that the stream moves to other nodes. */
  #usableSlots(channels: ReadonlySet<LocalChannel>): number {
    if (this.#keeper.health.problem === undefined) return this.#slots;
    return Math.min(this.#slots, this.#keeper.idle + [...channels].filter(({ hasWorker }) => hasWorker).length);
  }

  #share(): void {
    const tenancies = [...this.#tenancies];
    const shares = divide(
      this.#assigned,
      tenancies.map(({ wanted }) => wanted),
    );
    tenancies.forEach((tenancy, index) => {
      if (tenancy.share === shares[index]) return;
      tenancy.share = shares[index]!;
      queueMicrotask(tenancy.changed);
    });
  }
}
