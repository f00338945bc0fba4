// Random workflows as plain data, and what a plain sequential program makes of them.
import type { Effect } from "../../src/workflow/graph.ts";
import type { Dice } from "../random.ts";

export interface Part {
  kind: "task" | "map" | "batch" | "call" | "each" | "sleep" | "signal";
  /** Earlier parts, by index; -1 is the input. */
  needs: number[];
  after: number[];
  /** The earlier task whose `list` it goes over. */
  over?: number;
  effect: Effect;
  /** It throws on this many first attempts, and has as many retries. */
  stumbles: number;
  /** It is skipped for about a third of its inputs. */
  picky: boolean;
  /** It has an undo, and its `when` also skips what the outside world says is done already. */
  guarded: boolean;
  /** It always throws, and has a fallback. */
  hopeless: boolean;
  /** It throws for as long as the outside world says that it is broken. */
  breakable: boolean;
  /** Its value is too large to travel inside a job. */
  large: boolean;
  undo: boolean;
  limited: boolean;
  /** A signal has a schema, which a worker must check. */
  checked: boolean;
  child?: Recipe;
}

export interface Recipe {
  name: string;
  parts: Part[];
}

export interface Features {
  /** Calls, sleeps, signals, undo and limits. */
  longLived: boolean;
  atMostOnce: boolean;
  breakable: boolean;
  partsMax: number;
  /** Most tasks have an undo, and more of them are breakable. */
  saga?: boolean;
}

export const signalValue = 77;
export const limitConcurrency = 2;

export function randomRecipe(dice: Dice, name: string, features: Features, depth = 0): Recipe {
  const parts: Part[] = [];
  for (let count = dice.between(Math.ceil(features.partsMax / 3), features.partsMax); parts.length < count;) {
    const some = (most: number): number[] => [
      ...new Set(Array.from({ length: dice.between(0, most) }, () => dice.between(-1, parts.length - 1))),
    ];
    const lists = parts.flatMap((part, index) => (part.kind === "task" && !part.picky ? [index] : []));
    const kinds: Part["kind"][] = ["task", "task", "task", ...(lists.length > 0 ? (["map", "batch"] as const) : [])];
    if (features.longLived) kinds.push("sleep", ...(depth === 0 ? (["signal"] as const) : []));
    if (features.longLived && depth < 2) kinds.push(lists.length > 0 && dice.chance(0.5) ? "each" : "call");
    const kind = dice.pick(kinds);
    const works = kind === "task" || kind === "map" || kind === "batch";
    const calls = kind === "call" || kind === "each";
    const effect = dice.pick<Effect>([
      "none",
      "idempotent",
      "at-least-once",
      features.atMostOnce && works ? "at-most-once" : "none",
    ]);
    const mayThrow = works && effect !== "at-most-once";
    const undo = features.longLived && (works ? dice.chance(features.saga ? 0.7 : 0.3) : calls && dice.chance(0.1));
    parts.push({
      kind,
      needs: works ? some(3) : kind === "call" ? [dice.between(-1, parts.length - 1)] : [],
      after: some(1),
      over: kind === "map" || kind === "batch" || kind === "each" ? dice.pick(lists) : undefined,
      effect,
      stumbles: mayThrow && dice.chance(0.15) ? dice.between(1, 2) : 0,
      picky: (works || calls) && dice.chance(0.15),
      hopeless: mayThrow && dice.chance(0.08),
      breakable: mayThrow && features.breakable && dice.chance(features.saga ? 0.25 : 0.08),
      large: works && dice.chance(0.2),
      undo,
      guarded: works && undo && depth === 0 && dice.chance(0.4),
      checked: kind === "signal" && dice.chance(0.6),
      limited: features.longLived && works && dice.chance(0.2),
      child: calls ? randomRecipe(dice, `${name}.${parts.length}`, { ...features, partsMax: 3 }, depth + 1) : undefined,
    });
  }
  return { name, parts };
}

/** A number that depends on every bit of the values. */
export function fold(...values: unknown[]): number {
  let hash = 7;
  for (const char of JSON.stringify(values, (_, value: unknown) => (value === undefined ? "undefined" : value)))
    hash = (hash * 31 + char.charCodeAt(0)) % 1_000_003;
  return hash;
}

export function compute(part: Part, index: number, values: unknown[], item?: unknown): unknown {
  const n = fold(index, values, item);
  return {
    n,
    list: Array.from({ length: n % 5 }, (_, at) => n + at),
    padding: part.large ? String(n).padEnd(2100, ".") : "",
  };
}

export function wanted(values: unknown[], item?: unknown): boolean {
  return fold(values, item) % 3 > 0;
}

export function evaluate({ parts }: Recipe, input: unknown): unknown[] {
  const results: unknown[] = [];
  parts.forEach((part, index) => {
    const values = part.needs.map((need) => (need < 0 ? input : results[need]));
    const one = (item?: unknown): unknown => {
      if (part.child) {
        const given = part.kind === "each" ? item : values[0];
        return part.picky && !wanted([given]) ? undefined : evaluate(part.child, given);
      }
      return part.picky && !wanted(values, item)
        ? undefined
        : compute(part, part.hopeless ? -index : index, values, item);
    };
    if (part.kind === "sleep") results.push(undefined);
    else if (part.kind === "signal") results.push(signalValue);
    else
      results.push(
        part.over === undefined ? one() : (results[part.over] as { list: number[] }).list.map((item) => one(item)),
      );
  });
  return results;
}
