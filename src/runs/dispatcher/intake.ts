import type { Changes, Claim, QueueHead } from "../../store/batch.ts";
import { reportedQueuesMax, type TaskQueueReport } from "../../store/cluster.ts";
import type { NewJob } from "../../store/records.ts";
import { limits } from "../../values/limits.ts";
import type { Admission, Valve } from "../../admission/admission.ts";
import { allot, coresKind, type Amounts, type Bound, type Offer, type Taken } from "../../admission/allot.ts";
import { Budget, coresLeft, inFlightMax } from "../../admission/budget.ts";
import type { Lane } from "./lanes.ts";
import type { Machine } from "../../admission/machine.ts";
import { reasonFor } from "../../admission/reasons.ts";

/** What the user has set for one node. */
export interface Caps {
  /** The node's slots, and whether the user chose the number. If not, they give way to other programs. */
  slots: number;
  slotsGiven: boolean;
  memoryBytes?: number;
  inFlightMax?: number;
  /** The most at-most-once tasks that it holds, and so the most that one crash can put in doubt. */
  inDoubtMax?: number;
}

/** What a node's slots are at one moment. */
export interface Hold {
  count: number;
  heldBytes: number;
  /** Taken by tasks that were expected to be short. */
  stuckCores: number;
  /** The at-most-once tasks that a crash would put in doubt. */
  atMostOnce: number;
}

type JobOffer = Offer & { lane: Lane; valve: Valve; jobs?: NewJob[]; isLimited?: boolean };

/** A reading of the memory serves this long, unless memory is what tasks are waiting for. */
const freshMs = { usual: 100, tight: 5 };

/** Says which jobs a node takes: each lane within its valve's limit, and all within the machine's budget. */
export class Intake {
  /** Exactly this many in flight, whatever is measured. */
  pinned: number | undefined;
  /** Work was left waiting at the last choice, and whether more slots could have taken it. */
  left: "nothing" | "some" | "for want of slots" = "nothing";
  readonly #lanes: ReadonlyMap<number, Lane>;
  readonly #active: ReadonlySet<Lane>;
  readonly #admission: Admission;
  readonly #machine: Machine;
  readonly #caps: Caps;
  readonly #budget = new Budget();
  #readAt = -Infinity;
  #roomBytes = Infinity;
  #stuckCores = 0;
  /** The part of `inDoubtMax` that is taken. */
  #doubtShare = 0;
  #heads: readonly QueueHead[] = [];
  /** The lanes in which work was left at the last choice, and why. */
  readonly #bounds = new Map<Lane, Bound>();
  #busy = { since: performance.now(), at: 0, slots: 0, slotMs: 0 };

  /** `active` are the lanes with jobs in flight. */
  constructor(lanes: Lane[], active: ReadonlySet<Lane>, admission: Admission, machine: Machine, caps: Caps) {
    this.#lanes = new Map(lanes.map((lane) => [lane.id, lane]));
    this.#active = active;
    this.#admission = admission;
    this.#machine = machine;
    this.#caps = caps;
  }

