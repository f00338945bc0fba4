// The state of a task group and of an attempt during one trial of a generated workload. The node (trial.ts), its
// workers (workers.ts) and the services (services.ts) pass these objects to each other.
import TinyQueue from "tinyqueue";
import type { AttemptOutcome, AttemptSpec } from "../../src/workflow/attempt.ts";
import type { Step } from "../../src/workflow/graph.ts";
import type { SimulatedService } from "./services.ts";
import { GroupMeter } from "./usage.ts";
import type { TaskGroup } from "./workloads.ts";

export const done: AttemptOutcome = { kind: "done" };

/** The jobs of one task name. It is also the queue that the real budget sees. */
export class GroupState {
  readonly signature: string;
  readonly workflow = "load";
  readonly step: Step;
  /** The budget keeps this count. */
  inFlight = 0;
  readonly id: number;
  readonly group: TaskGroup;
  readonly services: SimulatedService[];
  readonly meter: GroupMeter;
  /** The tasks whose back-off is over. As in the store, the earliest part of the map is claimed first. */
  readonly retries = new TinyQueue<{ index: number; spec: AttemptSpec }>([], (a, b) => a.index - b.index);
  nextIndex = 0;
  finishedCount = 0;
  /** How many tasks the next commit claims. */
  claimCount = 0;
  readonly #width: number;

  constructor(id: number, group: TaskGroup, width: number, services: SimulatedService[]) {
    const { name, via, effect = "at-least-once", timeoutMs, hasFallback } = group;
    this.signature = name;
    this.step = { name, verb: "map", needs: [], after: [], effect, via, timeoutMs, fallback: hasFallback || undefined };
    this.id = id;
    this.group = group;
    this.services = services;
    this.meter = new GroupMeter(group);
    this.#width = width;
  }

  /** How many jobs could be claimed now. */
  get readyCount(): number {
    return this.retries.length + Math.min(this.group.count, this.finishedCount + this.#width) - this.nextIndex;
  }

  /** The index of the task that is claimed next. */
  get firstIndex(): number {
    return this.retries.peek()?.index ?? this.nextIndex;
  }
}

/**
 * - "sent": on its way to a worker, or queued there. "held": it has begun, and waits for `admitCall`.
 * - "calling": its request is on its way. "served": the service has the request.
 * - "small": it waits, and its memory is yet to grow. "waiting" and "computing": its last phase.
 * - "over": it has ended, and any timer that is still set for it is ignored.
 */
export type Phase = "sent" | "held" | "calling" | "served" | "small" | "waiting" | "computing" | "over";

/** A trial makes millions of attempts, so it reuses these objects and their callbacks. */
export class Attempt {
  state!: GroupState;
  index = 0;
  spec!: AttemptSpec;
  phase: Phase = "over";
  /** What admission keeps for the attempt. */
  grant: unknown;
  outcome = done;
  /** The duration that the worker reports. */
  ms = 0;
  /** The time for which the task waits, computes or is worked on. */
  workMs = 0;
  work: TaskGroup["work"] = "wait";
  service: SimulatedService | undefined;
  /** When it began in the worker, from when its `ms` counts, when its memory grew and when it times out. */
  beganAt = 0;
  timedFrom = 0;
  grewAt = Infinity;
  deadline = Infinity;
  /** The cores' `progressMs` at which its computation began. */
  computedFrom = 0;
  /** It was cut short, so a timer or a service may still refer to it, and it cannot be reused. */
  isAbandoned = false;
  /** Moves the attempt on from its phase. */
  readonly advance: () => void;

  constructor(advance: (attempt: Attempt) => void) {
    this.advance = () => advance(this);
  }
}
