import type { Context, Flow, Handle, Workflow, workflow as Define } from "../../src/index.ts";
import { compute, limitConcurrency, wanted, type Part, type Recipe } from "./recipe.ts";

/** What tasks can do to the world, and learn from it. */
export interface Outside {
  /** A task's body, or its undo, has begun. */
  effect(ctx: Context, task: string, part: Part, undo: boolean): void | Promise<void>;
  broken(): boolean;
  sleepMs: number;
}

/** The verbs without their types: a recipe's shape is known only at run time. */
type Verbs = Record<keyof Flow, (...args: unknown[]) => Handle<{ list: number[] }>>;

/** The recipe as a workflow, whose output is the list of all its parts' values. */
export function build(define: typeof Define, recipe: Recipe, outside: Outside): Workflow<unknown, unknown[]> {
  return define(recipe.name, (flow, input) => {
    const handles: Handle<{ list: number[] }>[] = [];
    const handle = (index: number): Handle<unknown> => (index < 0 ? input : handles[index]!);
    recipe.parts.forEach((part, index) => {
      const verbs = flow as unknown as Verbs;
      const name = `p${index}`;
      const after = part.after.map(handle);
      const list = part.over === undefined ? undefined : handles[part.over]!.get("list");
      const undo = part.undo
        ? (_result: unknown, _values: unknown, ctx: Context) => outside.effect(ctx, name, part, true)
        : undefined;
      if (part.kind === "sleep") return handles.push(verbs.sleep(name, outside.sleepMs, { after }));
      if (part.kind === "signal") return handles.push(verbs.signal(name, { after }));
      if (part.child) {
        const when = part.picky ? (given: unknown) => wanted([given]) : undefined;
        return handles.push(
          verbs.call(name, build(define, part.child, outside), list ?? handle(part.needs[0]!), {
            each: !!list,
            after,
            when,
            undo,
          }),
        );
      }

      type Values = Record<string, unknown>;
      const inOrder = (values: Values): unknown[] => part.needs.map((_, at) => values[`v${at}`]);
      const begin = async (ctx: Context): Promise<void> => {
        await outside.effect(ctx, name, part, false);
        if (part.hopeless || ctx.attempt <= part.stumbles || (part.breakable && outside.broken()))
          throw new Error(`${name} stumbles`);
      };
      const needs = Object.fromEntries(part.needs.map((need, at) => [`v${at}`, handle(need)]));
      const options = {
        after,
        undo,
        effect: part.effect,
        retries: { count: part.stumbles, delay: 5 },
        when: part.picky ? (values: Values, item: unknown) => wanted(inOrder(values), item) : undefined,
        fallback: part.hopeless
          ? (_: Error, values: Values, item: unknown) => compute(part, -index, inOrder(values), item)
          : undefined,
        limit: part.limited ? { name: "scarce", concurrency: limitConcurrency } : undefined,
      };
      const one = (values: Values, item?: unknown): unknown => compute(part, index, inOrder(values), item);
      if (!list)
        return handles.push(
          verbs.task(name, needs, (values: Values, ctx: Context) => begin(ctx).then(() => one(values)), options),
        );
      const work = (item: unknown, values: Values, ctx: Context): Promise<unknown> =>
        begin(ctx).then(() =>
          part.kind === "batch" ? (item as unknown[]).map((element) => one(values, element)) : one(values, item),
        );
      return handles.push(
        verbs.map(name, list, needs, work, part.kind === "batch" ? { ...options, batch: 2 } : options),
      );
    });
    return handles;
  });
}
