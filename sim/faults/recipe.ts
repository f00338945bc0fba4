// Random workflows as plain data, and the output that a plain sequential program computes for them. build.ts turns a
// recipe into a real workflow, and the tests compare its output with `expectedOutput`.
import type { Effect } from "../../src/workflow/graph.ts";
import type { SeededRandom } from "../random.ts";

export interface RecipeStep {
  kind: "task" | "map" | "batch" | "call" | "each" | "sleep" | "signal";
  /** Earlier steps, by index. The input is -1. */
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
  /** A signal has a schema, which a worker must check. */
  hasSchema: boolean;
  child?: Recipe;
}

export interface Recipe {
  name: string;
  steps: RecipeStep[];
}

export interface RecipeFeatures {
  /** Calls, sleeps, signals, undo and limits. */
  longLived: boolean;
  atMostOnce: boolean;
  breakable: boolean;
  stepsMax: number;
  /** Most tasks have an undo, and more of them are breakable. */
  saga?: boolean;
}

export const signalValue = 77;
export const limitConcurrency = 2;

export function randomRecipe(random: SeededRandom, name: string, features: RecipeFeatures, depth = 0): Recipe {
  const steps: RecipeStep[] = [];
  for (let count = random.between(Math.ceil(features.stepsMax / 3), features.stepsMax); steps.length < count;) {
    const pickEarlier = (countMax: number): number[] => [
      ...new Set(Array.from({ length: random.between(0, countMax) }, () => random.between(-1, steps.length - 1))),
    ];
    const lists = steps.flatMap((step, index) => (step.kind === "task" && !step.isConditional ? [index] : []));
    const kinds: RecipeStep["kind"][] = [
      "task",
      "task",
      "task",
      ...(lists.length > 0 ? (["map", "batch"] as const) : []),
    ];
    if (features.longLived) kinds.push("sleep", ...(depth === 0 ? (["signal"] as const) : []));
    if (features.longLived && depth < 2) kinds.push(lists.length > 0 && random.chance(0.5) ? "each" : "call");
    const kind = random.pick(kinds);
    const hasCode = kind === "task" || kind === "map" || kind === "batch";
    const isCall = kind === "call" || kind === "each";
    const effect = random.pick<Effect>([
      "none",
      "idempotent",
      "at-least-once",
      features.atMostOnce && hasCode ? "at-most-once" : "none",
    ]);
    const mayThrow = hasCode && effect !== "at-most-once";
    const hasUndo =
      features.longLived && (hasCode ? random.chance(features.saga ? 0.7 : 0.3) : isCall && random.chance(0.1));
    steps.push({
      kind,
      needs: hasCode ? pickEarlier(3) : kind === "call" ? [random.between(-1, steps.length - 1)] : [],
      after: pickEarlier(1),
      listStep: kind === "map" || kind === "batch" || kind === "each" ? random.pick(lists) : undefined,
      effect,
      failCount: mayThrow && random.chance(0.15) ? random.between(1, 2) : 0,
      isConditional: (hasCode || isCall) && random.chance(0.15),
      alwaysFails: mayThrow && random.chance(0.08),
      isBreakable: mayThrow && features.breakable && random.chance(features.saga ? 0.25 : 0.08),
      isLarge: hasCode && random.chance(0.2),
      hasUndo,
      skipsIfDone: hasCode && hasUndo && depth === 0 && random.chance(0.4),
      hasSchema: kind === "signal" && random.chance(0.6),
      hasLimit: features.longLived && hasCode && random.chance(0.2),
      child: isCall
        ? randomRecipe(random, `${name}.${steps.length}`, { ...features, stepsMax: 3 }, depth + 1)
        : undefined,
    });
  }
  return { name, steps };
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
    padding: step.isLarge ? String(n).padEnd(2100, ".") : "",
  };
}

export function passesWhen(values: unknown[], item?: unknown): boolean {
  return hashValues(values, item) % 3 > 0;
}

export function expectedOutput({ steps }: Recipe, input: unknown): unknown[] {
  const results: unknown[] = [];
  steps.forEach((step, index) => {
    const values = step.needs.map((need) => (need < 0 ? input : results[need]));
    const valueOf = (item?: unknown): unknown => {
      if (step.child) {
        const given = step.kind === "each" ? item : values[0];
        return step.isConditional && !passesWhen([given]) ? undefined : expectedOutput(step.child, given);
      }
      return step.isConditional && !passesWhen(values, item)
        ? undefined
        : compute(step, step.alwaysFails ? -index : index, values, item);
    };
    if (step.kind === "sleep") results.push(undefined);
    else if (step.kind === "signal") results.push(signalValue);
    else
      results.push(
        step.listStep === undefined
          ? valueOf()
          : (results[step.listStep] as { list: number[] }).list.map((item) => valueOf(item)),
      );
  });
  return results;
}
