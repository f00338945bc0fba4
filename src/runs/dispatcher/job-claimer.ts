import type { Changes, Claim, QueueHead } from "../../store/batch.ts";
import { reportedQueuesMax, type TaskQueueReport } from "../../store/cluster.ts";
import type { NewJob } from "../../store/records.ts";
import { limits } from "../../values/limits.ts";
import type { Admission, TaskLimiter } from "../../admission/admission.ts";
import {
  allocate,
  coresKind,
  type ResourceAmounts,
  type AdmissionBottleneck,
  type QueueOffer,
  type ResourcesInUse,
} from "../../admission/allocate.ts";
import { Budget, coresLeft, inFlightMax } from "../../admission/budget.ts";
import type { TaskQueue } from "./task-queues.ts";
import type { MachineMonitor } from "../../admission/machine.ts";
import { reasonFor } from "../../admission/reasons.ts";

/** What the user has set for one node. */
export interface NodeCaps {
  /** The node's slots, and whether the user chose the number. If not, they give way to other programs. */
  slots: number;
  hasFixedSlots: boolean;
  memoryBytes?: number;
  inFlightMax?: number;
  /** The most at-most-once tasks that it holds, and so the most that one crash can put in doubt. */
  inDoubtMax?: number;
}

/** What a node's slots are at one moment. */
export interface NodeLoad {
  slots: number;
  heldBytes: number;
  /** Taken by tasks that were expected to be short. */
  stuckCores: number;
  /** The at-most-once tasks that a crash would put in doubt. */
  atMostOnce: number;
}

type JobOffer = QueueOffer & { queue: TaskQueue; limiter: TaskLimiter; jobs?: NewJob[]; isLimited?: boolean };

/** A reading of the memory serves this long, unless memory is what tasks are waiting for. */
const readingTtlMs = { usual: 100, tight: 5 };

/** Says which jobs a node takes: each lane within its valve's limit, and all within the machine's budget. */
export class JobClaimer {
  /** Exactly this many in flight, whatever is measured. */
  pinned: number | undefined;
  /** Work was left waiting at the last choice, and whether more slots could have taken it. */
  backlog: "none" | "some" | "needs slots" = "none";
  readonly #queues: ReadonlyMap<number, TaskQueue>;
  readonly #activeQueues: ReadonlySet<TaskQueue>;
  readonly #admission: Admission;
  readonly #machine: MachineMonitor;
  readonly #caps: NodeCaps;
  readonly #budget = new Budget();
  #readAt = -Infinity;
  #freeBytes = Infinity;
  #stuckCores = 0;
  /** The part of `inDoubtMax` that is taken. */
  #inDoubtShare = 0;
  #heads: readonly QueueHead[] = [];
  /** The lanes in which work was left at the last choice, and why. */
  readonly #bottlenecks = new Map<TaskQueue, AdmissionBottleneck>();
  #busy = { since: performance.now(), at: 0, slots: 0, slotMs: 0 };

  /** `active` are the lanes with jobs in flight. */
  constructor(
    queues: TaskQueue[],
    activeQueues: ReadonlySet<TaskQueue>,
    admission: Admission,
    machine: MachineMonitor,
    caps: NodeCaps,
  ) {
    this.#queues = new Map(queues.map((queue) => [queue.id, queue]));
    this.#activeQueues = activeQueues;
    this.#admission = admission;
    this.#machine = machine;
    this.#caps = caps;
  }

