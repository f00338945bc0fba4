import { Mailbag, type Order, type Word } from "./letters.ts";
import { cut, type Channel, type Loss, type Site } from "./site.ts";

export interface CrewListener {
  heard(seat: Seat, words: Word[], blobs: Buffer[]): void;
  lost(seat: Seat, loss: Loss): void;
  /** A seat has become ready, or is gone. */
  changed(): void;
}

/** One processor, as its stream's owner sees it. */
export class Seat {
  readonly site: Site;
  readonly bag: Mailbag<Order>;
  readonly channel: Channel;
  /** The items that it is not done with. */
  readonly items = new Set<number>();
  state: "starting" | "ready" | "tainted" | "gone" = "starting";
  /** How many layouts it has a part in, and the last of them. */
  layouts = 0;
  lastLayout = 0;
  /** The steps that it was last given. Their code is warm in it. */
  steps: readonly number[] = [];
  /** When it was last given an item, as a count of admissions. */
  lastTurn = 0;
  /** The last horizon that it was told. */
  horizon: number | null = null;
  readonly #echoes: (() => void)[] = [];

  constructor(site: Site, listener: Omit<CrewListener, "changed"> & { ready(): void }) {
    this.site = site;
    this.channel = site.open({
      ready: () => {
        this.state = "ready";
        listener.ready();
      },
      heard: (words, blobs) => listener.heard(this, words, blobs),
      lost: (loss) => listener.lost(this, loss),
    });
    this.bag = new Mailbag((orders, blobs) => this.state === "gone" || this.channel.send(orders, blobs));
  }

  /** Resolves when the blob is back, and with it all that was asked for before. It never does if the seat goes first. */
  echo(blob?: Buffer): Promise<void> {
    this.bag.add(["echo"], blob);
    this.bag.flush();
    return new Promise((resolve) => this.#echoes.push(resolve));
  }

  echoed(): void {
    this.#echoes.shift()?.();
  }
}

const restartPauseMs = 1000;

/** A stream's processors: it opens those that are wanted, and lets go of the others once no plan has a use for them. */
export class Crew {
  seats: Seat[] = [];
  /** Why the last processor did not start, until one does. */
  trouble: string | undefined;
  readonly #listener: CrewListener;
  readonly #notice: (message: string) => void;
  readonly #pausedUntil = new WeakMap<Site, number>();

  constructor(listener: CrewListener, notice: (message: string) => void) {
    this.#listener = listener;
    this.#notice = notice;
  }

  /** Moves towards so many seats on each site, and gives those of them that are ready, in the order of the sites. */
  staff(targets: ReadonlyMap<Site, number>): Seat[] {
    const kept = [...targets].flatMap(([site, target]) => {
      const own = this.seats
        .filter((seat) => seat.site === site && seat.state !== "tainted")
        .sort((a, b) => b.lastLayout - a.lastLayout || Number(b.state === "ready") - Number(a.state === "ready"));
      if (performance.now() > (this.#pausedUntil.get(site) ?? 0))
        while (own.length < target) own.push(this.#open(site));
      return own.slice(0, target);
    });
    for (const seat of this.seats)
      if (seat.layouts === 0 && !kept.includes(seat)) this.#close(seat, seat.state !== "tainted");
    return kept.filter(({ state }) => state === "ready");
  }

  flush(): void {
    for (const { bag } of this.seats) bag.flush();
  }

  /** The site is gone, with all that was on it. */
  cutOff(site: Site, cause: string): void {
    for (const seat of this.seats) if (seat.site === site) this.#lose(seat, cut(cause));
    this.#listener.changed();
  }

  /** Kills a processor in which a stopped task still runs. `timedOut` is as in `Loss`. */
  kill(seat: Seat, timedOut: number[]): void {
    this.#lose(seat, { ...cut("had a task that did not stop"), timedOut });
    this.#listener.changed();
  }

  /** Those that still hold items are killed. */
  disband(): void {
    this.flush();
    for (const seat of this.seats) this.#close(seat, seat.items.size === 0 && seat.state !== "tainted");
  }

  #open(site: Site): Seat {
    const seat = new Seat(site, {
      heard: (from, words, blobs) => this.#listener.heard(from, words, blobs),
      ready: () => {
        this.trouble = undefined;
        this.#listener.changed();
      },
      lost: (from, loss) => {
        if (from.state === "starting") this.#failedToStart(site, loss);
        this.#lose(from, loss);
        this.#listener.changed();
      },
    });
    this.seats = [...this.seats, seat];
    return seat;
  }

  #failedToStart(site: Site, { cause }: Loss): void {
    const trouble = `a processor on ${site.name} ${cause}`;
    if (trouble !== this.trouble) this.#notice(`${trouble}; it is tried again`);
    this.trouble = trouble;
    this.#pausedUntil.set(site, performance.now() + restartPauseMs);
  }

  #lose(seat: Seat, loss: Loss): void {
    this.#close(seat, false);
    this.#listener.lost(seat, loss);
  }

  #close(seat: Seat, clean: boolean): void {
    seat.state = "gone";
    seat.channel.close(clean);
    this.seats = this.seats.filter((other) => other !== seat);
  }
}
