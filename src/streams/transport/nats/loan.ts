import { basename } from "node:path";
import { sessionFolder } from "../../../store/folder.ts";
import type { StreamHost } from "../../host.ts";
import type { Channel, Site } from "../../site.ts";
import type { Link } from "./link.ts";
import type { Charter, ToLender, ToOwner } from "./remote-site.ts";

/** This node's processors in the service of another node's stream. They last no longer than the link. */
export class Loan {
  readonly #link: Link<ToOwner, ToLender>;
  readonly #host: StreamHost;
  readonly #onEnd: () => void;
  readonly #channels = new Map<number, Channel>();
  #site: Site | undefined;
  #onDrained: (() => void) | undefined;

  constructor(link: Link<ToOwner, ToLender>, host: StreamHost, onEnd: () => void) {
    this.#link = link;
    this.#host = host;
    this.#onEnd = onEnd;
    link.onMessage = (message, blobs) => this.#receive(message, blobs);
    link.onBreak = () => this.end();
  }

  /** Offers no more, and resolves once the owner has let every processor go. */
  drain(): Promise<void> {
    return new Promise((resolve) => {
      const earlier = this.#onDrained;
      this.#onDrained = () => [earlier, resolve].forEach((callback) => callback?.());
      this.#sendOffer();
      if (this.#channels.size === 0) resolve();
    });
  }

  end(): void {
    this.#link.close();
    this.#site?.close();
    this.#onDrained?.();
    this.#onEnd();
  }

  #receive(message: ToLender, blobs: Buffer[]): void {
    switch (message.type) {
      case "hello":
        return this.#begin(message.remoteSetup);
      case "echo":
        return this.#link.send(message, blobs);
      case "request":
        return this.#site?.request(message.processors);
      case "open":
        return this.#open(message.channelId);
      case "mail":
        return this.#channels.get(message.channelId)?.send(message.letters, blobs);
      case "close":
        this.#channels.get(message.channelId)?.close(message.isReusable);
        return this.#removeChannel(message.channelId);
    }
  }

  #begin(remoteSetup: Charter): void {
    const { graphs, localHosts: sites, keeper } = this.#host;
    const graph = graphs.get(remoteSetup.graph);
    if (!graph) return this.end();
    const setup = {
      ...remoteSetup,
      filesDir: sessionFolder(keeper.setup.filesDir, Number(remoteSetup.key), basename(String(remoteSetup.session))),
    };
    this.#site = sites.createHost(setup, graph.steps, () => this.#sendOffer());
    this.#sendOffer();
  }

  #sendOffer(): void {
    const { slots, share } = this.#site && !this.#onDrained ? this.#site : { slots: 0, share: 0 };
    this.#link.send({ type: "share", slots, share });
  }

  #open(channelId: number): void {
    const link = this.#link;
    const channel = this.#site?.open({
      onReady: () => link.send({ type: "ready", channelId }),
      onMessages: (letters, blobs) => link.send({ type: "mail", channelId, letters }, blobs),
      onLoss: (loss) => {
        link.send({ type: "lost", channelId, loss });
        this.#removeChannel(channelId);
      },
    });
    if (channel) this.#channels.set(channelId, channel);
  }

  #removeChannel(channelId: number): void {
    this.#channels.delete(channelId);
    if (this.#channels.size === 0) this.#onDrained?.();
  }
}
