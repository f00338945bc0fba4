// Runs the real admission of some nodes against a model of a service, on a virtual clock. The tests of the adaptive
// limits (test/tuning) call it.
import { Admission } from "../../src/admission/admission.ts";
import type { TaskProfile, TaskLimiter } from "../../src/admission/task-limiter.ts";
import type { Step } from "../../src/workflow/graph.ts";
import type { AttemptOutcome } from "../../src/workflow/attempt.ts";
import { SeededRandom } from "../random.ts";
import { Clock } from "../clock.ts";

export interface ServiceScenario {
  durationMs: number;
  /** How many calls the service works on at once, and for how long each. */
  capacity: (now: number) => number;
  workMs: (now: number, random: SeededRandom) => number;
  /** How many more calls it queues. The rest are refused. */
  queueMax?: number;
  /** The share of calls that it refuses at any load. */
  refusedShare?: number;
  timeoutMs?: number;
  nodes?: number;
  /** How many different tasks call it from each node. */
  queues?: number;
  /** The most calls that each task queue has work for. */
  demand?: (now: number) => number;
  via?: Step["via"];
  profile?: TaskProfile;
  seed?: number;
}

export interface ServiceResult {
  done: number;
  refused: number;
  timedOut: number;
  /** The share of the service's capacity that was used. */
  utilization: number;
  /** Every 100 ms: the calls in flight and the sum of the limits. */
  samples: { at: number; inFlight: number; limit: number }[];
  limiters: TaskLimiter[];
}

const commitMs = 2;
const error = { name: "Overloaded", message: "" };
const timeout: AttemptOutcome = {
  kind: "failed",
  error: { name: "TimeoutError", message: "" },
  overload: { kind: "timeout", mayRepeat: true },
};

type Counter = "done" | "refused" | "timedOut";

export function simulateService(scenario: ServiceScenario): ServiceResult {
  const { durationMs, capacity, queueMax = Infinity, timeoutMs, nodes = 1, queues = 1, via, profile } = scenario;
  const [clock, random] = [new Clock(), new SeededRandom(scenario.seed ?? 1)];
  const step: Step = { name: "call", verb: "task", needs: [], after: [], effect: "none", via };
  const admissions = Array.from({ length: nodes }, () => {
    const admission = new Admission(new Map(profile && [["0", profile]]), {
      now: () => clock.now,
      after: (ms, action) => clock.after(ms, action),
    });
    admission.setPeers(nodes, []);
    return admission;
  });
  const limiters = admissions.flatMap((admission) =>
    Array.from({ length: queues }, (_, queueId) => admission.limiter({ signature: String(queueId), step })),
  );
  const result: ServiceResult = { done: 0, refused: 0, timedOut: 0, utilization: 0, samples: [], limiters };
  const queue: (() => void)[] = [];
  const spent = { open: 0, working: 0, used: 0, offered: 0 };

  const serve = (): void => {
    while (queue.length > 0 && spent.working < capacity(clock.now)) {
      const answer = queue.shift()!;
      spent.working++;
      clock.after(scenario.workMs(clock.now, random), () => {
        spent.working--;
        serve();
        answer();
      });
    }
  };
  const send = (end: (outcome: AttemptOutcome, counter: Counter) => void): void => {
    const isFull = spent.working + queue.length >= capacity(clock.now) + queueMax;
    if (isFull || random.chance(scenario.refusedShare ?? 0))
      return clock.after(1, () => end({ kind: "overloaded", error }, "refused"));
    if (timeoutMs) clock.after(timeoutMs, () => end(timeout, "timedOut"));
    queue.push(() => end({ kind: "done" }, "done"));
    serve();
  };
  const fill = (limiter: TaskLimiter): void => {
    while (limiter.inFlight < Math.min(limiter.updateLimit(), scenario.demand?.(clock.now) ?? Infinity)) {
      const grant = limiter.begin();
      const onAllowed = (): void => {
        const startedAt = clock.now;
        let hasEnded = false;
        spent.open++;
        send((outcome, counter) => {
          if (hasEnded) return;
          hasEnded = true;
          spent.open--;
          result[counter]++;
          limiter.end(grant, { outcome, ms: clock.now - startedAt });
          clock.after(commitMs, () => fill(limiter));
        });
      };
      if (via === "http") limiter.admitCall(grant, { destination: "service", mayRepeat: true }, onAllowed);
      else onAllowed();
    }
  };

  const sum = (valueOf: (limiter: TaskLimiter) => number): number =>
    limiters.reduce((total, limiter) => total + valueOf(limiter), 0);
  // Like a dispatcher, the simulation asks for all limits before it starts any task.
  sum((limiter) => limiter.updateLimit());
  limiters.forEach(fill);
  clock.every(Math.max(50, durationMs / 5000), () => limiters.forEach(fill));
  clock.every(100, () =>
    result.samples.push({
      at: clock.now,
      inFlight: spent.open,
      limit: sum((one) => one.limits.steady),
    }),
  );
  clock.every(durationMs / 2000, () => {
    spent.used += Math.min(spent.working, capacity(clock.now));
    spent.offered += capacity(clock.now);
  });
  clock.every(500, () => exchangeReports(admissions));
  clock.runUntil(() => clock.now > durationMs);
  return { ...result, utilization: spent.used / spent.offered };
}

function exchangeReports(admissions: Admission[]): void {
  for (const admission of admissions) {
    const others = admissions.flatMap((other) => (other === admission ? [] : [...other.limiters]));
    const reports = others.map(({ signature, inFlight, unsent, isQueueing }) => ({
      signature,
      inFlight,
      unsent,
      queued: isQueueing || undefined,
    }));
    admission.setPeers(admissions.length, reports);
  }
}

/** Durations with the given median, whose logarithm has the given standard deviation. */
export function logNormal(medianMs: number, sigma: number, random: SeededRandom): number {
  const normal = Math.sqrt(-2 * Math.log(1 - random.next())) * Math.cos(2 * Math.PI * random.next());
  return medianMs * Math.exp(sigma * normal);
}
