// The stream owner's proxy for another node that supplies processors. It talks to that node over a link, which is an
// ordered connection through NATS (link.ts). Each processor has a numbered channel within the link. node-discovery.ts
// creates one for each node that it finds. remote-processors.ts is at the link's other end.
import type { ToProcessor, ProcessorSetup, ToOwner } from "../protocol.ts";
import { LinkProbe } from "../link-probe.ts";
import type { ProcessorChannel, ChannelListener, LinkCost, ProcessorLoss, ProcessorHost } from "../host.ts";
import type { Bus } from "./bus.ts";
import type { Link } from "./link.ts";

/**
 * The stream that processors are wanted for. Its `key` in the store and its `session` name the folder for its files.
 */
export type RemoteSetup = Omit<ProcessorSetup, "filesDir"> & { key: number; session: string };

export type ToHost =
  | { type: "hello"; remoteSetup: RemoteSetup }
  | { type: "request"; processors: number }
  | { type: "backlog"; usableMs: number }
  | { type: "open"; channelId: number }
  /** The worker of a reusable processor may serve again. Any other worker is killed. */
  | { type: "close"; channelId: number; isReusable: boolean }
  | { type: "messages"; channelId: number; messages: ToProcessor[] }
  | { type: "echo" };

export type FromHost =
  /** `slots` is the most processors that the node could supply, and `share` is how many the stream may have now. */
  | { type: "share"; slots: number; share: number }
  | { type: "ready"; channelId: number }
  | { type: "lost"; channelId: number; loss: ProcessorLoss }
  | { type: "messages"; channelId: number; messages: ToOwner[] }
  | { type: "echo" };

/**
 * The time between measurements of the link. It is short at first, because the first measurements are too high: they
 * are made while workers start and both machines are busiest.
 */
const probeMs = { first: 200, max: 10_000 };

export class RemoteHost implements ProcessorHost {
  readonly name: string;
  slots = 0;
  share = 0;
  /** Whether the node has answered and its link has been measured. */
  isReachable = false;
  readonly #link: Link<ToHost, FromHost>;
  readonly #probe = new LinkProbe();
  readonly #listeners = new Map<number, ChannelListener>();
  readonly #onChange: () => void;
  #timer: NodeJS.Timeout | undefined;
  #onEcho = (): void => {};
  #probeMs = probeMs.first;
  #lastChannelId = 0;
  #wanted = 0;
  #usableMs = 0;

  constructor(
    bus: Bus,
    address: string,
    name: string,
    remoteSetup: RemoteSetup,
    onChange: () => void,
    onLoss: (cause: string) => void,
  ) {
    this.name = name;
    this.#onChange = onChange;
    this.#link = bus.openLink(address);
    this.#link.onMessage = (message, blobs) => this.#receive(message, blobs);
    this.#link.onBreak = (cause) => {
      this.close();
      onLoss(`was cut off when its link ${cause}`);
    };
    this.#link.send({ type: "hello", remoteSetup });
    void this.#measure();
  }

  /** The time to send a value one way, which is half of the measured round trip. */
  get linkCost(): LinkCost {
    const { fixedMs, msPerByte } = this.#probe.cost!;
    return { fixedMs: fixedMs / 2, msPerByte: msPerByte / 2 };
  }

  request(processors: number): void {
    if (processors !== this.#wanted) this.#link.send({ type: "request", processors: (this.#wanted = processors) });
  }

  reportBacklog(usableMs: number): void {
    // A node that has no processor of the stream has no use for the figure.
    const relevantMs = this.#listeners.size > 0 ? Math.round(usableMs) : 0;
    if (relevantMs !== this.#usableMs) this.#link.send({ type: "backlog", usableMs: (this.#usableMs = relevantMs) });
  }

  open(listener: ChannelListener): ProcessorChannel {
    const channelId = ++this.#lastChannelId;
    this.#listeners.set(channelId, listener);
    this.#link.send({ type: "open", channelId });
    return {
      send: (messages, blobs) => this.#link.send({ type: "messages", channelId, messages }, blobs),
      close: (isReusable) =>
        void (this.#listeners.delete(channelId) && this.#link.send({ type: "close", channelId, isReusable })),
    };
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#link.close();
  }

  #receive(message: FromHost, blobs: Buffer[]): void {
    if (message.type === "echo") return this.#onEcho();
    if (message.type === "share") {
      [this.slots, this.share] = [message.slots, message.share];
      return this.#onChange();
    }
    const listener = this.#listeners.get(message.channelId);
    if (message.type === "ready") listener?.onReady();
    else if (message.type === "messages") listener?.onMessages(message.messages, blobs);
    else listener?.onLoss(message.loss);
  }

  async #measure(): Promise<void> {
    await this.#probe.measure((blob) => {
      this.#link.send({ type: "echo" }, [blob]);
      return new Promise<void>((resolve) => (this.#onEcho = resolve));
    });
    this.isReachable = true;
    this.#timer = setTimeout(() => void this.#measure(), this.#probeMs).unref();
    this.#probeMs = Math.min(probeMs.max, 1.5 * this.#probeMs);
    this.#onChange();
  }
}
