// Holds a node's task limiters, one for each signature, and tells each what the other limiters and nodes have in
// flight. The node's `Budget`, its dispatcher and its streams look limiters up here. It does no I/O, and its clock is
// an input.
//
// A limiter estimates the CPU and memory of a task, and finds how many tasks the service that they call can take at
// once. Limiters need to know of each other because several signatures, on several nodes, may call the same service.
import type { TaskQueueReport } from "../store/cluster.ts";
import type { Step } from "../workflow/graph.ts";
import type { AdmissionClock } from "./clock.ts";
import type { Origin } from "./destinations.ts";
import { TaskLimiter, type TaskProfile, type LimiterContext } from "./task-limiter.ts";

export class Admission implements LimiterContext {
  /** Whether the machine has no idle core. The dispatcher sets this. */
  isSaturated = false;
  readonly now: AdmissionClock["now"];
  readonly after: AdmissionClock["after"];
  /** The nodes that may start on the same work, including this one. */
  nodes = 1;
  readonly unanswered = new Set<TaskLimiter>();
  readonly queueing = new Set<TaskLimiter>();
  readonly writers = new Set<TaskLimiter>();
  readonly origins = new Map<string, Origin>();
  readonly #limiters = new Map<string, TaskLimiter>();
  readonly #profiles: ReadonlyMap<string, TaskProfile>;
  /**
   * How many new signatures in a row turned out to be light, which means that their tasks hardly use the worker's
   * thread.
   */
  #lightInARow = 0;
  /** By signature: the tasks that other nodes have in flight, and how many of those are queued at their service. */
  #peerLoad = new Map<string, { inFlight: number; queued: number }>();
  #peersQueued = 0;

  /** `profiles` are what earlier runs learned, by signature. */
  constructor(profiles: ReadonlyMap<string, TaskProfile>, clock: AdmissionClock) {
    this.#profiles = profiles;
    this.now = () => clock.now();
    this.after = (delayMs, action) => clock.after(delayMs, action);
  }

  get limiters(): Iterable<TaskLimiter> {
    return this.#limiters.values();
  }

  /**
   * The probability that an unmeasured function is heavy, which means that it computes on the worker's thread. A
   * generated graph has hundreds of signatures, and measuring each one alone would take longer than its tasks do. So
   * the probability falls after 16 light signatures in a row. Lowering it sooner would overload the cores.
   */
  get heavyChance(): number {
    return Math.max(0.01, 0.9 ** Math.max(0, this.#lightInARow - 16));
  }

  recordFirstUsage(isHeavy: boolean): void {
    this.#lightInARow = isHeavy ? 0 : this.#lightInARow + 1;
  }

  /** Returns the signature's limiter, which is created on first use. */
  limiter({ signature, step }: { signature: string; step: Step }): TaskLimiter {
    let limiter = this.#limiters.get(signature);
    if (!limiter) {
      limiter = new TaskLimiter(signature, step, this, this.#profiles.get(signature));
      this.#limiters.set(signature, limiter);
    }
    return limiter;
  }

  /**
   * `nodes` counts the nodes that may start on the same work, including this one. `queues` are the task queues that the
   * other nodes (the peers) report with their heartbeats.
   */
  setPeers(
    nodes: number,
    queues: readonly Pick<TaskQueueReport, "signature" | "inFlight" | "queued" | "unsent">[],
  ): void {
    this.nodes = nodes;
    this.#peerLoad = new Map();
    this.#peersQueued = 0;
    for (const { signature, inFlight: all, unsent = 0, queued: isQueued } of queues) {
      const inFlight = all - unsent;
      const sum = this.#peerLoad.get(signature) ?? { inFlight: 0, queued: 0 };
      const queued = isQueued ? inFlight : 0;
      this.#peerLoad.set(signature, { inFlight: sum.inFlight + inFlight, queued: sum.queued + queued });
      this.#peersQueued += queued;
    }
  }

  /** The tasks of this node's other signatures that wait rather than compute. */
  otherWaitingTasks(limiter: TaskLimiter): number {
    let count = 0;
    for (const other of this.#limiters.values())
      if (other !== limiter && other.inFlight > 0 && other.limits.steady < Infinity)
        count += other.inFlight - other.unsent;
    return count;
  }

  /** The limiter's own tasks that other nodes have in flight. */
  onPeers(limiter: TaskLimiter): number {
    return this.#peerLoad.get(limiter.signature)?.inFlight ?? 0;
  }

  /**
   * The other calls that may go to the limiter's service: its own tasks on other nodes, and the tasks of other
   * signatures, on any node, whose latency shows a queue.
   */
  otherCalls(limiter: TaskLimiter): number {
    let queued = this.#peersQueued - (this.#peerLoad.get(limiter.signature)?.queued ?? 0);
    for (const other of this.queueing) if (other !== limiter) queued += other.inFlight - other.unsent;
    return this.onPeers(limiter) + queued;
  }
}