  /** Marks the new jobs that it takes for itself as they are stored, and says what to claim of those that wait. */
  choose(changes: Changes, heads: readonly QueueHead[], hold: Hold): Claim[] {
    const now = performance.now();
    this.#stuckCores = hold.stuckCores;
    const { inDoubtMax = limits.inDoubt } = this.#caps;
    this.#doubtShare = hold.atMostOnce / inDoubtMax;
    const taken = this.#taken();
    this.#heads = heads;
    this.#book(taken, now);
    this.left = "nothing";
    this.#bounds.clear();
    const offers = hold.count > 0 ? this.#offers(changes, heads) : [];
    if (offers.length === 0) return [];

    const allotments = allot(offers, this.#room(taken, hold, now), taken, inDoubtMax - hold.atMostOnce);
    const claims: Claim[] = [];
    for (const offer of offers.sort((a, b) => a.rank - b.rank)) {
      const { jobs, lane, valve, isLimited } = offer;
      const { count, bound } = allotments.get(offer)!;
      if (jobs) for (const job of jobs.slice(0, count)) job.claimed = true;
      else if (count > 0) claims.push({ queueId: lane.id, isLimited: isLimited!, count });
      if (!bound) continue;
      this.#bounds.set(lane, bound);
      const full = bound !== "window" || valve.inFlight >= valve.limits.most;
      if (count === 0 && full) this.left = "for want of slots";
      else if (this.left === "nothing") this.left = "some";
    }
    return claims;
  }

  /** The slots' worth of work in flight, on average since the last call, and for each task now. */
  measure(): { busy: number; perTask: number } {
    const now = performance.now();
    const taken = this.#taken();
    this.#book(taken, now);
    const { since, slots, slotMs } = this.#busy;
    if (now - since >= 400) this.#busy = { since: now, at: now, slots, slotMs: 0 };
    return { busy: slotMs / (now - since), perTask: slots / Math.max(1, taken.tasks) };
  }

  /** The lanes whose waiting jobs more slots could run: not those that a limit or a service holds back. */
  get runnable(): number[] {
    const open = this.#heads.filter(({ queueId: id, isLimited }) => {
      const lane = this.#lanes.get(id);
      return lane && !isLimited && !this.#admission.valve(lane).setback;
    });
    return open.slice(0, 4 * reportedQueuesMax).map(({ queueId: lane }) => lane);
  }

  /** It waits to see how much memory a first task takes, and then the next will need a slot. */
  get probing(): boolean {
    for (const [lane, bound] of this.#bounds)
      if (bound === "memory" && !this.#admission.valve(lane).proven) return true;
    return false;
  }

  /** The busiest of the lanes that have work. The check of a run's input is no task. */
  get laneReports(): TaskQueueReport[] {
    const lanes = [...new Set([...this.#active, ...this.#bounds.keys()])].filter(({ step }) => step.verb !== "input");
    const busiest = lanes.sort((a, b) => b.inFlight - a.inFlight).slice(0, reportedQueuesMax);
    return busiest.map((lane) => {
      const { signature, workflow, task, inFlight } = lane;
      const valve = this.#admission.valve(lane);
      const report = { signature, workflow, task, inFlight, queued: valve.queued || undefined };
      const bound = this.#bounds.get(lane);
      if (this.pinned && bound !== "doubt") return { ...report, limit: this.pinned, reason: "that number is pinned" };
      const held = bound !== undefined || undefined;
      const limit = bound && bound !== "window" ? inFlight : this.#limitOf(valve);
      return { ...report, limit, held, reason: reasonFor(bound, valve, this.#cores) };
    });
  }

  /** The most that it could have in flight if it had the node to itself. */
  #limitOf({ limits: { steady }, shape }: Valve): number {
    const forCores = Math.max(1, Math.round(this.#cores / shape.cores));
    return Math.min(steady, forCores, this.#caps.inFlightMax ?? inFlightMax);
  }

  get #cores(): number {
    const { slots, slotsGiven } = this.#caps;
    return slotsGiven ? slots : coresLeft(slots, this.#machine.othersCores);
  }

  #offers({ jobs, stopRequests }: Changes, heads: readonly QueueHead[]): JobOffer[] {
    const halting = new Set(stopRequests.map(({ run }) => run));
    const waitingRanks = new Map(heads.filter((head) => !head.isLimited).map(({ queueId: lane, rank }) => [lane, rank]));
    const fresh = new Map<number, NewJob[]>();
    for (const job of jobs) {
      if (job.limit || halting.has(job.run) || job.rank > (waitingRanks.get(job.queueId) ?? Infinity)) continue;
      if (fresh.has(job.queueId)) fresh.get(job.queueId)!.push(job);
      else fresh.set(job.queueId, [job]);
    }

    const offers: JobOffer[] = [];
    const offer = (id: number, rest: Pick<JobOffer, "rank" | "supply" | "jobs" | "isLimited">): void => {
      const lane = this.#lanes.get(id);
      if (!lane) return;
      const valve = this.#admission.valve(lane);
      const { profile } = valve;
      offers.push({ lane, valve, profile: this.pinned ? { ...profile, limit: Infinity } : profile, ...rest });
    };
    for (const [lane, own] of fresh)
      offer(lane, { rank: own.sort((a, b) => a.rank - b.rank)[0]!.rank, supply: own.length, jobs: own });
    for (const { queueId: lane, rank, isLimited } of heads) offer(lane, { rank, supply: Infinity, isLimited });
    return offers;
  }

  #taken(): Taken {
    const taken: Taken = { busyCores: this.#stuckCores, lightCores: 0, bytes: 0, tasks: 0, coresByWorkflow: new Map() };
    for (const lane of this.#active) {
      const valve = this.#admission.valve(lane);
      const { shape } = valve;
      const cores = lane.inFlight * shape.cores;
      taken[coresKind(lane, shape)] += cores;
      taken.bytes += valve.reserve(lane.inFlight);
      taken.tasks += lane.inFlight;
      taken.coresByWorkflow.set(lane.workflow, (taken.coresByWorkflow.get(lane.workflow) ?? 0) + cores);
    }
    return taken;
  }

  #room(taken: Taken, hold: Hold, now: number): Amounts {
    if (this.pinned)
      return { busyCores: Infinity, lightCores: Infinity, bytes: Infinity, tasks: this.pinned - taken.tasks };
    if (now - this.#readAt >= (this.#roomBytes < taken.bytes ? freshMs.tight : freshMs.usual)) {
      this.#readAt = now;
      this.#budget.read(this.#machine.memory(), hold.heldBytes, now);
    }
    const terms = { ...this.#caps, slots: hold.count, cores: Math.min(hold.count, this.#cores) };
    const room = this.#budget.room(terms, taken);
    this.#roomBytes = room.bytes;
    return room;
  }

  /** A node is as busy as its scarcest resource is. */
  #book({ busyCores, lightCores, bytes, tasks }: Taken, now: number): void {
    const busy = this.#busy;
    busy.slotMs += busy.slots * (now - busy.at);
    busy.at = now;
    const ofTasks = tasks / (this.pinned ?? this.#caps.inFlightMax ?? inFlightMax);
    const ofMemory = bytes / (bytes + Math.max(0, this.#roomBytes) + 1);
    let ofKind = this.#doubtShare;
    for (const lane of this.pinned ? [] : this.#active)
      ofKind = Math.max(ofKind, lane.inFlight / this.#admission.valve(lane).limits.most);
    busy.slots = Math.max(busyCores + lightCores, this.#caps.slots * Math.max(ofTasks, ofMemory, ofKind));
  }
}
