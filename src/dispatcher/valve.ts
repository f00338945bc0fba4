import type { Usage } from "../execute/slot/wire.ts";
import type { Failure } from "../values/failure.ts";
import type { Step } from "../workflow/graph.ts";
import type { Outcome } from "../workflow/ticket.ts";
import { Appetite, type KnownAppetite } from "./appetite.ts";
import { Window, type Company, type Pass, type Setback, type Temper } from "./window.ts";

/** What one more task of a kind is expected to take. */
export interface Profile {
  /** The most that may be in flight. */
  limit: number;
  /** Its share of the node's budget of cores. */
  cores: number;
  /** Its share of a slot: of its thread, and of its thread pool. */
  thread: number;
  /** The memory that it was seen or said to take. */
  bytes: number;
  /** It holds the thread for long enough to delay tasks that wait. */
  heavy: boolean;
  /** How long one takes, if it is a short computation of which slots keep a stock. */
  stockedMs?: number;
  /** It takes microseconds. */
  brief: boolean;
}

/** What is stored of a kind of task, for the next node that runs it. */
export interface Lesson extends KnownAppetite {
  /** For all nodes together. */
  limit: number;
  baseMs?: number;
  /** The service set that limit, not the amount of work. */
  tight: boolean;
}

/** What a valve knows of the world outside it. */
export interface Surroundings {
  now(): number;
  /** The machine has no idle core. */
  saturated(): boolean;
  /** How many nodes may start on the same work. */
  nodes(): number;
  company(valve: Valve): Company;
}

/** A request is sure to land on someone's service, and each command is a process. */
const tempers: Record<NonNullable<Step["via"]> | "function", Temper> = {
  function: { first: 16, gainMax: 3, blindMax: 1024, most: 8192, slackMs: 4 },
  http: { first: 16, gainMax: 1, blindMax: 256, most: 4096, slackMs: 1 },
  command: { first: 16, gainMax: 1, blindMax: 128, most: 512, slackMs: 10 },
};

const untimed: Pass = { among: 1, cuts: 0 };

function isTimeout({ name, fields }: Failure): boolean {
  const { code, status = fields?.statusCode } = fields ?? {};
  return /Timeout/.test(name) || /TIMEDOUT|TIMEOUT/.test(String(code)) || status === 503 || status === 504;
}

/** Admission for the tasks of one signature. Start one while `inFlight < profile.limit`. */
export class Valve {
  inFlight = 0;
  readonly signature: string;
  readonly #step: Step;
  readonly #around: Surroundings;
  readonly #appetite: Appetite;
  readonly #window: Window;
  readonly #temper: Temper;
  readonly #recalled: Lesson | undefined;
  #begun = false;
  #computes = false;
  #shape: Omit<Profile, "limit">;

  constructor(signature: string, step: Step, around: Surroundings, recalled?: Lesson) {
    this.signature = signature;
    this.#step = step;
    this.#around = around;
    this.#temper = tempers[step.via ?? "function"];
    this.#window = new Window(this.#temper, () => around.company(this));
    this.#appetite = new Appetite(step);
    this.#appetite.known = this.#recalled = recalled;
    this.#shape = this.#measure();
  }

  /** The limit may also rise with time alone, so look again after a while even if nothing has ended. */
  get profile(): Profile {
    if (!this.#begun) this.#open();
    const free = this.#computes && !this.#window.hurt;
    return { ...this.#shape, limit: free ? Infinity : this.#window.limit(this.#around.now()) };
  }

  /** The profile without its limit, which is cheaper. */
  get shape(): Omit<Profile, "limit"> {
    return this.#shape;
  }

  /** Why the limit is no higher, if what the tasks call is the reason. */
  get setback(): Setback | undefined {
    return this.#computes && !this.#window.hurt ? undefined : this.#window.setback;
  }

  get queued(): boolean {
    return !this.#computes && this.#window.queued;
  }

  /** The memory to set aside for `count` of them. */
  reserve(count: number): number {
    return count * this.#appetite.reserve(count);
  }

  begin(): Pass {
    if (!this.#begun) this.#open();
    this.#begun = true;
    this.inFlight++;
    if (this.#computes && !this.#window.hurt) return untimed;
    return this.#window.begin(this.#around.now(), this.inFlight);
  }

  end(pass: Pass, { ending, ms }: Pick<Outcome, "ending" | "ms">): void {
    const inFlight = this.inFlight--;
    const window = this.#window;
    if (ending.kind === "done" && this.#computes && !window.hurt && !pass.cohort) return;
    const now = this.#around.now();
    // A task that computes for too long is not cured by running fewer than there are cores.
    const timedOut = ending.kind === "failed" && !this.#computes && isTimeout(ending.error);
    if (ending.kind === "done") window.succeeded(pass, ms, now);
    else if (ending.kind === "overloaded") window.refused(pass, ending.retryAfterMs, now, inFlight);
    else if (timedOut) window.timedOut(pass, now);
    else window.ended(pass, undefined, now);
    if ("error" in ending && /out of memory|killed by SIGKILL/.test(ending.error.message)) {
      this.#appetite.starved();
      this.#shape = this.#measure();
    }
  }

  /** Optional: without it, only latency and refusals count. */
  used(usage: Usage): void {
    this.#appetite.used(usage, this.#around.now(), this.#around.saturated());
    if (usage.lagMs !== undefined) this.#window.lagged(usage.lagMs);
    this.#computes = this.#appetite.computes;
    this.#shape = this.#measure();
  }

  /** What to store, once a task has ended. */
  get lesson(): Lesson | undefined {
    if (!this.#appetite.proven) return undefined;
    const { peak, baseline } = this.#window;
    const limit = Math.max(1, this.#window.limit(this.#around.now()));
    const tight = this.setback !== undefined;
    const { same } = this.#around.company(this);
    // A small run says nothing against what a large one found.
    const reached = Math.max(Math.min(limit, peak) + same, Math.min(limit / 0.75, this.#recalled?.limit ?? 0));
    const { cores, bytes } = this.#shape;
    return { cores, bytes, limit: tight ? limit + same : reached, baseMs: baseline.ms, tight };
  }

  #open(): void {
    const nodes = this.#around.nodes();
    const least = this.#step.via === "http" ? 4 : 8;
    const first = Math.max(least, Math.ceil(this.#temper.first / nodes));
    const { limit = 0, baseMs, tight } = this.#recalled ?? {};
    const share = Math.ceil((0.75 * limit) / nodes);
    this.#window.open(tight ? share : Math.max(first, share), baseMs, tight);
  }

  #measure(): Omit<Profile, "limit"> {
    const { thread, elsewhere, cores, bytes, brief, heavy, stockedMs } = this.#appetite;
    const { via } = this.#step;
    // A slot's pool has four threads, but a slot for each core is sure to have one free.
    return {
      cores,
      thread: Math.min(1, thread + (via ? 0 : elsewhere / 2)),
      bytes,
      heavy,
      stockedMs,
      brief,
    };
  }
}
