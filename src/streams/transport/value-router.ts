// Passes values between the processors of a stream without its owner, on a node that supplies processors to another
// node's stream. A value for a processor of the same node stays on the machine, and one for a peer (another supplying
// node) goes straight there. The owner is told only its size. nats/remote-processors.ts and the fault simulator drive
// this class, which does no I/O.
//
// A processor's "done" for an item is held back until the peers have confirmed its values. So the owner restarts the
// item if this node is lost while a value is on its way, and a slow link slows the stream.
import { UNDEFINED } from "../../values/codec.ts";
import type { ToOwner, ToProcessor } from "./protocol.ts";
import { isValueMessage, recipientsOf } from "./value-messages.ts";
import type { DirectTarget, Recipient, ValueMessage } from "./value-messages.ts";

/** A message for one processor. `pass` numbers the item's trip through the processors, in order of admission. */
export interface AddressedValue {
  processor: number;
  pass: number;
  message: ValueMessage;
}

export interface RouterOutput {
  toProcessor(processor: number, messages: ToProcessor[], blobs: Buffer[]): void;
  toOwner(processor: number, messages: ToOwner[], blobs: Buffer[]): void;
  /** The caller must answer each call with `confirm`, in order, or else call `losePeer`. */
  toPeer(host: string, values: AddressedValue[], blobs: Buffer[]): void;
}

/** An item on one processor. */
interface RoutedItem {
  item: number;
  from: RoutedProcessor;
  pass: number;
  targets: DirectTarget[];
  /** By step. It is set when the processor is sent the item. */
  recipients?: Map<number, Recipient[] | undefined>;
  unconfirmed: number;
  isDone: boolean;
}

interface RoutedProcessor {
  id: number;
  layouts: Map<number, NonNullable<RoutedItem["recipients"]>>;
  items: Map<number, RoutedItem>;
  /** The last pass that the processor was sent. Values for later passes have overtaken their item, and wait in `early`. */
  lastPass: number;
  early: Map<number, [ValueMessage, Buffer][]>;
}

/** Collects messages by destination, so that those of one call share a write. */
class Batches<Key, Message> extends Map<Key, [Message[], Buffer[]]> {
  add(key: Key, message: Message, blob: Buffer): void {
    if (!this.has(key)) this.set(key, [[], []]);
    const [messages, blobs] = this.get(key)!;
    messages.push(message);
    blobs.push(blob);
  }

  flush(send: (key: Key, messages: Message[], blobs: Buffer[]) => void): void {
    const batches = [...this];
    this.clear();
    for (const [key, [messages, blobs]] of batches) send(key, messages, blobs);
  }
}

export class ValueRouter {
  readonly #host: string;
  readonly #output: RouterOutput;
  readonly #processors = new Map<number, RoutedProcessor>();
  /** By peer: the items of each batch that it has not confirmed, oldest first. */
  readonly #unconfirmed = new Map<string, RoutedItem[][]>();
  readonly #toProcessors = new Batches<number, ToProcessor>();
  readonly #toOwner = new Batches<number, ToOwner>();
  readonly #toPeers = new Batches<string, [AddressedValue, RoutedItem]>();

  /** `host` is the id by which the owner knows this node. */
  constructor(host: string, output: RouterOutput) {
    this.#host = host;
    this.#output = output;
  }

  open(id: number): void {
    this.#processors.set(id, { id, layouts: new Map(), items: new Map(), lastPass: 0, early: new Map() });
  }

  close(id: number): void {
    this.#processors.delete(id);
  }

  fromOwner(id: number, messages: readonly ToProcessor[], blobs: readonly Buffer[]): void {
    const processor = this.#processors.get(id);
    if (!processor) return;
    messages.forEach((message, index) => {
      if (message[0] === "route") {
        const [, item, pass, targets] = message;
        return void processor.items.set(item, { item, from: processor, pass, targets, unconfirmed: 0, isDone: false });
      }
      this.#toProcessors.add(id, message, blobs[index]!);
      if (message[0] === "admit") this.#admit(processor, message[1], message[2]);
      else if (message[0] === "unassign") processor.layouts.delete(message[1]);
      else if (message[0] === "assign")
        processor.layouts.set(message[1], new Map(message[2].plannedSteps.map((one) => [one.step, one.recipients])));
    });
    this.#flush();
  }

