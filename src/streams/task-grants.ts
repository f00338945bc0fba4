import { randomInt } from "node:crypto";
import type { Grant, TaskLimiter } from "../admission/admission.ts";
import type { TaskUsage } from "../worker/protocol.ts";
import { jobLimitOf } from "../runs/navigator/jobs.ts";
import { signature, type WorkflowGraph, type Step } from "../workflow/graph.ts";
import type { AttemptOutcome } from "../workflow/attempt.ts";
import type { ProcessorHandle } from "./processor-pool.ts";
import { Headroom } from "./headroom.ts";
import type { NodeServices } from "./node-services.ts";
import type { ToOwner } from "./transport/protocol.ts";
import type { PermitQueue, PermitRequest, PermitClient } from "./permits.ts";

/** The asks for one step. */
interface StepQueue extends PermitQueue {
  index: number;
  step: Step;
  limiter: TaskLimiter;
  /** Those that wait for leave, in the order of their coming. */
  requests: Set<GrantRequest>;
  granted: number;
}

interface GrantRequest {
  processor: ProcessorHandle;
  id: number;
  item: number;
  queue: StepQueue;
  /** The task leaves its processor free. */
  waits: boolean;
  permit?: PermitRequest;
  grant?: Grant;
}

export type GrantMessage = Extract<ToOwner, { 0: "request" | "waiting" | "release" }>;

/** A valve's limit may rise with time alone, and runs share it. */
const recheckMs = 20;
const reasons = {
  service: "its service takes no more",
  cpus: "its resources allow no more",
  memory: "there is memory for no more",
  tasks: "the node takes no more",
};

/** Gives a stream's processors leave to start tasks that wait, by the node's admission and the tasks' limits. */
export class TaskGrants {
  readonly #queues: StepQueue[];
  /** Those with a line. */
  readonly #nonEmpty = new Set<StepQueue>();
  /** By signature. */
  readonly #limiters = new Map<string, TaskLimiter>();
  readonly #permits: PermitClient;
  readonly #headroom: Headroom;
  readonly #processors: () => readonly ProcessorHandle[];
  readonly #requests = new WeakMap<ProcessorHandle, Map<number, GrantRequest>>();
  readonly #heldBytes = new WeakMap<ProcessorHandle, number>();
  /** By item: how many of its tasks are waiting with their leave, and how many for it. */
  readonly #waitingItems = new Map<number, number>();
  readonly #queuedItems = new Map<number, number>();
  #granted = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    graph: WorkflowGraph,
    { admission, permits, bounds }: Pick<NodeServices, "admission" | "permits" | "bounds">,
    processors: () => readonly ProcessorHandle[],
  ) {
    this.#permits = permits;
    this.#processors = processors;
    this.#headroom = new Headroom(admission, bounds, () => ({
      heldBytes: processors().reduce((sum, processor) => sum + (this.#heldBytes.get(processor) ?? 0), 0),
      nodes: new Set(processors().map(({ host }) => host)).size || 1,
    }));
    this.#queues = graph.steps.map((step, index) => {
      const stepSignature = signature(graph, step);
      const limiter = admission.limiter({ signature: stepSignature, workflow: graph.name, step });
      this.#limiters.set(stepSignature, limiter);
      const capacity = (): number => Math.min(...Object.values(this.#capacities(queue)));
      const queue: StepQueue = {
        index,
        step,
        limiter,
        requests: new Set(),
        granted: 0,
        queueId: randomInt(2 ** 47),
        capacity,
      };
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
    const [reason, capacity] = Object.entries(this.#capacities(queue)).sort((a, b) => a[1] - b[1])[0]!;
    if (step.limit && capacity > 0) return `"${step.name}" waits for the limit "${step.limit.name}"`;
    return `"${step.name}" is held to ${granted} at a time, as ${reasons[reason as keyof typeof reasons]}`;
  }

  /** The steps of which the item has a task here. */
  stepsOf(processor: ProcessorHandle, item: number): number[] {
    return [...this.#requestsOf(processor).values()].flatMap((request) =>
      request.item === item ? [request.queue.index] : [],
    );
  }

  receive(processor: ProcessorHandle, message: GrantMessage): void {
    const requests = this.#requestsOf(processor);
    const id = message[1];
    const known = requests.get(id);
    if (message[0] === "release") {
      requests.delete(id);
      this.#end(known!, message[2], message[3]);
      return this.#grantQueued();
    }
    if (known) {
      known.waits = true;
      return addCount(this.#waitingItems, known.item, 1);
    }
    const queue = this.#queues[message[3]]!;
    const request: GrantRequest = {
      processor,
      id,
      item: message[2],
      queue,
      waits: message[0] === "waiting" || message[4],
    };
    requests.set(id, request);
    if (message[0] === "waiting") return this.#begin(request);
    this.#nonEmpty.add(queue);
    queue.requests.add(request);
    addCount(this.#queuedItems, request.item, 1);
    const limit = jobLimitOf(queue.step, { gate: message[5] ?? undefined });
    if (limit)
      this.#permits.request(
        (request.permit = { queue, limit, rank: request.item, onGrant: () => this.#grant(request) }),
      );
    this.#grantQueued();
    if (!request.grant) processor.outbox.add(["queued", id]);
  }

  /** `heldBytes` is what the seat's running tasks hold. */
  recordUsage(processor: ProcessorHandle, usages: readonly TaskUsage[], heldBytes: number): void {
    for (const usage of usages) this.#limiters.get(usage.signature)!.recordUsage(usage);
    if (!processor.host.linkCost) this.#heldBytes.set(processor, heldBytes);
  }

  /** The processor is gone. */
  releaseAll(processor: ProcessorHandle): void {
    for (const request of this.#requestsOf(processor).values()) this.#end(request, { kind: "lost", reason: "" }, 0);
    this.#requests.delete(processor);
  }

  #requestsOf(processor: ProcessorHandle): Map<number, GrantRequest> {
    if (!this.#requests.has(processor)) this.#requests.set(processor, new Map());
    return this.#requests.get(processor)!;
  }

  /** How many more could start, by each bound. A task that needs more than there is still runs, alone. */
  #capacities({ step, limiter, granted }: StepQueue): Record<keyof typeof reasons, number> {
    const { memory, tasks } = this.#headroom.tasksThatFit(limiter);
    const minimum = this.#granted === 0 ? 1 : 0;
    const cpus = step.resources?.cpus;
    return {
      service: limiter.estimateWithLimit.limit - limiter.inFlight,
      cpus: cpus ? Math.max(1, Math.floor(this.#processors().length / cpus)) - granted : Infinity,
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

  #grant(request: GrantRequest): void {
    this.#dequeue(request);
    this.#begin(request);
    request.processor.outbox.add(["grant", request.id]);
  }

  #dequeue(request: GrantRequest): void {
    const { queue } = request;
    queue.requests.delete(request);
    if (queue.requests.size === 0) this.#nonEmpty.delete(queue);
    addCount(this.#queuedItems, request.item, -1);
  }

  #begin(request: GrantRequest): void {
    const { queue } = request;
    this.#headroom.adjust(queue.limiter, 1);
    request.grant = queue.limiter.begin();
    queue.granted++;
    this.#granted++;
    if (request.waits) addCount(this.#waitingItems, request.item, 1);
  }

  #end(request: GrantRequest, outcome: AttemptOutcome, ms: number): void {
    const { queue, permit, grant } = request;
    if (permit) this.#permits.release(permit);
    if (!grant) return this.#dequeue(request);
    queue.limiter.end(grant, { outcome, ms });
    this.#headroom.adjust(queue.limiter, -1);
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
