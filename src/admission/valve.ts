import type { TaskUsage } from "../worker/protocol.ts";
import type { Failure } from "../values/failure.ts";
import type { Step } from "../workflow/graph.ts";
import type { AttemptResult } from "../workflow/attempt.ts";
import { Appetite, type KnownAppetite } from "./appetite.ts";
import type { Recalled, Temper } from "./opening.ts";
import { Window, type Company, type Pass, type Setback } from "./window.ts";

/** What one more task of a kind is expected to take. */
export interface Shape {
  /** Its share of the node's budget of cores. */
  cores: number;
  /** Its share of a slot: of its thread, and of its thread pool. */
  thread: number;
  /** The memory that it was seen or said to take. */
  bytes: number;
  /** It holds the thread for long enough to delay tasks that wait. */
  heavy: boolean;
  /** All this is a guess, since none has been seen yet. */
  unseen?: boolean;
  /** How long one takes, if it is a short computation of which slots keep a stock. */
  stockedMs?: number;
  /** It takes microseconds. */
  brief: boolean;
}

export interface Profile extends Shape {
  /** The most that may be in flight. */
  limit: number;
}

/** What is stored of a kind of task, for the next node that runs it. */
export interface Lesson extends KnownAppetite, Recalled {
  /** It opens connections. */
  calls?: boolean;
}

/** What a valve knows of the world outside it. */
export interface Surroundings {
  /** On a clock that other nodes roughly share. */
  now(): number;
  /** The machine has no idle core. */
  saturated(): boolean;
  company(valve: Valve): Company;
  /** How likely a task that was never seen is to compute, and what one turned out to do. */
  readonly hunch: { chance: number; learn(heavy: boolean): void };
  /** The valves whose calls have had no answer yet, and those that meet a queue. */
  readonly unanswered: Set<Valve>;
  readonly queued: Set<Valve>;
}

/** A connection is sure to land on someone's service, and each command is a process. */
const tempers: Record<NonNullable<Step["via"]> | "function" | "calling", Temper> = {
  function: {
    first: 16,
    least: 8,
    gainMax: 3,
    blindMs: 250,
    blindMax: 1024,
    most: 8192,
    slackMs: 4,
    leapMax: Infinity,
  },
  calling: { first: 6, least: 0, gainMax: 1.5, blindMs: 2000, blindMax: 256, most: 4096, slackMs: 4, leapMax: 32 },
  http: { first: 6, least: 0, gainMax: 1.5, blindMs: 2000, blindMax: 256, most: 4096, slackMs: 1, leapMax: 32 },
  command: { first: 16, least: 2, gainMax: 1, blindMs: 1000, blindMax: 128, most: 512, slackMs: 10, leapMax: 32 },
};

const untimed: Pass = { among: 1, cuts: 0 };
const unheard: Pass = { ...untimed };

/** What a service does when it has too much, short of saying so. */
function isDistress({ name, fields }: Failure): boolean {
  const { code, status = fields?.statusCode } = fields ?? {};
  if (status === 502 || status === 503 || status === 504) return true;
  return /Timeout/.test(name) || /TIMEDOUT|TIMEOUT|ECONNRESET|ECONNREFUSED|UND_ERR_SOCKET/.test(String(code));
}

/** Admission for the tasks of one signature. Start one while `inFlight < profile.limit`. */
export class Valve {
  inFlight = 0;
  readonly signature: string;
  readonly #step: Step;
  readonly #around: Surroundings;
  readonly #appetite: Appetite;
  readonly #window: Window;
  readonly #recalled: Lesson | undefined;
  #calls: boolean;
  #answered = false;
  #computes = false;
  #shape: Shape | undefined;
  /** The most that were in flight on all nodes, and the limit of all nodes when it was last in use. */
  #width = { most: 0, last: 0 };

  constructor(signature: string, step: Step, around: Surroundings, recalled?: Lesson) {
    this.signature = signature;
    this.#step = step;
    this.#around = around;
    this.#recalled = recalled;
    this.#calls = step.via === "http" || !!recalled?.calls;
    this.#window = new Window(this.#temper, () => around.company(this), recalled);
    this.#appetite = new Appetite(step, recalled);
  }

