import { timeoutOf } from "../execute/attempt.ts";
import type { SlotProcess } from "../execute/slot/process.ts";
import type { Finished } from "../navigator/navigator.ts";
import type { Changes, Claim, Halt, Head } from "../space/batch.ts";
import { reportedLanesMax, type LaneReport } from "../space/cluster.ts";
import type { Job, LogLine, NewJob } from "../space/records.ts";
import type { Runs } from "../space/runs.ts";
import { limits } from "../values/limits.ts";
import { taskLabel } from "../workflow/graph.ts";
import { decodeWork, outcomeOf, type Outcome } from "../workflow/ticket.ts";
import type { Admission } from "./admission.ts";
import { allot, type Offer } from "./allot.ts";
import { Fetcher } from "./fetcher.ts";
import { isRepeatable, type Lane, type Task } from "./lanes.ts";
import { Slots } from "./slots.ts";

export interface Printed {
  /** The task that said it, if that is known. */
  task?: string;
  source: LogLine["source"];
  text: string;
  /** It also goes into a run's logs. */
  stored?: boolean;
}

export interface DispatcherOptions {
  lanes: Lane[];
  /** A slot that has loaded the files. */
  first: SlotProcess;
  admission: Admission;
  runs: Runs;
  /** There is something to commit, or room for more work. */
  wake: () => void;
  print: (printed: Printed) => void;
  notice: (message: string) => void;
  fail: (error: unknown) => void;
}

const MiB = 2 ** 20;
const most = { tasks: 4096, inputBytes: 128 * MiB, unsentBytes: 64 * MiB };

/** Holds a node's claimed jobs: says what to claim, runs it in slots, and keeps the outcomes until they are committed. */
export class Dispatcher {
  readonly slots: Slots;
  readonly #options: DispatcherOptions;
  readonly #lanes: Map<number, Lane>;
  readonly #active = new Set<Lane>();
  readonly #fetcher: Fetcher;
  /** A task passes through these two, the first only if it points to large values. */
  #unfetched: Task[] = [];
  #unplaced: Task[] = [];
  #fetching = false;
  #inputBytes = 0;
  #finished: Finished[] = [];
  #logs: LogLine[] = [];
  #unsentBytes = 0;
  #inFlight = 0;
  #claiming = true;
  /** The orders already passed on to the slots, by run. */
  #halted = new Map<number, boolean>();

  constructor(options: DispatcherOptions) {
    this.#options = options;
    this.#lanes = new Map(options.lanes.map((lane) => [lane.id, lane]));
    this.#fetcher = new Fetcher(options.runs);
    const bySignature = new Map(options.lanes.map((lane) => [lane.signature, lane]));
    this.slots = new Slots(
      options.first,
      options.admission,
      {
        ended: (task, outcome) => this.#ended(task, outcome),
        said: (task, source, text, kept) => this.#said(task, source, text, kept),
        used: (usages) =>
          usages.forEach((usage) => options.admission.valve(bySignature.get(usage.signature)!).used(usage)),
        changed: () => {
          this.#move();
          options.wake();
        },
      },
      options.notice,
    );
  }

  get inFlight(): number {
    return this.#inFlight;
  }

  /** Nothing runs, and nothing waits to be committed. */
  get idle(): boolean {
    return this.#inFlight === 0 && this.#finished.length === 0;
  }

