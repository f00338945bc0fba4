import type { Arc, Dag, Node } from "../graph/dag.ts";
import { carrier, type Homes } from "../mapping.ts";
import type { Meter } from "../problem.ts";
import { fitTransfer, holdTransfer, Site } from "./site.ts";

/** One task in one cluster, with its time. */
export interface Copy {
  readonly node: Node;
  readonly cluster: number;
  readonly start: number;
  readonly end: number;
  /** When it had all its inputs. */
  readonly ready: number;
  /** The producer of the input that came last. */
  readonly lastInput: Copy | undefined;
  /** The copy of the same task that was placed before this one. */
  readonly sibling: Copy | undefined;
  /** Whether any task takes its result. */
  used: boolean;
}

export interface Delivery {
  readonly arc: Arc;
  readonly source: Copy;
  readonly cluster: number;
  readonly start: number;
}

/** A timetable in the making. Tasks are placed one by one, each with its transfers, as early as there is room. */
export class Board {
  copies: Copy[] = [];
  deliveries: Delivery[] = [];
  private readonly sites: Site[] = [];
  private readonly newest: (Copy | undefined)[];
  /** For each value that several arcs share, its delivery into each cluster. */
  private readonly shared = new Map<Arc[], Delivery[]>();
  private readonly remote: Arc[] = [];
  private readonly createSite: () => Site;
  private readonly ports: number;
  private readonly meter: Meter;

  constructor(dag: Dag, ports: number, meter: Meter) {
    this.newest = dag.nodes.map(() => undefined);
    this.createSite = () => new Site(ports, dag.epsilon, meter);
    this.ports = ports;
    this.meter = meter;
  }

  /** Forgets what was placed. Each cluster's site must then be reset with its cycle. */
  clear(): void {
    for (const copy of this.copies) this.newest[copy.node.index] = undefined;
    this.copies = [];
    this.deliveries = [];
    if (this.shared.size > 0) this.shared.clear();
  }

  site(cluster: number): Site {
    while (this.sites.length <= cluster) this.sites.push(this.createSite());
    return this.sites[cluster]!;
  }

  /** The copy of a task placed last, from which `sibling` leads to the others. */
  copyOf(node: Node): Copy | undefined {
    return this.newest[node.index];
  }

  copyIn(node: Node, cluster: number): Copy | undefined {
    let copy = this.newest[node.index];
    while (copy !== undefined && copy.cluster !== cluster) copy = copy.sibling;
    return copy;
  }

  /** The transfer that has already brought this arc's value into the cluster. */
  delivered(arc: Arc, cluster: number): Delivery | undefined {
    return arc.twins && this.shared.get(arc.twins)?.[cluster];
  }

  /** Books a task whose inputs are all placed. Returns nothing if it, or a transfer to it, finds no room. */
  place(node: Node, cluster: number, homes: Homes, notBefore: number): Copy | undefined {
    const { remote } = this;
    let waiting = 0;
    let ready = 0;
    let lastInput: Copy | undefined;
    for (const arc of node.inputs) {
      const local = this.copyIn(arc.from, cluster);
      if (local === undefined) {
        remote[waiting++] = arc;
        continue;
      }
      local.used = true;
      if (local.end < ready) continue;
      ready = local.end;
      lastInput = local;
    }
    if (waiting > this.ports) this.sortRemote(waiting);
    for (let i = 0; i < waiting; i++) {
      const arc = remote[i]!;
      const delivery = this.delivered(arc, cluster) ?? this.deliver(carrier(arc, cluster, homes), cluster);
      if (delivery === undefined) return undefined;
      if (delivery.start + delivery.arc.time < ready) continue;
      ready = delivery.start + delivery.arc.time;
      lastInput = delivery.source;
    }
    this.meter.steps += 2 + node.inputs.length;
    const site = this.sites[cluster]!;
    const start = site.fitWork(Math.max(ready, notBefore), node.time);
    if (start === Infinity) return undefined;
    site.holdWork(start, node.time);
    const sibling = this.newest[node.index];
    const copy = { node, cluster, start, end: start + node.span, ready, lastInput, sibling, used: false };
    this.copies.push(copy);
    return (this.newest[node.index] = copy);
  }

  /** Where inputs outnumber ports, the one that is ready first goes first. */
  private sortRemote(waiting: number): void {
    const { remote, newest } = this;
    const readyAt = (arc: Arc): number => newest[arc.from.index]!.end;
    remote.length = waiting;
    remote.sort((a, b) => readyAt(a) - readyAt(b));
    this.meter.steps += 2 * waiting;
  }

  /** Sends from whichever copy of the producer can start first. */
  private deliver(arc: Arc, cluster: number): Delivery | undefined {
    const receiver = this.sites[cluster]!;
    let source: Copy | undefined;
    let start = Infinity;
    for (let copy = this.newest[arc.from.index]; copy !== undefined; copy = copy.sibling) {
      if (copy.end >= start) continue;
      this.meter.steps += 3;
      const offered = fitTransfer(arc, this.sites[copy.cluster]!, receiver, copy.end);
      if (offered >= start) continue;
      source = copy;
      start = offered;
    }
    if (source === undefined) return undefined;
    holdTransfer(arc, this.sites[source.cluster]!, receiver, start);
    source.used = true;
    const delivery = { arc, source, cluster, start };
    this.deliveries.push(delivery);
    if (arc.twins) (this.shared.get(arc.twins) ?? this.shared.set(arc.twins, []).get(arc.twins)!)[cluster] = delivery;
    return delivery;
  }
}
