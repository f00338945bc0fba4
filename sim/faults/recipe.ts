// Random workflows as plain data. generate.ts makes a recipe, build.ts turns it into a real workflow, and sequential.ts
// computes what that workflow must give.
import type { Effect } from "../../src/workflow/graph.ts";

export interface RecipeStep {
  /** The step is named `p` and this number. Other steps refer to it by the number, and to the input by -1. */
  id: number;
  kind: "task" | "map" | "batch" | "call" | "calls" | "sleep" | "signal" | "receive" | BlockKind;
  /** For a call its input, for a loop its first state, and for a branch the task that has its selector. */
  needs: number[];
  after: number[];
  /** The earlier task whose `list` the step maps over. */
  listStep?: number;
  effect: Effect;
  /** The step throws on this many first attempts, and has as many retries. */
  failCount: number;
  /** The step is skipped for about a third of its inputs. */
  isConditional: boolean;
  /** The step has an undo, and its `when` also skips what the outside world says is done already. */
  skipsIfDone: boolean;
  /** The step always throws, and has a fallback. */
  alwaysFails: boolean;
  /** The step throws for as long as the outside world says that it is broken. */
  isBreakable: boolean;
  /** The step's value is too large to travel inside a job. */
  isLarge: boolean;
  hasUndo: boolean;
  hasLimit: boolean;
  /** A signal or a receive has a schema, which a worker must check. */
  hasSchema: boolean;
  /** The step always throws for about a quarter of its inputs. An `each` around it has a fallback. */
  isFatal?: boolean;
  /** The step is inside a loop whose finished iterations are never undone. */
  mayStay?: boolean;
  /** The step's value shows a choice that timing makes: a race's winner, a message, or an element's fallback. */
  hasChoices?: boolean;
  /** For an `each` or a receive. */
  hasFallback?: boolean;
  /** An `each` names its elements. */
  hasKey?: boolean;
  /** `key` is text, or the task whose `n` is the key. */
  receive?: { message: string; key?: string | number; hasTimeout: boolean };
  loop?: { iterationsMax: number; undo: "all" | "iteration"; hasPause: boolean; isUntilAsync: boolean; keep?: number };
  bodies?: RecipeBody[];
  child?: Recipe;
}

export type BlockKind = "each" | "loop" | "branch" | "race";

export interface RecipeBody {
  /** The case of a branch, or the name of a race's body. */
  name: string;
  /** The number by which steps refer to the element, or to the loop's state. */
  argument: number;
  steps: RecipeStep[];
  /** The body yields the list of these values. It has every step that `hasChoices`, so the run's output shows them all. */
  output: number[];
}

export interface Recipe {
  name: string;
  steps: RecipeStep[];
}

/** A loop's state holds all its earlier states. */
export interface LoopState {
  values: unknown[];
  previous?: LoopState;
}

/** `serial` differs for all messages. A schema refuses some messages, and adds `isChecked` to the others. */
export interface MessageValue {
  serial: number;
  name: string;
  key: string | null;
  isChecked?: true;
  padding: string;
}

export const signalValue = 77;
export const timeoutValue = "timeout";
export const limitConcurrency = 2;

/** The steps and all steps inside them, without those of child workflows. */
export function allSteps(steps: readonly RecipeStep[]): RecipeStep[] {
  return steps.flatMap((step) => [step, ...allSteps(step.bodies?.flatMap((body) => body.steps) ?? [])]);
}

/** Whether the workflow, or one that it calls, has such a step. */
export function hasStep({ steps }: Recipe, matches: (step: RecipeStep) => boolean): boolean {
  return allSteps(steps).some((step) => matches(step) || (step.child && hasStep(step.child, matches)));
}

export function signalNames({ steps }: Recipe): string[] {
  return allSteps(steps).flatMap(({ kind, id }) => (kind === "signal" ? `p${id}` : []));
}

/** A number that depends on every bit of the values. */
export function hashValues(...values: unknown[]): number {
  let hash = 7;
  for (const char of JSON.stringify(values, (_, value: unknown) => (value === undefined ? "undefined" : value)))
    hash = (hash * 31 + char.charCodeAt(0)) % 1_000_003;
  return hash;
}

export function compute(step: RecipeStep, index: number, values: unknown[], item?: unknown): unknown {
  const n = hashValues(index, values, item);
  return {
    n,
    list: Array.from({ length: n % 5 }, (_, at) => n + at),
    isEven: n % 2 === 0,
    letter: "abc"[n % 3],
    padding: step.isLarge ? String(n).padEnd(2100, ".") : "",
  };
}

export function passesWhen(values: unknown[], item?: unknown): boolean {
  return hashValues(values, item) % 3 > 0;
}

export function failsFor(step: RecipeStep, values: unknown[], item?: unknown): boolean {
  return !!step.isFatal && hashValues(item, step.id, values) % 4 === 0;
}

/** The field of a task's value that the branch looks at. */
export function selectorField({ bodies }: RecipeStep): "isEven" | "letter" {
  return bodies![0]!.name === "true" ? "isEven" : "letter";
}

/** A loop may end early, so a retry that changes its state may also change the number of its iterations. */
export function isLastState({ loop }: RecipeStep, state: LoopState): boolean {
  let iterations = 0;
  for (let earlier = state.previous; earlier; earlier = earlier.previous) iterations++;
  return iterations >= loop!.iterationsMax || hashValues(state.values) % 5 === 0;
}

export function isBadMessage(serial: number): boolean {
  return serial % 5 === 2;
}
