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
  readonly #ended: () => void;
  readonly #channels = new Map<number, Channel>();
  #site: Site | undefined;
  #returned: (() => void) | undefined;

  constructor(link: Link<ToOwner, ToLender>, host: StreamHost, ended: () => void) {
    this.#link = link;
    this.#host = host;
    this.#ended = ended;
    link.onMessage = (message, blobs) => this.#hear(message, blobs);
    link.onBreak = () => this.end();
  }

  /** Offers no more, and resolves once the owner has let every processor go. */
  recall(): Promise<void> {
    return new Promise((resolve) => {
      const earlier = this.#returned;
      this.#returned = () => [earlier, resolve].forEach((tell) => tell?.());
      this.#offer();
      if (this.#channels.size === 0) resolve();
    });
  }

  end(): void {
    this.#link.close();
    this.#site?.close();
    this.#returned?.();
    this.#ended();
  }

  #hear(message: ToLender, blobs: Buffer[]): void {
    switch (message.type) {
      case "hello":
        return this.#begin(message.charter);
      case "echo":
        return this.#link.send(message, blobs);
      case "want":
        return this.#site?.want(message.processors);
      case "open":
        return this.#open(message.seat);
      case "mail":
        return this.#channels.get(message.seat)?.send(message.letters, blobs);
      case "close":
        this.#channels.get(message.seat)?.close(message.clean);
        return this.#forget(message.seat);
    }
  }

  #begin(charter: Charter): void {
    const { graphs, sites, keeper } = this.#host;
    const graph = graphs.get(charter.graph);
    if (!graph) return this.end();
    const setup = {
      ...charter,
      filesDir: sessionFolder(keeper.setup.filesDir, Number(charter.key), basename(String(charter.session))),
    };
    this.#site = sites.site(setup, graph.steps, () => this.#offer());
    this.#offer();
  }

  #offer(): void {
    const { slots, share } = this.#site && !this.#returned ? this.#site : { slots: 0, share: 0 };
    this.#link.send({ type: "share", slots, share });
  }

  #open(seat: number): void {
    const link = this.#link;
    const channel = this.#site?.open({
      ready: () => link.send({ type: "ready", seat }),
      heard: (letters, blobs) => link.send({ type: "mail", seat, letters }, blobs),
      lost: (loss) => {
        link.send({ type: "lost", seat, loss });
        this.#forget(seat);
      },
    });
    if (channel) this.#channels.set(seat, channel);
  }

  #forget(seat: number): void {
    this.#channels.delete(seat);
    if (this.#channels.size === 0) this.#returned?.();
  }
}
