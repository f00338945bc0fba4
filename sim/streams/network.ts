// The other nodes of a simulated stream, with the links among them. Each node runs the real value router. A link delays
// messages but keeps their order, or else it breaks and loses what is on its way.
import { ValueRouter, type AddressedValue } from "../../src/streams/transport/value-router.ts";
import type { ToOwner, ToProcessor } from "../../src/streams/transport/protocol.ts";
import type { StreamWorld } from "./world.ts";

/** One direction of a connection. A message never arrives before the one that was sent before it. */
export class OrderedLine {
  readonly #world: StreamWorld;
  #arrivesAt = 0;

  constructor(world: StreamWorld) {
    this.#world = world;
  }

  carry(deliver: () => void): void {
    const world = this.#world;
    this.#arrivesAt = Math.max(this.#arrivesAt, world.now + world.delayMs());
    world.after(this.#arrivesAt - world.now, deliver);
  }
}

export interface NodeListener {
  toProcessor(processor: number, messages: ToProcessor[], blobs: Buffer[]): void;
  toOwner(processor: number, messages: ToOwner[], blobs: Buffer[]): void;
}

export class SimulatedNode {
  /** While this is false, the node sends and receives nothing. */
  isAlive = true;
  readonly router: ValueRouter;
  readonly #world: StreamWorld;
  readonly #nodes: ReadonlyMap<string, SimulatedNode>;
  readonly #fromOwner: OrderedLine;
  readonly #links = new Map<string, { peer: SimulatedNode | undefined; out: OrderedLine; back: OrderedLine }>();

  /** `nodes` has the present node of each host. */
  constructor(world: StreamWorld, id: string, nodes: ReadonlyMap<string, SimulatedNode>, listener: NodeListener) {
    this.#world = world;
    this.#nodes = nodes;
    this.#fromOwner = new OrderedLine(world);
    const toOwner = new OrderedLine(world);
    this.router = new ValueRouter(id, {
      toProcessor: (...batch) => listener.toProcessor(...batch),
      toOwner: (...batch) => toOwner.carry(() => void (this.isAlive && listener.toOwner(...batch))),
      toPeer: (host, values, blobs) => this.#sendToPeer(host, structuredClone(values), blobs),
    });
  }

  fromOwner(processor: number, message: ToProcessor, blob: Buffer): void {
    const copy = structuredClone(message);
    this.#fromOwner.carry(() => void (this.isAlive && this.router.fromOwner(processor, [copy], [blob])));
  }

  #sendToPeer(host: string, values: AddressedValue[], blobs: Buffer[]): void {
    const world = this.#world;
    if (!this.#links.has(host))
      this.#links.set(host, { peer: this.#nodes.get(host), out: new OrderedLine(world), back: new OrderedLine(world) });
    const link = this.#links.get(host)!;
    // The sender learns of a break only later, and meanwhile goes on sending.
    const carries = (): boolean => {
      if (!this.isAlive || !link.peer) return false;
      if (link.peer.isAlive && !world.injectFault("broken link between nodes", 0.15)) return true;
      link.peer = undefined;
      noticeBreak();
      return false;
    };
    const noticeBreak = (): void =>
      world.after(world.random.pick([0, 20, 300]), () => {
        if (this.isAlive && this.#links.get(host) === link && this.#links.delete(host)) this.router.losePeer(host);
      });
    if (!link.peer) return noticeBreak();
    link.out.carry(() => {
      if (!carries()) return;
      world.count("value between nodes");
      link.peer!.router.fromPeer(values, blobs);
      link.back.carry(() => void (carries() && this.router.confirm(host)));
    });
  }
}