  /** The limit may also rise with time alone, so look again after a while even if nothing has ended. */
  get profile(): Profile {
    if (this.#calls && !this.#answered) this.#around.unanswered.add(this);
    return { ...this.shape, limit: this.#free ? Infinity : this.#window.limit(this.#around.now()) };
  }

  /** The profile without its limit, which is cheaper. */
  get shape(): Shape {
    return this.#shape ?? this.#measure();
  }

  /** The limit apart from any pause or probe, and the highest that it can become. */
  get limits(): { steady: number; most: number } {
    return this.#free ? { steady: Infinity, most: Infinity } : { steady: this.#window.steady, most: this.#temper.most };
  }

  /** Why the limit is no higher, if what the tasks call is the reason. */
  get setback(): Setback | undefined {
    return this.#free ? undefined : this.#window.setback;
  }

  get queued(): boolean {
    return !this.#computes && this.#window.queued;
  }

  /** One has ended, so its memory is known. */
  get proven(): boolean {
    return this.#appetite.proven;
  }

  /** The memory to set aside for `count` of them. */
  reserve(count: number): number {
    return count * this.#appetite.reserve(count, this.shape.cores);
  }

  /** `aside`: it is not the task that runs but its fallback or the like, whose time says nothing of the task's. */
  begin(aside = false): Pass {
    this.#shape ??= this.#measure();
    if (++this.inFlight > this.#width.most) this.#width.most = this.inFlight + this.#around.company(this).same;
    return aside ? unheard : this.#free ? untimed : this.#window.begin(this.#around.now(), this.inFlight);
  }

  end(pass: Pass, { outcome, ms }: Pick<AttemptResult, "outcome" | "ms">): void {
    const inFlight = this.inFlight--;
    if (pass === unheard || (outcome.kind === "done" && this.#free && !pass.cohort)) return;
    const [window, now] = [this.#window, this.#around.now()];
    if (outcome.kind === "done") window.succeeded(pass, ms, now);
    else if (outcome.kind === "overloaded") window.refused(pass, outcome.retryAfterMs, now, inFlight);
    // A task that computes for too long is not cured by running fewer than there are cores.
    else if (outcome.kind === "failed" && !this.#computes && isDistress(outcome.error)) window.timedOut(pass, now);
    else window.ended(pass, undefined, now);
    this.#keepCompany(inFlight);
    if ("error" in outcome && /out of memory|killed by SIGKILL/.test(outcome.error.message)) {
      this.#appetite.starved();
      this.#shape = this.#measure();
    }
  }

  /** Optional: without it, only latency and refusals count. */
  used(usage: TaskUsage): void {
    const unseen = !this.#appetite.seen;
    this.#appetite.used(usage, this.#around.now(), this.#around.saturated());
    if (usage.lagMs !== undefined) this.#window.lagged(usage.lagMs);
    if (usage.opensConnections && !this.#calls && !this.#step.via) {
      this.#calls = true;
      this.#window.temper = this.#temper;
    }
    this.#computes = this.#appetite.computes;
    this.#shape = this.#measure();
    if (unseen && !this.#step.via) this.#around.hunch.learn(this.#shape.heavy);
  }

  /** One has had its slot's thread for this long, so the slot cannot tell of it. */
  blocked(ms: number, bytes: number): void {
    this.#appetite.watched(ms, bytes);
    this.#shape = this.#measure();
  }

  /** What to store, once a task has ended. */
  get lesson(): Lesson | undefined {
    if (!this.proven) return undefined;
    const { cores, thread, bytes } = this.shape;
    const { most, last } = this.#width;
    const { limit: before = 0, tight: wasTight = false } = this.#recalled ?? {};
    const found = this.setback ? last : Math.min(most, last || most);
    // A small run says nothing against what a large one found.
    const tight = !!this.setback || (wasTight && found <= 1.5 * before);
    const limit = Math.max(
      1,
      this.setback
        ? found
        : Math.max(found, Math.min((this.#window.steady * this.#around.company(this).nodes) / 0.75, before)),
    );
    return { cores, thread, bytes, limit, baseMs: this.#window.baseline.ms, tight, calls: this.#calls || undefined };
  }

  /** Its time goes to computing and nothing has refused it, so only the machine bounds it. */
  get #free(): boolean {
    return this.#computes && !this.#window.hurt;
  }

  get #temper(): Temper {
    return tempers[this.#step.via ?? (this.#calls ? "calling" : "function")];
  }

  #keepCompany(inFlight: number): void {
    const { unanswered, queued } = this.#around;
    if (!this.#answered) unanswered.delete(this);
    this.#answered = true;
    if (this.queued) queued.add(this);
    else if (queued.size > 0) queued.delete(this);
    const { steady } = this.#window;
    if (inFlight >= steady) this.#width.last = steady + this.#around.company(this).same;
  }

  #measure(): Shape {
    return this.#appetite.shape(this.#around.hunch.chance);
  }
}