  get busyCores(): number {
    return [...this.#coresByWorkflow().values()].reduce((sum, cores) => sum + cores, 0);
  }

  get unrepeatable(): number {
    return this.slots.all.reduce((sum, slot) => sum + slot.works.filter((task) => !isRepeatable(task)).length, 0);
  }

  get laneReports(): LaneReport[] {
    const busiest = [...this.#active].sort((a, b) => b.inFlight - a.inFlight).slice(0, reportedLanesMax);
    return busiest.map((lane) => {
      const { signature, workflow, step, inFlight } = lane;
      const limit = Math.min(most.tasks, this.#options.admission.valve(lane).profile.limit);
      return { signature, workflow, task: step.name, inFlight, limit };
    });
  }

  resize(slots: number): void {
    this.slots.resize(slots);
    if (slots === 0) this.#giveBack(() => true);
    this.#move();
  }

  /** What has ended or was logged since the last call. */
  collect(): { finished: Finished[]; logs: LogLine[] } {
    const collected = { finished: this.#finished, logs: this.#logs };
    this.#finished = [];
    this.#logs = [];
    if (this.#unsentBytes > most.unsentBytes) for (const slot of this.slots.all) slot.process.listen(true);
    this.#unsentBytes = 0;
    return collected;
  }

  /** Marks the new jobs that it takes for itself as they are stored, and says what to claim of those that wait. */
  choose({ jobs, halts }: Changes, heads: readonly Head[]): Claim[] {
    if (!this.#claiming || this.slots.count === 0 || this.#unfetched.length > 16) return [];
    const halting = new Set(halts.map(({ run }) => run));
    const waitingRanks = new Map(heads.filter((head) => !head.gated).map(({ lane, rank }) => [lane, rank]));
    const fresh = new Map<number, NewJob[]>();
    for (const job of jobs) {
      if (job.gate || halting.has(job.run) || job.rank > (waitingRanks.get(job.lane) ?? Infinity)) continue;
      if (fresh.has(job.lane)) fresh.get(job.lane)!.push(job);
      else fresh.set(job.lane, [job]);
    }

    const offers: (Offer & { jobs?: NewJob[]; gated?: boolean })[] = [];
    const offer = (id: number, rest: { rank: number; supply: number; jobs?: NewJob[]; gated?: boolean }): void => {
      const lane = this.#lanes.get(id);
      if (lane) offers.push({ lane, profile: this.#options.admission.valve(lane).profile, ...rest });
    };
    for (const [lane, own] of fresh)
      offer(lane, { rank: own.sort((a, b) => a.rank - b.rank)[0]!.rank, supply: own.length, jobs: own });
    for (const { lane, rank, gated } of heads) offer(lane, { rank, supply: Infinity, gated });
    if (offers.length === 0) return [];

    const budget = {
      cores: this.slots.count - this.busyCores,
      tasks: most.tasks - this.#inFlight,
      byWorkflow: this.#coresByWorkflow(),
    };
    // A task that reserves more than the node has still runs, alone.
    if (this.#inFlight === 0)
      budget.cores = Math.max(budget.cores, Math.min(...offers.map(({ profile }) => profile.cores)));
    const counts = allot(offers, budget);
    const claims: Claim[] = [];
    for (const one of offers.sort((a, b) => a.rank - b.rank)) {
      const count = counts.get(one) ?? 0;
      if (one.jobs) for (const job of one.jobs.slice(0, count)) job.claimed = true;
      else if (count > 0) claims.push({ lane: one.lane.id, gated: one.gated!, count });
    }
    return claims;
  }

  /** The jobs' claims are committed. `halts` are all that stand for the jobs it holds. */
  take(jobs: readonly Job[], halts: readonly Halt[]): void {
    for (const job of jobs) {
      const lane = this.#lanes.get(job.lane)!;
      const { ticket, args } = decodeWork(job.body);
      const task: Task = {
        job,
        lane,
        ticket,
        args,
        signature: lane.signature,
        part: job.part,
        body: job.body,
        timeoutMs: timeoutOf(lane),
        pass: ticket.mode ? undefined : this.#options.admission.valve(lane).begin(),
      };
      lane.inFlight++;
      this.#inFlight++;
      this.#active.add(lane);
      (ticket.fetchBytes ? this.#unfetched : this.#unplaced).push(task);
    }
    for (const { run, abort } of halts) {
      const ofRun = ({ job }: Task): boolean => job.run === run && job.step >= 0;
      this.#giveBack(ofRun);
      if (this.#halted.get(run) === abort) continue;
      for (const slot of this.slots.all) slot.recall(ofRun, abort ? "the run was cancelled" : undefined);
    }
    this.#halted = new Map(halts.map(({ run, abort }) => [run, abort]));
    if (!this.#claiming || this.slots.count === 0) this.#giveBack(() => true);
    this.#move();
  }

  /** Claims nothing more, and gives back what has not begun. With a reason, stops what has. */
  drain(reason?: string): void {
    this.#claiming = false;
    this.#giveBack(() => true);
    for (const slot of this.slots.all) slot.recall(() => true, reason);
  }

  /** The lease is lost and the jobs are another's now: kills them and forgets them. */
  async abandon(): Promise<void> {
    this.#giveBack(() => true);
    await this.slots.close("its lease was lost");
    this.collect();
  }

  #coresByWorkflow(): Map<string, number> {
    const cores = new Map<string, number>();
    for (const lane of this.#active) {
      cores.set(
        lane.workflow,
        (cores.get(lane.workflow) ?? 0) + lane.inFlight * this.#options.admission.valve(lane).profile.cores,
      );
    }
    return cores;
  }

  #giveBack(chosen: (task: Task) => boolean): void {
    const returned = [...this.#unfetched, ...this.#unplaced].filter(chosen);
    if (returned.length === 0) return;
    this.#unfetched = this.#unfetched.filter((task) => !chosen(task));
    this.#unplaced = this.#unplaced.filter((task) => !chosen(task));
    for (const task of returned) this.#ended(task, outcomeOf({ kind: "returned" }));
    this.#options.wake();
  }

  #move(): void {
    if (this.#unplaced.length > 0) this.#unplaced = this.slots.place(this.#unplaced);
    if (!this.#fetching && this.#unfetched.length > 0) this.#fetch().catch(this.#options.fail);
  }

  async #fetch(): Promise<void> {
    this.#fetching = true;
    for (let task; (task = this.#unfetched[0]) && this.#inputBytes < most.inputBytes;) {
      const body = await this.#fetcher.body(task);
      // It may have been given back meanwhile.
      if (this.#unfetched[0] !== task) continue;
      this.#unfetched.shift();
      task.body = body;
      this.#inputBytes += body.length;
      this.#unplaced = this.slots.place([...this.#unplaced, task]);
      this.#options.wake();
    }
    this.#fetching = false;
  }

  #ended(task: Task, outcome: Outcome): void {
    const { job, lane, ticket, args, body } = task;
    if (task.pass) this.#options.admission.valve(lane).end(task.pass, outcome);
    if (--lane.inFlight === 0) this.#active.delete(lane);
    this.#inFlight--;
    if (body !== job.body) this.#inputBytes -= body.length;
    if (outcome.ending.kind === "returned" && outcome.ending.unknown) {
      this.#options.notice(
        `"${lane.step.name}" is no longer in the workflow's file as it was; restart to load the change`,
      );
    }
    this.#finished.push({ job, step: job.step, part: job.part, ticket, args, outcome });
    this.#hold(outcome.value.length);
  }

  #said(task: Task | undefined, source: LogLine["source"], text: string, kept: boolean): void {
    this.#options.print({ task: task && taskLabel(task.lane.step, task.part), source, text, stored: !!task && kept });
    if (!task || !kept) return;
    const { run, step, part } = task.job;
    // No database keeps a NUL in text.
    const line = text.slice(0, Math.min(text.length - 1, limits.logLineChars)).replaceAll("\0", "\ufffd");
    this.#logs.push({ run, step, part, attempt: task.ticket.attempt, source, text: line });
    this.#hold(line.length + 100);
  }

  /** While the store is slow or away, the slots wait rather than the memory fills. */
  #hold(bytes: number): void {
    this.#unsentBytes += bytes;
    if (this.#unsentBytes > most.unsentBytes) for (const slot of this.slots.all) slot.process.listen(false);
  }
}
