// The stream owner's proxy for another node that supplies processors. It talks to that node over a link, which is an
// ordered connection through NATS (link.ts). Each processor has a channel in the link, with the processor's id. node-discovery.ts
// creates one for each node that it finds. remote-processors.ts is at the link's other end.
import type { ToProcessor, ProcessorSetup, ToOwner } from "../protocol.ts";
import type {
  HostCapacity,
  ProcessorChannel,
  ChannelListener,
  LinkCost,
  ProcessorLoss,
  ProcessorHost,
} from "../host.ts";
import { costBetween } from "../link-cost.ts";
import type { Bus } from "./bus.ts";
import type { Link } from "./link.ts";

/**
 * The stream that processors are wanted for. Its `key` in the store and its `session` name the folder for its files.
 * `peerService` is the name under which its nodes accept links from each other.
 */
export type RemoteSetup = Omit<ProcessorSetup, "filesDir"> & { key: number; session: string; peerService: string };

export type ToHost =
  | { type: "hello"; remoteSetup: RemoteSetup }
  | { type: "request"; processors: number }
  | { type: "backlog"; usableMs: number }
  | { type: "open"; channelId: number }
  /** The worker of a reusable processor may serve again. Any other worker is killed. */
  | { type: "close"; channelId: number; isReusable: boolean }
  | { type: "messages"; channelId: number; messages: ToProcessor[] }
  | { type: "measure" };

export type FromHost =
  /** `slots` is the most processors that the node could supply, and `share` is how many the stream may have now. */
  | { type: "share"; slots: number; share: number }
  | { type: "ready"; channelId: number }
  | { type: "lost"; channelId: number; loss: ProcessorLoss }
  | { type: "messages"; channelId: number; messages: ToOwner[] }
  /** Answers "measure" with the cost of the node's own connection to NATS, if that could be measured. */
  | { type: "measured"; cost?: LinkCost };

/**
 * The time between measurements of the link. It is short at first, because the first measurements are too high: they
 * are made while workers start and both machines are busiest.
 */
const probeMs = { first: 200, growth: 2, max: 20_000 };

export class RemoteHost implements ProcessorHost {
  readonly name: string;
  slots = 0;
  share = 0;
  connections: HostCapacity["connections"];
  readonly #bus: Bus;
  readonly #link: Link<ToHost, FromHost>;
  readonly #listeners = new Map<number, ChannelListener>();
  readonly #onChange: () => void;
  #timer: NodeJS.Timeout | undefined;
  #onMeasured: (cost: LinkCost | undefined) => void = () => {};
  #probeMs = probeMs.first;
  #isClosed = false;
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
    this.#bus = bus;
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

  /** Whether the node has answered and its link has been measured. */
  get isReachable(): boolean {
    return !!this.connections;
  }

  get linkCost(): LinkCost {
    return costBetween(this.connections!.owner, this.connections!.host);
  }

  request(processors: number): void {
    if (processors !== this.#wanted) this.#link.send({ type: "request", processors: (this.#wanted = processors) });
  }

  reportBacklog(usableMs: number): void {
    // A node that has no processor of the stream has no use for the figure.
    const relevantMs = this.#listeners.size > 0 ? Math.round(usableMs) : 0;
    if (relevantMs !== this.#usableMs) this.#link.send({ type: "backlog", usableMs: (this.#usableMs = relevantMs) });
  }

  open(listener: ChannelListener, channelId: number): ProcessorChannel {
    this.#listeners.set(channelId, listener);
    this.#link.send({ type: "open", channelId });
    return {
      send: (messages, blobs) => this.#link.send({ type: "messages", channelId, messages }, blobs),
      close: (isReusable) =>
        void (this.#listeners.delete(channelId) && this.#link.send({ type: "close", channelId, isReusable })),
    };
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    this.#link.close();
  }

  #receive(message: FromHost, blobs: Buffer[]): void {
    if (message.type === "measured") return this.#onMeasured(message.cost);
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
    // The two nodes measure one after the other, so that they do not compete for the server.
    const owner = await this.#bus.meter.measure();
    this.#link.send({ type: "measure" });
    const host = await new Promise<LinkCost | undefined>((resolve) => (this.#onMeasured = resolve));
    if (this.#isClosed) return;
    if (owner && host) this.connections = { owner, host };
    this.#timer = setTimeout(() => void this.#measure(), this.#probeMs).unref();
    this.#probeMs = Math.min(probeMs.max, probeMs.growth * this.#probeMs);
    this.#onChange();
  }
}
