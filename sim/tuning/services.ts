// Models the services of generated workloads: each works on some calls at once, queues more, and refuses the rest in
// its own way. A database's connections and a process's file descriptors are services with no queue. This file also
// builds the outcomes that a real worker would report for those refusals.
import type { Failure } from "../../src/values/failure.ts";
import type { AttemptOutcome, OverloadSign } from "../../src/workflow/attempt.ts";
import type { Clock } from "../clock.ts";
import type { Attempt } from "./attempts.ts";
import { Fifo } from "./fifo.ts";
import { roomOf, type Quota, type ServiceSpec, type TaskGroup } from "./workloads.ts";

const failures = {
  "503": ["busy", { name: "HttpError", message: "503 Service Unavailable", fields: { status: 503 } }],
  reset: ["dropped", { name: "Error", message: "read ECONNRESET", fields: { code: "ECONNRESET" } }],
  "too many clients": ["refused", { name: "error", message: "too many clients already", fields: { code: "53300" } }],
  EMFILE: ["refused", { name: "Error", message: "too many open files", fields: { code: "EMFILE" } }],
  EADDRNOTAVAIL: ["refused", { name: "Error", message: "connect EADDRNOTAVAIL", fields: { code: "EADDRNOTAVAIL" } }],
  "own error": ["unrecognized", { name: "Error", message: "no licence is free" }],
  "out of memory": ["unrecognized", { name: "Error", message: "the server ran out of memory" }],
  timeout: ["timeout", { name: "TimeoutError", message: "the task timed out" }],
} satisfies Record<string, [OverloadSign["kind"], Failure]>;

/** Whether a call may be sent again if its outcome is unknown. */
export function isSafeToRepeat({ method, effect }: TaskGroup): boolean {
  return method === "GET" && effect !== "at-most-once";
}

export function failureOf(group: TaskGroup, cause: keyof typeof failures, retryAfterMs?: number): AttemptOutcome {
  const [kind, error] = failures[cause];
  const mayRepeat = kind === "dropped" || kind === "timeout" ? isSafeToRepeat(group) : group.effect !== "at-most-once";
  const overload = { kind, mayRepeat, retryAfterMs, isIdempotent: isSafeToRepeat(group) || undefined };
  return { kind: "failed", error, overload, timedOut: kind === "timeout" || undefined };
}

function overloaded(retryAfterMs: number | undefined): AttemptOutcome {
  return { kind: "overloaded", error: { name: "Overloaded", message: "429 Too Many Requests" }, retryAfterMs };
}

/** Counts a call against a quota. It returns 0 if the call is allowed, and otherwise the time until one will be. */
type QuotaCounter = (now: number) => number;

function quotaCounter({ kind, calls, windowMs }: Quota): QuotaCounter {
  if (kind === "fixed window") {
    let [endsAt, used] = [0, 0];
    return (now) => {
      if (now >= endsAt) [endsAt, used] = [now + windowMs, 0];
      return ++used <= calls ? 0 : endsAt - now;
    };
  }
  if (kind === "sliding window") {
    const expiries = new Fifo<number>();
    return (now) => {
      if (expiries.size === calls) {
        if (expiries.first! > now) return expiries.first! - now;
        expiries.shift();
      }
      expiries.push(now + windowMs);
      return 0;
    };
  }
  let [tokens, filledAt] = [calls, 0];
  return (now) => {
    tokens = Math.min(calls, tokens + ((now - filledAt) * calls) / windowMs);
    filledAt = now;
    if (tokens < 1) return ((1 - tokens) * windowMs) / calls;
    tokens--;
    return 0;
  };
}

export class SimulatedService {
  readonly spec: ServiceSpec;
  /** The calls that were sent and have not ended, and the most that there ever were. */
  openCount = 0;
  openPeak = 0;
  readonly #clock: Clock;
  readonly #refusal: AttemptOutcome;
  readonly #countCall: QuotaCounter | undefined;
  readonly #queue = new Fifo<Attempt>();
  #capacity: number;
  #workingCount = 0;

  constructor(spec: ServiceSpec, group: TaskGroup, clock: Clock) {
    const { refusal, retryAfterMs, quota, dip, capacity } = spec;
    this.spec = spec;
    this.#clock = clock;
    this.#refusal = refusal === "429" ? overloaded(retryAfterMs) : failureOf(group, refusal, retryAfterMs);
    this.#countCall = quota && quotaCounter(quota);
    this.#capacity = capacity;
    if (!dip) return;
    clock.after(dip.fromMs, () => this.#resize(dip.capacity));
    clock.after(dip.toMs, () => this.#resize(capacity));
  }

  /** Returns the refusal, or else takes the call and advances the attempt when the work is done. */
  receive(attempt: Attempt): AttemptOutcome | undefined {
    const waitMs = this.#countCall?.(this.#clock.now) ?? 0;
    if (waitMs > 0)
      return this.spec.quota!.sendsRetryAfter ? overloaded(1000 * Math.ceil(waitMs / 1000)) : this.#refusal;
    if (this.#workingCount < this.#capacity) this.#work(attempt);
    else if (this.#capacity + this.#queue.size < roomOf(this.#capacity, this.spec.queueShare))
      this.#queue.push(attempt);
    else return this.#refusal;
    return undefined;
  }

  /** The work on one call is done, whether or not its caller still waits. */
  release(): void {
    this.#workingCount--;
    this.#serveQueue();
  }

  #resize(capacity: number): void {
    this.#capacity = capacity;
    this.#serveQueue();
  }

  #serveQueue(): void {
    while (this.#queue.size > 0 && this.#workingCount < this.#capacity) {
      const attempt = this.#queue.shift();
      if (!attempt.isAbandoned || !this.spec.skipsAbandoned) this.#work(attempt);
    }
  }

  #work(attempt: Attempt): void {
    this.#workingCount++;
    this.#clock.after(attempt.workMs, attempt.advance);
  }
}
