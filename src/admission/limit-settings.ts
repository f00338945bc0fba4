// Says how boldly the adaptive limit of a task may grow, from what is known about the task. `TaskLimiter` calls it again
// when it learns more.
import type { Step } from "../workflow/graph.ts";

/** The concurrency that any service is expected to bear. Only tasks that can fail safely go beyond it without evidence. */
export const modestLimit = 16;

export interface TaskTraits {
  readonly step: Step;
  /** Whether the tasks open connections, and whether they send HTTP requests other than GET and HEAD. */
  calls: boolean;
  writes: boolean;
  /** The limit that an earlier run found for all nodes together, and whether refusals set it. */
  readonly learned?: { limit: number; tight: boolean };
}

export interface LimitSettings {
  /** The first limit, and the highest. */
  initial: number;
  max: number;
  /** The limit for calls whose failure could not be repeated. It is infinite if the tasks make no such calls. */
  safeLimit: number;
  /** How long a full limit may go without a success before it doubles. It is infinite if only successes may raise it. */
  silenceMs: number;
  /** The task's timeout, which is infinite if it has none. */
  timeoutMs: number;
  /** Whether a task that timed out may run again. If not, the limit stays where even a full service would answer in time. */
  mayTimeOut: boolean;
  /** Whether the calls go to one service, so that their latency can show its queue. */
  isTimed: boolean;
  /** This node's share of the limit that an earlier run found. */
  learned?: { limit: number; tight: boolean };
}

/** Calls wait longer, because they load someone's service. */
const silenceMs = { calls: 2000, others: 250 };
/** Each command is a process. */
const max = { commands: 512, others: 16_384 };

/** `nodes` may run the task, and `startingSteps` of this node's steps may be making their first calls to its service. */
export function limitSettings(traits: TaskTraits, nodes: number, startingSteps: number): LimitSettings {
  const { step, calls, writes, learned } = traits;
  const { via, effect, limit, timeoutMs = Infinity } = step;
  const mayTimeOut = effect === "none" || effect === "idempotent";
  // A user who has limited the task as a whole has said what its service bears.
  const isLimitedByUser = !!limit && !limit.computed;
  const isUnsafe = !mayTimeOut && (via === "http" || writes || (calls && effect === "at-most-once"));
  const mayGuess = !writes && (timeoutMs === Infinity || (mayTimeOut && !calls));
  return {
    initial: Math.floor(
      calls
        ? Math.max(1, modestLimit / 2 / nodes / Math.max(1, startingSteps))
        : Math.max(modestLimit / 2, modestLimit / nodes),
    ),
    max: via === "command" ? max.commands : max.others,
    safeLimit: isUnsafe && !isLimitedByUser ? Math.ceil(modestLimit / nodes) : Infinity,
    silenceMs: mayGuess ? silenceMs[calls ? "calls" : "others"] : Infinity,
    timeoutMs,
    // The limits of an `http` task's destinations watch its latency.
    mayTimeOut: mayTimeOut || isLimitedByUser || via === "http",
    isTimed: via !== "http",
    learned: learned && { limit: Math.ceil(learned.limit / nodes), tight: learned.tight },
  };
}
