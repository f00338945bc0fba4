// Says where the adaptive limit of a task starts, and how fast and how far it may grow, from what is known about the
// task. `TaskLimiter` asks again when it learns more.
import type { Step } from "../workflow/graph.ts";

/**
 * The concurrency that any service is expected to bear. Only tasks that can fail safely go beyond it without evidence.
 */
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
  /** The number of nodes for which these settings were made. */
  nodes: number;
  /** The first limit if nothing was learned, the first limit with what was learned, and the highest. */
  initial: number;
  first: number;
  max: number;
  /** The limit for calls whose failure could not be repeated. It is infinite if the tasks make no such calls. */
  safeLimit: number;
  /** How long a full limit may go without a success before it doubles, and how far it may grow that way. */
  silenceMs: number;
  silentMax: number;
  /** The task's timeout, which is infinite if it has none. */
  timeoutMs: number;
  /**
   * Whether a task that timed out may run again. If not, the limit stays where even a full service would answer in
   * time.
   */
  mayTimeOut: boolean;
  /** Whether the calls go to one service, so that their latency can show its queue. */
  isTimed: boolean;
  /** This node's share of the limit that an earlier run found. */
  learned?: { limit: number; tight: boolean };
}

/**
 * By kind of task: how long a full limit waits for a success before it doubles, how far it gets that way, and its
 * highest value. Calls grow slowly because they load someone's service, and commands because each is a process.
 */
const growth = {
  call: { silenceMs: 2000, silentMax: 256, max: Infinity },
  command: { silenceMs: 1000, silentMax: 128, max: 512 },
  function: { silenceMs: 250, silentMax: 1024, max: Infinity },
};

/**
 * `nodes` may run the task, and `startingSteps` of this node's steps may be making their first calls to its service.
 */
export function limitSettings(traits: TaskTraits, nodes: number, startingSteps: number): LimitSettings {
  const { step, calls, writes, learned } = traits;
  const { via, effect, limit, timeoutMs = Infinity } = step;
  const mayTimeOut = effect === "none" || effect === "idempotent";
  // A user who has limited the task as a whole has said what its service bears.
  const isLimitedByUser = !!limit && !limit.computed;
  const isUnsafe = !mayTimeOut && (via === "http" || writes || (calls && (effect === "at-most-once" || !!step.undo)));
  const mayGuess = !writes && (timeoutMs === Infinity || (mayTimeOut && !calls));
  const { silenceMs, silentMax, max } = growth[calls ? "call" : via === "command" ? via : "function"];
  const sharers = calls ? nodes * Math.max(1, startingSteps) : 1;
  const initial = Math.max(
    1,
    Math.floor(calls ? modestLimit / 2 / sharers : Math.max(modestLimit / 2, modestLimit / nodes)),
  );
  const learnedLimit = Math.ceil((learned?.limit ?? 0) / nodes);
  return {
    nodes,
    initial,
    // A service may have shrunk since its limit was learned, so a large limit comes back in stages.
    first: Math.max(initial, Math.min(learnedLimit, calls || via ? 2 * modestLimit : Infinity)),
    max,
    safeLimit: isUnsafe && !isLimitedByUser ? Math.max(1, Math.floor(modestLimit / nodes)) : Infinity,
    silenceMs,
    silentMax: mayGuess ? silentMax / sharers : 0,
    timeoutMs,
    // The limits of an `http` task's destinations watch its latency.
    mayTimeOut: mayTimeOut || isLimitedByUser || via === "http",
    isTimed: via !== "http",
    learned: learned && { limit: learnedLimit, tight: learned.tight },
  };
}
