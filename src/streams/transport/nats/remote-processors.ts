// This node's processors for another node's stream, which last no longer than the link to that stream's owner.
// `Streaming` creates one for each link that it accepts. remote-host.ts is at the link's other end. A link is an
// ordered connection through NATS, and a channel connects to one processor.
import { basename } from "node:path";
import { sessionFolder } from "../../../store/folders.ts";
import type { NodeServices } from "../../node-services.ts";
import type { ProcessorChannel, ProcessorHost } from "../host.ts";
import { ValueRouter } from "../value-router.ts";
import type { Link } from "./link.ts";
import { PeerLinks } from "./peer-links.ts";
import type { RemoteSetup, ToHost, FromHost } from "./remote-host.ts";

export class RemoteProcessors {
  readonly #link: Link<FromHost, ToHost>;
  readonly #node: NodeServices;
  readonly #onEnd: () => void;
  readonly #channels = new Map<number, ProcessorChannel>();
  /** This node's supply of processors for the stream. It exists once the owner has sent "hello". */
  #host: ProcessorHost | undefined;
  /** Every message from or to a processor passes through the router. */
  readonly #router: ValueRouter;
  #peers: PeerLinks | undefined;
  #isDraining = false;
  #onDrained = (): void => {};
  readonly #drained = new Promise<void>((resolve) => (this.#onDrained = resolve));

  constructor(link: Link<FromHost, ToHost>, node: NodeServices, onEnd: () => void) {
    this.#link = link;
    this.#node = node;
    this.#onEnd = onEnd;
    this.#router = new ValueRouter(node.bus!.address, {
      toProcessor: (channelId, messages, blobs) => this.#channels.get(channelId)?.send(messages, blobs),
      toOwner: (channelId, messages, blobs) => link.send({ type: "messages", channelId, messages }, blobs),
      toPeer: (address, values, blobs) => this.#peers!.send(address, values, blobs),
    });
    link.onMessage = (message, blobs) => this.#receive(message, blobs);
    link.onBreak = () => this.end();
  }

  /** Offers no more slots, and resolves once the owner has closed every processor. */
  drain(): Promise<void> {
    this.#isDraining = true;
    this.#sendOffer();
    if (this.#channels.size === 0) this.#onDrained();
    return this.#drained;
  }

  end(): void {
    this.#link.close();
    this.#peers?.close();
    this.#host?.close();
    this.#onDrained();
    this.#onEnd();
  }

  #receive(message: ToHost, blobs: Buffer[]): void {
    switch (message.type) {
      case "hello":
        return this.#begin(message.remoteSetup);
      case "measure":
        return void this.#node.bus!.meter.measure().then((cost) => this.#link.send({ type: "measured", cost }));
      case "request":
        return this.#host?.request(message.processors);
      case "backlog":
        return this.#host?.reportBacklog(message.usableMs);
      case "open":
        return this.#open(message.channelId);
      case "messages":
        return this.#router.fromOwner(message.channelId, message.messages, blobs);
      case "close":
        this.#channels.get(message.channelId)?.close(message.isReusable);
        return this.#removeChannel(message.channelId);
    }
  }

  #begin(remoteSetup: RemoteSetup): void {
    const { graphs, localHosts, workers } = this.#node;
    const graph = graphs.get(remoteSetup.graph);
    if (!graph) return this.end();
    // The folder's name comes from another node, so it must not lead out of this node's files.
    const session = basename(String(remoteSetup.session));
    const filesDir = sessionFolder(workers.setup.filesDir, Number(remoteSetup.key), session);
    this.#host = localHosts.createHost({ ...remoteSetup, filesDir }, graph.steps, () => this.#sendOffer());
    this.#peers = new PeerLinks(this.#node.bus!, remoteSetup.peerService, this.#router);
    this.#sendOffer();
  }

  /** `slots` is the most processors that this node could supply, and `share` is how many the stream may have now. */
  #sendOffer(): void {
    const { slots, share } = this.#host && !this.#isDraining ? this.#host : { slots: 0, share: 0 };
    this.#link.send({ type: "share", slots, share });
  }

  #open(channelId: number): void {
    const link = this.#link;
    const channel = this.#host?.open(
      {
        onReady: () => link.send({ type: "ready", channelId }),
        onMessages: (messages, blobs) => this.#router.fromProcessor(channelId, messages, blobs),
        onLoss: (loss) => {
          link.send({ type: "lost", channelId, loss });
          this.#removeChannel(channelId);
        },
      },
      channelId,
    );
    if (!channel) return;
    this.#channels.set(channelId, channel);
    this.#router.open(channelId);
  }

  #removeChannel(channelId: number): void {
    this.#channels.delete(channelId);
    this.#router.close(channelId);
    if (this.#isDraining && this.#channels.size === 0) this.#onDrained();
  }
}
