import type { TaskQueueReport } from "../store/cluster.ts";
import type { Step } from "../workflow/graph.ts";
import { TaskLimiter, type TaskProfile, type LimiterContext } from "./task-limiter.ts";
import type { SharedLoad } from "./adaptive-limit.ts";

export type { TaskProfile, EstimateWithLimit, ResourceEstimate, TaskLimiter } from "./task-limiter.ts";
export type { Grant } from "./adaptive-limit.ts";

export interface TaskKind {
  signature: string;
  workflow: string;
  step: Step;
}

type PeerQueueLoad = Pick<TaskQueueReport, "signature" | "inFlight" | "queued">;

/** A generated graph has hundreds of names, and to try each alone would take longer than its tasks do. */
class CpuBoundPrior {
  probability = 1;
  #lightInARow = 0;

  record(isHeavy: boolean): void {
    this.#lightInARow = isHeavy ? 0 : this.#lightInARow + 1;
    this.probability = Math.max(0.01, 0.9 ** Math.max(0, this.#lightInARow - 16));
  }
}

/** Decides how many tasks of each kind are in flight. It does no I/O, so a dispatcher or a processor can have one. */
export class Admission {
  /** The machine has no idle core. */
  isSaturated = false;
  readonly #limiters = new Map<string, TaskLimiter>();
  readonly #profiles: ReadonlyMap<string, TaskProfile>;
  readonly #context: LimiterContext;
  #nodes = 1;
  /** By signature: what the other nodes have in flight, and the part of it that meets a queue. */
  #peerLoad = new Map<string, { inFlight: number; queued: number }>();
  #peersQueued = 0;

  /** `lessons` are by signature. */
  constructor(
    profiles: ReadonlyMap<string, TaskProfile> = new Map(),
    now = (): number => performance.timeOrigin + performance.now(),
  ) {
    this.#profiles = profiles;
    this.#context = {
      now,
      isSaturated: () => this.isSaturated,
      sharedLoad: (limiter) => this.#sharedLoadOf(limiter),
      prior: new CpuBoundPrior(),
      unanswered: new Set(),
      queueing: new Set(),
    };
  }

  get limiters(): Iterable<TaskLimiter> {
    return this.#limiters.values();
  }

  limiter({ signature, step }: TaskKind): TaskLimiter {
    let limiter = this.#limiters.get(signature);
    if (!limiter) {
      limiter = new TaskLimiter(signature, step, this.#context, this.#profiles.get(signature));
      this.#limiters.set(signature, limiter);
    }
    return limiter;
  }

  /** How many nodes may start on the same work, this one included, and what all others of the store have in flight. */
  setPeers(nodes: number, queues: readonly PeerQueueLoad[]): void {
    this.#nodes = nodes;
    this.#peerLoad = new Map();
    this.#peersQueued = 0;
    for (const { signature, inFlight, queued } of queues) {
      const sum = this.#peerLoad.get(signature) ?? { inFlight: 0, queued: 0 };
      this.#peerLoad.set(signature, {
        inFlight: sum.inFlight + inFlight,
        queued: sum.queued + (queued ? inFlight : 0),
      });
      if (queued) this.#peersQueued += inFlight;
    }
  }

  #sharedLoadOf(limiter: TaskLimiter): SharedLoad {
    const onPeers = this.#peerLoad.get(limiter.signature);
    let queued = this.#peersQueued - (onPeers?.queued ?? 0);
    for (const other of this.#context.queueing) if (other !== limiter) queued += other.inFlight;
    return {
      onPeers: onPeers?.inFlight ?? 0,
      queued,
      nodes: this.#nodes,
      startingNames: Math.max(1, this.#context.unanswered.size),
    };
  }
}
