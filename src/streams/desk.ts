import { randomInt } from "node:crypto";
import type { Pass, Valve } from "../admission/admission.ts";
import type { TaskUsage } from "../worker/protocol.ts";
import { jobLimitOf } from "../runs/navigator/jobs.ts";
import { signature, type Graph, type Step } from "../workflow/graph.ts";
import type { AttemptOutcome } from "../workflow/attempt.ts";
import type { Seat } from "./crew.ts";
import { Headroom } from "./headroom.ts";
import type { StreamHost } from "./host.ts";
import type { Word } from "./letters.ts";
import type { Booth, Permit, Permits } from "./permits.ts";

/** The asks for one step. */
interface Queue extends Booth {
  index: number;
  step: Step;
  valve: Valve;
  /** Those that wait for leave, in the order of their coming. */
  requests: Set<Ask>;
  granted: number;
}

interface Ask {
  seat: Seat;
  id: number;
  item: number;
  queue: Queue;
  /** The task leaves its processor free. */
  waits: boolean;
  permit?: Permit;
  pass?: Pass;
}

export type DeskWord = Extract<Word, { 0: "ask" | "waits" | "release" }>;

/** A valve's limit may rise with time alone, and runs share it. */
const recheckMs = 20;
const reasons = {
  service: "its service takes no more",
  cpus: "its resources allow no more",
  memory: "there is memory for no more",
  tasks: "the node takes no more",
};

