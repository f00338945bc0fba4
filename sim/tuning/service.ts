// The real admission of some nodes against a model of a service, on a virtual clock.
import { Admission, type Lesson, type Valve } from "../../src/admission/admission.ts";
import type { Step } from "../../src/workflow/graph.ts";
import type { AttemptOutcome } from "../../src/workflow/attempt.ts";
import { Dice } from "../random.ts";
import { Clock } from "./clock.ts";

export interface Scenario {
  durationMs: number;
  /** How many calls it works on at once, and for how long each. */
  capacity: (now: number) => number;
  workMs: (now: number, dice: Dice) => number;
  /** How many more it keeps waiting. The rest are refused. */
  queueMax?: number;
  timeoutMs?: number;
  nodes?: number;
  /** How many different tasks call it from each node. */
  lanes?: number;
  /** The most calls that each lane has work for. */
  demand?: (now: number) => number;
  via?: Step["via"];
  lesson?: Lesson;
  seed?: number;
}

export interface Trace {
  done: number;
  refused: number;
  timedOut: number;
  /** The share of the service's capacity that was used. */
  utilization: number;
  /** Every 100 ms: the calls in flight and the sum of the limits. */
  samples: { at: number; inFlight: number; limit: number }[];
  valves: Valve[];
}

const commitMs = 2;
const error = { name: "Overloaded", message: "" };
const timeout: AttemptOutcome = { kind: "failed", error: { name: "TimeoutError", message: "" } };

export function simulateService(scenario: Scenario): Trace {
  const { durationMs, capacity, queueMax = Infinity, timeoutMs, nodes = 1, lanes = 1, via, lesson } = scenario;
  const [clock, dice] = [new Clock(), new Dice(scenario.seed ?? 1)];
  const step: Step = { name: "call", verb: "task", needs: [], after: [], effect: "none", via };
  const admissions = Array.from({ length: nodes }, () => {
    const admission = new Admission(new Map(lesson && [["0", lesson]]), () => clock.now);
    admission.setPeers(nodes, []);
    return admission;
  });
  const valves = admissions.flatMap((admission) =>
    Array.from({ length: lanes }, (_, lane) => admission.limiter({ signature: String(lane), workflow: "", step })),
  );
  const trace: Trace = { done: 0, refused: 0, timedOut: 0, utilization: 0, samples: [], valves };
  const queue: (() => void)[] = [];
  const spent = { working: 0, used: 0, offered: 0 };

  const serve = (): void => {
    while (queue.length > 0 && spent.working < capacity(clock.now)) {
      const answer = queue.shift()!;
      spent.working++;
      clock.after(scenario.workMs(clock.now, dice), () => {
        spent.working--;
        serve();
        answer();
      });
    }
  };
  const fill = (valve: Valve): void => {
    while (valve.inFlight < Math.min(valve.estimateWithLimit.limit, scenario.demand?.(clock.now) ?? Infinity)) {
      const [pass, began] = [valve.begin(), clock.now];
      let over = false;
      const end = (outcome: AttemptOutcome, tally: "done" | "refused" | "timedOut"): void => {
        if (over) return;
        over = true;
        trace[tally]++;
        valve.end(pass, { outcome, ms: clock.now - began });
        clock.after(commitMs, () => fill(valve));
      };
      if (spent.working + queue.length >= capacity(clock.now) + queueMax) {
        clock.after(1, () => end({ kind: "overloaded", error }, "refused"));
        continue;
      }
      if (timeoutMs) clock.after(timeoutMs, () => end(timeout, "timedOut"));
      queue.push(() => end({ kind: "done" }, "done"));
      serve();
    }
  };

  const sum = (of: (valve: Valve) => number): number => valves.reduce((total, valve) => total + of(valve), 0);
  // As a dispatcher does, it asks all before it starts any.
  sum((valve) => valve.estimateWithLimit.limit);
  valves.forEach(fill);
  clock.every(Math.max(50, durationMs / 5000), () => valves.forEach(fill));
  clock.every(100, () =>
    trace.samples.push({ at: clock.now, inFlight: sum((one) => one.inFlight), limit: sum((one) => one.estimateWithLimit.limit) }),
  );
  clock.every(durationMs / 2000, () => {
    spent.used += Math.min(spent.working, capacity(clock.now));
    spent.offered += capacity(clock.now);
  });
  clock.every(500, () => beat(admissions));
  clock.runUntil(() => clock.now > durationMs);
  return { ...trace, utilization: spent.used / spent.offered };
}

function beat(admissions: Admission[]): void {
  for (const admission of admissions) {
    const others = admissions.flatMap((other) => (other === admission ? [] : [...other.limiters]));
    admission.setPeers(admissions.length, others);
  }
}

/** Durations with the given median, whose logarithm has the given standard deviation. */
export function logNormal(medianMs: number, sigma: number, dice: Dice): number {
  const normal = Math.sqrt(-2 * Math.log(1 - dice.next())) * Math.cos(2 * Math.PI * dice.next());
  return medianMs * Math.exp(sigma * normal);
}
