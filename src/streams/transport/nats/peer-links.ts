// The links over which this node and its peers send each other one stream's values. Peers are the other nodes that
// supply processors to the stream. remote-processors.ts creates one set for each stream, and value-router.ts decides
// what is sent. Each link carries values one way, and confirmations the other.
import type { AddressedValue, ValueRouter } from "../value-router.ts";
import type { Bus } from "./bus.ts";
import type { Link } from "./link.ts";

export class PeerLinks {
  readonly #bus: Bus;
  readonly #service: string;
  readonly #router: ValueRouter;
  /** By the peer's address. A link is opened for the first value, and again after it has broken. */
  readonly #outgoing = new Map<string, Link<AddressedValue[], "confirmed">>();
  readonly #stopAccepting: () => void;

  /** `service` is the name under which all the stream's nodes accept these links. */
  constructor(bus: Bus, service: string, router: ValueRouter) {
    this.#bus = bus;
    this.#service = service;
    this.#router = router;
    this.#stopAccepting = bus.accept<"confirmed", AddressedValue[]>((link) => {
      link.onMessage = (values, blobs) => {
        link.send("confirmed");
        router.fromPeer(values, blobs);
      };
    }, service);
  }

  send(address: string, values: AddressedValue[], blobs: Buffer[]): void {
    (this.#outgoing.get(address) ?? this.#open(address)).send(values, blobs);
  }

  close(): void {
    this.#stopAccepting();
    for (const link of this.#outgoing.values()) link.close();
  }

  #open(address: string): Link<AddressedValue[], "confirmed"> {
    const link = this.#bus.openLink<AddressedValue[], "confirmed">(address, this.#service);
    link.onMessage = () => this.#router.confirm(address);
    link.onBreak = () => {
      this.#outgoing.delete(address);
      this.#router.losePeer(address);
    };
    this.#outgoing.set(address, link);
    return link;
  }
}
