import type { Order, ProcessorSetup, Word } from "../../letters.ts";
import { Probe } from "../../probe.ts";
import type { Channel, ChannelListener, LinkCost, Loss, Site } from "../../site.ts";
import type { Bus } from "./bus.ts";
import type { Link } from "./link.ts";

/** The stream that processors are wanted for. */
export type Charter = Omit<ProcessorSetup, "filesDir"> & { key: number; session: string };

export type ToLender =
  | { type: "hello"; charter: Charter }
  | { type: "want"; processors: number }
  | { type: "open"; seat: number }
  | { type: "close"; seat: number; clean: boolean }
  | { type: "mail"; seat: number; letters: Order[] }
  | { type: "echo" };

export type ToOwner =
  | { type: "share"; slots: number; share: number }
  | { type: "ready"; seat: number }
  | { type: "lost"; seat: number; loss: Loss }
  | { type: "mail"; seat: number; letters: Word[] }
  | { type: "echo" };

/** Soon at first, since a new link is measured while slots are starting and both machines are at their busiest. */
const probeMs = { first: 200, most: 10_000 };

/** Another node, as a stream's owner sees it. A `Loan` is at the other end. */
export class RemoteSite implements Site {
  readonly name: string;
  slots = 0;
  share = 0;
  /** It has answered, and its link is measured. */
  reached = false;
  readonly #link: Link<ToLender, ToOwner>;
  readonly #probe = new Probe();
  readonly #listeners = new Map<number, ChannelListener>();
  readonly #changed: () => void;
  #timer: NodeJS.Timeout | undefined;
  #echoed = (): void => {};
  #probeMs = probeMs.first;
  #lastSeat = 0;
  #wanted = 0;

  constructor(
    bus: Bus,
    address: string,
    name: string,
    charter: Charter,
    changed: () => void,
    lost: (cause: string) => void,
  ) {
    this.name = name;
    this.#changed = changed;
    this.#link = bus.call(address);
    this.#link.onMessage = (message, blobs) => this.#hear(message, blobs);
    this.#link.onBreak = (cause) => {
      this.close();
      lost(`was cut off when its link ${cause}`);
    };
    this.#link.send({ type: "hello", charter });
    void this.#measure();
  }

  get distance(): LinkCost {
    const { fixedMs, msPerByte } = this.#probe.cost!;
    return { fixedMs: fixedMs / 2, msPerByte: msPerByte / 2 };
  }

  want(processors: number): void {
    if (processors !== this.#wanted) this.#link.send({ type: "want", processors: (this.#wanted = processors) });
  }

  open(listener: ChannelListener): Channel {
    const seat = ++this.#lastSeat;
    this.#listeners.set(seat, listener);
    this.#link.send({ type: "open", seat });
    return {
      send: (letters, blobs) => this.#link.send({ type: "mail", seat, letters }, blobs),
      close: (clean) => void (this.#listeners.delete(seat) && this.#link.send({ type: "close", seat, clean })),
    };
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#link.close();
  }

  #hear(message: ToOwner, blobs: Buffer[]): void {
    if (message.type === "echo") return this.#echoed();
    if (message.type === "share") {
      [this.slots, this.share] = [message.slots, message.share];
      return this.#changed();
    }
    const listener = this.#listeners.get(message.seat);
    if (message.type === "ready") listener?.ready();
    else if (message.type === "mail") listener?.heard(message.letters, blobs);
    else listener?.lost(message.loss);
  }

  async #measure(): Promise<void> {
    await this.#probe.measure((blob) => {
      this.#link.send({ type: "echo" }, [blob]);
      return new Promise<void>((resolve) => (this.#echoed = resolve));
    });
    this.reached = true;
    this.#timer = setTimeout(() => void this.#measure(), this.#probeMs).unref();
    this.#probeMs = Math.min(probeMs.most, 1.5 * this.#probeMs);
    this.#changed();
  }
}