/** Gives a stream's processors leave to start tasks that wait, by the node's admission and the tasks' limits. */
export class Desk {
  readonly #queues: Queue[];
  /** Those with a line. */
  readonly #nonEmpty = new Set<Queue>();
  /** By signature. */
  readonly #valves = new Map<string, Valve>();
  readonly #permits: Permits;
  readonly #headroom: Headroom;
  readonly #seats: () => readonly Seat[];
  readonly #requests = new WeakMap<Seat, Map<number, Ask>>();
  readonly #heldBytes = new WeakMap<Seat, number>();
  /** By item: how many of its tasks are waiting with their leave, and how many for it. */
  readonly #waitingItems = new Map<number, number>();
  readonly #queuedItems = new Map<number, number>();
  #granted = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    graph: Graph,
    { admission, permits, bounds }: Pick<StreamHost, "admission" | "permits" | "bounds">,
    seats: () => readonly Seat[],
  ) {
    this.#permits = permits;
    this.#seats = seats;
    this.#headroom = new Headroom(admission, bounds, () => ({
      heldBytes: seats().reduce((sum, seat) => sum + (this.#heldBytes.get(seat) ?? 0), 0),
      nodes: new Set(seats().map(({ site }) => site)).size || 1,
    }));
    this.#queues = graph.steps.map((step, index) => {
      const stepSignature = signature(graph, step);
      const valve = admission.limiter({ signature: stepSignature, workflow: graph.name, step });
      this.#valves.set(stepSignature, valve);
      const capacity = (): number => Math.min(...Object.values(this.#capacities(queue)));
      const queue: Queue = { index, step, valve, requests: new Set(), granted: 0, queueId: randomInt(2 ** 47), capacity };
      return queue;
    });
  }

  /** The items with a task that has begun and leaves its processor free. */
  get waitingItems(): number {
    return this.#waitingItems.size;
  }

  /** The items with a task that waits for leave. */
  get queuedItems(): number {
    return this.#queuedItems.size;
  }

  /** Why tasks are waiting for leave, if any are. */
  get waitReason(): string | undefined {
    const [queue] = [...this.#nonEmpty].sort((a, b) => b.requests.size - a.requests.size);
    if (!queue) return undefined;
    const { step, granted } = queue;
    const [bound, capacity] = Object.entries(this.#capacities(queue)).sort((a, b) => a[1] - b[1])[0]!;
    if (step.limit && capacity > 0) return `"${step.name}" waits for the limit "${step.limit.name}"`;
    return `"${step.name}" is held to ${granted} at a time, as ${reasons[bound as keyof typeof reasons]}`;
  }

  /** The steps of which the item has a task here. */
  stepsOf(seat: Seat, item: number): number[] {
    return [...this.#requestsOf(seat).values()].flatMap((request) => (request.item === item ? [request.queue.index] : []));
  }

  receive(seat: Seat, word: DeskWord): void {
    const requests = this.#requestsOf(seat);
    const id = word[1];
    const known = requests.get(id);
    if (word[0] === "release") {
      requests.delete(id);
      this.#end(known!, word[2], word[3]);
      return this.#grantQueued();
    }
    if (known) {
      known.waits = true;
      return addCount(this.#waitingItems, known.item, 1);
    }
    const queue = this.#queues[word[3]]!;
    const request: Ask = { seat, id, item: word[2], queue, waits: word[0] === "waits" || word[4] };
    requests.set(id, request);
    if (word[0] === "waits") return this.#begin(request);
    this.#nonEmpty.add(queue);
    queue.requests.add(request);
    addCount(this.#queuedItems, request.item, 1);
    const gate = jobLimitOf(queue.step, { gate: word[5] ?? undefined });
    if (gate)
      this.#permits.request((request.permit = { queue, gate, rank: request.item, onGrant: () => this.#grant(request) }));
    this.#grantQueued();
    if (!request.pass) seat.bag.add(["queued", id]);
  }

  /** `heldBytes` is what the seat's running tasks hold. */
  recordUsage(seat: Seat, usages: readonly TaskUsage[], heldBytes: number): void {
    for (const usage of usages) this.#valves.get(usage.signature)!.recordUsage(usage);
    if (!seat.site.linkCost) this.#heldBytes.set(seat, heldBytes);
  }

  /** The processor is gone. */
  releaseAll(seat: Seat): void {
    for (const request of this.#requestsOf(seat).values()) this.#end(request, { kind: "lost", reason: "" }, 0);
    this.#requests.delete(seat);
  }

  #requestsOf(seat: Seat): Map<number, Ask> {
    if (!this.#requests.has(seat)) this.#requests.set(seat, new Map());
    return this.#requests.get(seat)!;
  }

  /** How many more could start, by each bound. A task that needs more than there is still runs, alone. */
  #capacities({ step, valve, granted }: Queue): Record<keyof typeof reasons, number> {
    const { memory, tasks } = this.#headroom.tasksThatFit(valve);
    const minimum = this.#granted === 0 ? 1 : 0;
    const cpus = step.resources?.cpus;
    return {
      service: valve.estimateWithLimit.limit - valve.inFlight,
      cpus: cpus ? Math.max(1, Math.floor(this.#seats().length / cpus)) - granted : Infinity,
      memory: Math.max(minimum, memory),
      tasks: Math.max(minimum, tasks),
    };
  }

  /** Later steps go first, so that items end before others begin. */
  #grantQueued(): void {
    for (const queue of [...this.#nonEmpty].sort((a, b) => b.index - a.index)) {
      if (queue.step.limit) {
        if (queue.capacity() >= 1) this.#permits.wakeIfWaiting();
        continue;
      }
      for (const request of queue.requests) {
        if (queue.capacity() < 1) break;
        this.#grant(request);
      }
    }
    if (this.#nonEmpty.size === 0 || this.#timer) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#grantQueued();
    }, recheckMs);
  }

  #grant(request: Ask): void {
    this.#dequeue(request);
    this.#begin(request);
    request.seat.bag.add(["grant", request.id]);
  }

  #dequeue(request: Ask): void {
    const { queue } = request;
    queue.requests.delete(request);
    if (queue.requests.size === 0) this.#nonEmpty.delete(queue);
    addCount(this.#queuedItems, request.item, -1);
  }

  #begin(request: Ask): void {
    const { queue } = request;
    this.#headroom.adjust(queue.valve, 1);
    request.pass = queue.valve.begin();
    queue.granted++;
    this.#granted++;
    if (request.waits) addCount(this.#waitingItems, request.item, 1);
  }

  #end(request: Ask, outcome: AttemptOutcome, ms: number): void {
    const { queue, permit, pass } = request;
    if (permit) this.#permits.release(permit);
    if (!pass) return this.#dequeue(request);
    queue.valve.end(pass, { outcome, ms });
    this.#headroom.adjust(queue.valve, -1);
    queue.granted--;
    this.#granted--;
    if (request.waits) addCount(this.#waitingItems, request.item, -1);
  }
}

function addCount(counts: Map<number, number>, key: number, change: number): void {
  const total = (counts.get(key) ?? 0) + change;
  if (total > 0) counts.set(key, total);
  else counts.delete(key);
}