  fromProcessor(id: number, messages: readonly ToOwner[], blobs: readonly Buffer[]): void {
    const items = this.#processors.get(id)?.items;
    messages.forEach((message, index) => {
      const routed = isValueMessage(message) || message[0] === "done" ? items?.get(message[1]) : undefined;
      if (!routed) return this.#toOwner.add(id, message, blobs[index]!);
      if (isValueMessage(message)) return this.#forward(routed, message, blobs[index]!);
      routed.isDone = true;
      this.#reportIfDone(routed);
    });
    this.#flush();
  }

  fromPeer(values: readonly AddressedValue[], blobs: readonly Buffer[]): void {
    values.forEach((value, index) => this.#deliver(value, blobs[index]!));
    this.#flush();
  }

  /** The peer has received the oldest batch that it had not confirmed. */
  confirm(host: string): void {
    for (const routed of this.#unconfirmed.get(host)?.shift() ?? []) this.#settle(routed);
    this.#flush();
  }

  /** The link to the peer has broken, so the items of its unconfirmed values must restart. */
  losePeer(host: string): void {
    const lost = this.#unconfirmed.get(host)?.flat() ?? [];
    this.#unconfirmed.delete(host);
    for (const { from, item } of new Set(lost)) this.#toOwner.add(from.id, ["undelivered", item, host], UNDEFINED);
    for (const routed of lost) this.#settle(routed);
    this.#flush();
  }

  #admit(processor: RoutedProcessor, item: number, layout: number): void {
    const routed = processor.items.get(item);
    if (!routed) return;
    routed.recipients = processor.layouts.get(layout)!;
    processor.lastPass = routed.pass;
    for (const early of processor.early.get(routed.pass) ?? []) this.#toProcessors.add(processor.id, ...early);
    processor.early.delete(routed.pass);
  }

  #forward(routed: RoutedItem, message: ValueMessage, blob: Buffer): void {
    let ownerBlob: Buffer = UNDEFINED;
    for (const { cluster, needsValue } of recipientsOf(message, routed.recipients!.get(message[2]))) {
      const target = routed.targets.find(([other]) => other === cluster);
      if (!target) {
        if (needsValue) ownerBlob = blob;
        continue;
      }
      const [, processor, host] = target;
      const [value, bytes] = [{ processor, pass: routed.pass, message }, needsValue ? blob : UNDEFINED];
      if (host === this.#host) this.#deliver(value, bytes);
      else {
        routed.unconfirmed++;
        this.#toPeers.add(host, [value, routed], bytes);
      }
    }
    this.#toOwner.add(routed.from.id, ["forwarded", routed.item, message, blob.length], ownerBlob);
  }

  /** A value is dropped if its processor is gone, or has finished that pass without it. */
  #deliver({ processor: id, pass, message }: AddressedValue, blob: Buffer): void {
    const processor = this.#processors.get(id);
    if (!processor) return;
    const { early, items, lastPass } = processor;
    if (pass > lastPass) early.set(pass, [...(early.get(pass) ?? []), [message, blob]]);
    else if (items.get(message[1])?.pass === pass) this.#toProcessors.add(id, message, blob);
  }

  #settle(routed: RoutedItem): void {
    routed.unconfirmed--;
    this.#reportIfDone(routed);
  }

  #reportIfDone({ item, from, isDone, unconfirmed }: RoutedItem): void {
    if (!isDone || unconfirmed > 0) return;
    from.items.delete(item);
    this.#toOwner.add(from.id, ["done", item], UNDEFINED);
  }

  #flush(): void {
    const output = this.#output;
    // The owner's messages go first, because they are small and would otherwise wait behind the values.
    this.#toOwner.flush((id, ...batch) => this.#processors.has(id) && output.toOwner(id, ...batch));
    this.#toProcessors.flush((...batch) => output.toProcessor(...batch));
    this.#toPeers.flush((host, pairs, blobs) => {
      if (!this.#unconfirmed.has(host)) this.#unconfirmed.set(host, []);
      this.#unconfirmed.get(host)!.push(pairs.map(([, routed]) => routed));
      const values = pairs.map(([value]) => value);
      output.toPeer(host, values, blobs);
    });
  }
}