  /** Marks the new jobs that it takes for itself as they are stored, and says what to claim of those that wait. */
  chooseClaims(changes: Changes, heads: readonly QueueHead[], load: NodeLoad): Claim[] {
    const now = performance.now();
    this.#stuckCores = load.stuckCores;
    const { inDoubtMax = limits.inDoubt } = this.#caps;
    this.#inDoubtShare = load.atMostOnce / inDoubtMax;
    const used = this.#inUse();
    this.#heads = heads;
    this.#recordBusy(used, now);
    this.backlog = "none";
    this.#bottlenecks.clear();
    const offers = load.slots > 0 ? this.#offers(changes, heads) : [];
    if (offers.length === 0) return [];

    const allocations = allocate(offers, this.#available(used, load, now), used, inDoubtMax - load.atMostOnce);
    const claims: Claim[] = [];
    for (const offer of offers.sort((a, b) => a.rank - b.rank)) {
      const { jobs, queue, limiter, isLimited } = offer;
      const { count, bottleneck } = allocations.get(offer)!;
      if (jobs) for (const job of jobs.slice(0, count)) job.claimed = true;
      else if (count > 0) claims.push({ queueId: queue.id, isLimited: isLimited!, count });
      if (!bottleneck) continue;
      this.#bottlenecks.set(queue, bottleneck);
      const isFull = bottleneck !== "limiter" || limiter.inFlight >= limiter.limits.max;
      if (count === 0 && isFull) this.backlog = "needs slots";
      else if (this.backlog === "none") this.backlog = "some";
    }
    return claims;
  }

  /** The slots' worth of work in flight, on average since the last call, and for each task now. */
  measureBusy(): { busy: number; perTask: number } {
    const now = performance.now();
    const used = this.#inUse();
    this.#recordBusy(used, now);
    const { since, slots, slotMs } = this.#busy;
    if (now - since >= 400) this.#busy = { since: now, at: now, slots, slotMs: 0 };
    return { busy: slotMs / (now - since), perTask: slots / Math.max(1, used.tasks) };
  }

  /** The lanes whose waiting jobs more slots could run: not those that a limit or a service holds back. */
  get runnableQueues(): number[] {
    const runnable = this.#heads.filter(({ queueId: id, isLimited }) => {
      const queue = this.#queues.get(id);
      return queue && !isLimited && !this.#admission.limiter(queue).lastCut;
    });
    return runnable.slice(0, 4 * reportedQueuesMax).map(({ queueId }) => queueId);
  }

  /** It waits to see how much memory a first task takes, and then the next will need a slot. */
  get isMeasuringMemory(): boolean {
    for (const [queue, bottleneck] of this.#bottlenecks)
      if (bottleneck === "memory" && !this.#admission.limiter(queue).isMemoryKnown) return true;
    return false;
  }

  /** The busiest of the lanes that have work. The check of a run's input is no task. */
  get queueReports(): TaskQueueReport[] {
    const queues = [...new Set([...this.#activeQueues, ...this.#bottlenecks.keys()])].filter(
      ({ step }) => step.verb !== "input",
    );
    const busiest = queues.sort((a, b) => b.inFlight - a.inFlight).slice(0, reportedQueuesMax);
    return busiest.map((queue) => {
      const { signature, workflow, task, inFlight } = queue;
      const limiter = this.#admission.limiter(queue);
      const report = { signature, workflow, task, inFlight, queued: limiter.queued || undefined };
      const bottleneck = this.#bottlenecks.get(queue);
      if (this.pinned && bottleneck !== "doubt")
        return { ...report, limit: this.pinned, reason: "that number is pinned" };
      const held = bottleneck !== undefined || undefined;
      const limit = bottleneck && bottleneck !== "limiter" ? inFlight : this.#limitOf(limiter);
      return { ...report, limit, held, reason: reasonFor(bottleneck, limiter, this.#cores) };
    });
  }

  /** The most that it could have in flight if it had the node to itself. */
  #limitOf({ limits: { steady }, estimate }: TaskLimiter): number {
    const forCores = Math.max(1, Math.round(this.#cores / estimate.cores));
    return Math.min(steady, forCores, this.#caps.inFlightMax ?? inFlightMax);
  }

  get #cores(): number {
    const { slots, hasFixedSlots } = this.#caps;
    return hasFixedSlots ? slots : coresLeft(slots, this.#machine.externalCores);
  }

  #offers({ jobs, stopRequests }: Changes, heads: readonly QueueHead[]): JobOffer[] {
    const stoppingRuns = new Set(stopRequests.map(({ run }) => run));
    const waitingRanks = new Map(heads.filter((head) => !head.isLimited).map(({ queueId, rank }) => [queueId, rank]));
    const newJobs = new Map<number, NewJob[]>();
    for (const job of jobs) {
      if (job.limit || stoppingRuns.has(job.run) || job.rank > (waitingRanks.get(job.queueId) ?? Infinity)) continue;
      if (newJobs.has(job.queueId)) newJobs.get(job.queueId)!.push(job);
      else newJobs.set(job.queueId, [job]);
    }

    const offers: JobOffer[] = [];
    const offer = (id: number, rest: Pick<JobOffer, "rank" | "available" | "jobs" | "isLimited">): void => {
      const queue = this.#queues.get(id);
      if (!queue) return;
      const limiter = this.#admission.limiter(queue);
      const { estimateWithLimit: estimate } = limiter;
      offers.push({ queue, limiter, estimate: this.pinned ? { ...estimate, limit: Infinity } : estimate, ...rest });
    };
    for (const [queueId, queueJobs] of newJobs)
      offer(queueId, {
        rank: queueJobs.sort((a, b) => a.rank - b.rank)[0]!.rank,
        available: queueJobs.length,
        jobs: queueJobs,
      });
    for (const { queueId, rank, isLimited } of heads) offer(queueId, { rank, available: Infinity, isLimited });
    return offers;
  }

  #inUse(): ResourcesInUse {
    const used: ResourcesInUse = {
      computeCores: this.#stuckCores,
      ioCores: 0,
      bytes: 0,
      tasks: 0,
      coresByWorkflow: new Map(),
    };
    for (const queue of this.#activeQueues) {
      const limiter = this.#admission.limiter(queue);
      const { estimate } = limiter;
      const cores = queue.inFlight * estimate.cores;
      used[coresKind(queue, estimate)] += cores;
      used.bytes += limiter.reservedBytes(queue.inFlight);
      used.tasks += queue.inFlight;
      used.coresByWorkflow.set(queue.workflow, (used.coresByWorkflow.get(queue.workflow) ?? 0) + cores);
    }
    return used;
  }

  #available(used: ResourcesInUse, load: NodeLoad, now: number): ResourceAmounts {
    if (this.pinned)
      return { computeCores: Infinity, ioCores: Infinity, bytes: Infinity, tasks: this.pinned - used.tasks };
    if (now - this.#readAt >= (this.#freeBytes < used.bytes ? readingTtlMs.tight : readingTtlMs.usual)) {
      this.#readAt = now;
      this.#budget.recordMemory(this.#machine.memory(), load.heldBytes, now);
    }
    const settings = { ...this.#caps, slots: load.slots, cores: Math.min(load.slots, this.#cores) };
    const free = this.#budget.available(settings, used);
    this.#freeBytes = free.bytes;
    return free;
  }

  /** A node is as busy as its scarcest resource is. */
  #recordBusy({ computeCores, ioCores, bytes, tasks }: ResourcesInUse, now: number): void {
    const busy = this.#busy;
    busy.slotMs += busy.slots * (now - busy.at);
    busy.at = now;
    const taskShare = tasks / (this.pinned ?? this.#caps.inFlightMax ?? inFlightMax);
    const memoryShare = bytes / (bytes + Math.max(0, this.#freeBytes) + 1);
    let limitShare = this.#inDoubtShare;
    for (const queue of this.pinned ? [] : this.#activeQueues)
      limitShare = Math.max(limitShare, queue.inFlight / this.#admission.limiter(queue).limits.max);
    busy.slots = Math.max(computeCores + ioCores, this.#caps.slots * Math.max(taskShare, memoryShare, limitShare));
  }
}
