import { Mailbag, type Order, type Word } from "./letters.ts";
import { externalLoss, type Channel, type Loss, type Site } from "./site.ts";

export interface CrewListener {
  onMessages(seat: Seat, words: Word[], blobs: Buffer[]): void;
  onLoss(seat: Seat, loss: Loss): void;
  /** A seat has become ready, or is gone. */
  onChange(): void;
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
  layoutCount = 0;
  lastLayoutId = 0;
  /** The steps that it was last given. Their code is warm in it. */
  steps: readonly number[] = [];
  /** When it was last given an item, as a count of admissions. */
  lastAdmission = 0;
  /** The last horizon that it was told. */
  horizon: number | null = null;
  readonly #echoWaiters: (() => void)[] = [];

  constructor(site: Site, listener: Omit<CrewListener, "onChange"> & { onReady(): void }) {
    this.site = site;
    this.channel = site.open({
      onReady: () => {
        this.state = "ready";
        listener.onReady();
      },
      onMessages: (words, blobs) => listener.onMessages(this, words, blobs),
      onLoss: (loss) => listener.onLoss(this, loss),
    });
    this.bag = new Mailbag((orders, blobs) => this.state === "gone" || this.channel.send(orders, blobs));
  }

  /** Resolves when the blob is back, and with it all that was asked for before. It never does if the seat goes first. */
  echo(blob?: Buffer): Promise<void> {
    this.bag.add(["echo"], blob);
    this.bag.flush();
    return new Promise((resolve) => this.#echoWaiters.push(resolve));
  }

  onEcho(): void {
    this.#echoWaiters.shift()?.();
  }
}

const restartPauseMs = 1000;

/** A stream's processors: it opens those that are wanted, and lets go of the others once no plan has a use for them. */
export class Crew {
  seats: Seat[] = [];
  /** Why the last processor did not start, until one does. */
  startProblem: string | undefined;
  readonly #listener: CrewListener;
  readonly #notice: (message: string) => void;
  readonly #pausedUntil = new WeakMap<Site, number>();

  constructor(listener: CrewListener, notice: (message: string) => void) {
    this.#listener = listener;
    this.#notice = notice;
  }

  /** Moves towards so many seats on each site, and gives those of them that are ready, in the order of the sites. */
  resize(targets: ReadonlyMap<Site, number>): Seat[] {
    const kept = [...targets].flatMap(([site, target]) => {
      const onHost = this.seats
        .filter((seat) => seat.site === site && seat.state !== "tainted")
        .sort((a, b) => b.lastLayoutId - a.lastLayoutId || Number(b.state === "ready") - Number(a.state === "ready"));
      if (performance.now() > (this.#pausedUntil.get(site) ?? 0))
        while (onHost.length < target) onHost.push(this.#open(site));
      return onHost.slice(0, target);
    });
    for (const seat of this.seats)
      if (seat.layoutCount === 0 && !kept.includes(seat)) this.#close(seat, seat.state !== "tainted");
    return kept.filter(({ state }) => state === "ready");
  }

  flush(): void {
    for (const { bag } of this.seats) bag.flush();
  }

  /** The site is gone, with all that was on it. */
  loseHost(site: Site, cause: string): void {
    for (const seat of this.seats) if (seat.site === site) this.#lose(seat, externalLoss(cause));
    this.#listener.onChange();
  }

  /** Kills a processor in which a stopped task still runs. `timedOut` is as in `Loss`. */
  kill(seat: Seat, timedOut: number[]): void {
    this.#lose(seat, { ...externalLoss("had a task that did not stop"), timedOut });
    this.#listener.onChange();
  }

  /** Those that still hold items are killed. */
  closeAll(): void {
    this.flush();
    for (const seat of this.seats) this.#close(seat, seat.items.size === 0 && seat.state !== "tainted");
  }

  #open(site: Site): Seat {
    const seat = new Seat(site, {
      onMessages: (from, words, blobs) => this.#listener.onMessages(from, words, blobs),
      onReady: () => {
        this.startProblem = undefined;
        this.#listener.onChange();
      },
      onLoss: (from, loss) => {
        if (from.state === "starting") this.#failedToStart(site, loss);
        this.#lose(from, loss);
        this.#listener.onChange();
      },
    });
    this.seats = [...this.seats, seat];
    return seat;
  }

  #failedToStart(site: Site, { cause }: Loss): void {
    const problem = `a processor on ${site.name} ${cause}`;
    if (problem !== this.startProblem) this.#notice(`${problem}; it is tried again`);
    this.startProblem = problem;
    this.#pausedUntil.set(site, performance.now() + restartPauseMs);
  }

  #lose(seat: Seat, loss: Loss): void {
    this.#close(seat, false);
    this.#listener.onLoss(seat, loss);
  }

  #close(seat: Seat, isReusable: boolean): void {
    seat.state = "gone";
    seat.channel.close(isReusable);
    this.seats = this.seats.filter((other) => other !== seat);
  }
}
