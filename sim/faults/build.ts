// Turns a random recipe into a real workflow, for the simulator and for the tests that kill real processes. Its tasks tell
// the outside world what they do and undo, so that a test can check the engine against that record.
import type { Context, Flow, Handle, Workflow, workflow as Define } from "../../src/index.ts";
import { compute, fold, limitConcurrency, wanted, type Part, type Recipe } from "./recipe.ts";

/** Where the outside world books what a task with an undo has done, such as a charge. */
export interface Accounts {
  /** `entry` names one element of one task. It is the same in every attempt. */
  open(ctx: Context, task: string, entry: number): void;
  close(ctx: Context, task: string, entry: number): void;
  /** `when` has no context, so the run is named by its input. */
  isOpen(input: unknown, task: string, entry: number): boolean;
}

/** What tasks can do to the world, and learn from it. */
export interface Outside {
  /** A task's body, or its undo, has begun. */
  effect(ctx: Context, task: string, part: Part, undo: boolean): void | Promise<void>;
  /** The time between a task's effect and its answer. */
  answer?(ctx: Context, task: string): Promise<void>;
  accounts?: Accounts;
  broken(): boolean;
  sleepMs: number;
  timeoutMs?: number;
}

/** The verbs without their types: a recipe's shape is known only at run time. */
type Verbs = Record<keyof Flow, (...args: unknown[]) => Handle<{ list: number[] }>>;
type Values = Record<string, unknown>;

const anyValue = { "~standard": { version: 1, vendor: "sim", validate: (value: unknown) => ({ value }) } };

/** The recipe as a workflow, whose output is the list of all its parts' values. */
export function build(define: typeof Define, recipe: Recipe, outside: Outside): Workflow<unknown, unknown[]> {
  return define(recipe.name, (flow, input) => {
    const handles: Handle<{ list: number[] }>[] = [];
    const handle = (index: number): Handle<unknown> => (index < 0 ? input : handles[index]!);
    const verbs = flow as unknown as Verbs;
    recipe.parts.forEach((part, index) => {
      const name = `p${index}`;
      const after = part.after.map(handle);
      const list = part.over === undefined ? undefined : handles[part.over]!.get("list");
      if (part.kind === "sleep") return handles.push(verbs.sleep(name, outside.sleepMs, { after }));
      if (part.kind === "signal")
        return handles.push(verbs.signal(name, { after, schema: part.checked ? anyValue : undefined }));
      if (part.child) {
        // An undo on the call replaces the child's own undos, so the child's entries would stay open.
        const child = build(define, part.child, part.undo ? { ...outside, accounts: undefined } : outside);
        return handles.push(
          verbs.call(name, child, list ?? handle(part.needs[0]!), {
            each: !!list,
            after,
            when: part.picky ? (given: unknown) => wanted([given]) : undefined,
            undo: part.undo
              ? (_: unknown, __: unknown, ctx: Context) => outside.effect(ctx, name, part, true)
              : undefined,
          }),
        );
      }
      const needs = Object.fromEntries(part.needs.map((need, at) => [`v${at}`, handle(need)]));
      if (part.guarded) needs.input = input;
      const { work, options } = codeOf(part, index, outside);
      if (!list) {
        const one = async (values: Values, ctx: Context): Promise<unknown> => (await work([undefined], values, ctx))[0];
        return handles.push(verbs.task(name, needs, one, { ...options, after }));
      }
      if (part.kind === "batch")
        return handles.push(verbs.map(name, list, needs, work, { ...options, after, batch: 2 }));
      const each = async (item: unknown, values: Values, ctx: Context): Promise<unknown> =>
        (await work([item], values, ctx))[0];
      return handles.push(verbs.map(name, list, needs, each, { ...options, after }));
    });
    return handles;
  });
}

/** A part's function, in the form that a batch has, and its options. */
function codeOf(
  part: Part,
  index: number,
  outside: Outside,
): { work: (items: unknown[], values: Values, ctx: Context) => Promise<unknown[]>; options: object } {
  const name = `p${index}`;
  const accounts = part.undo ? outside.accounts : undefined;
  const inOrder = (values: Values): unknown[] => part.needs.map((_, at) => values[`v${at}`]);
  const entryOf = (values: Values, item: unknown): number => fold(index, inOrder(values), item);
  const work = async (items: unknown[], values: Values, ctx: Context): Promise<unknown[]> => {
    await outside.effect(ctx, name, part, false);
    if (part.hopeless || ctx.attempt <= part.stumbles || (part.breakable && outside.broken()))
      throw new Error(`${name} stumbles`);
    for (const item of items) accounts?.open(ctx, name, entryOf(values, item));
    await outside.answer?.(ctx, name);
    return items.map((item) => compute(part, index, inOrder(values), item));
  };
  const when = (values: Values, item: unknown): boolean =>
    (!part.picky || wanted(inOrder(values), item)) &&
    !(part.guarded && accounts?.isOpen(values.input, name, entryOf(values, item)));
  const undo = async ({ n }: { n: number }, _: Values, ctx: Context): Promise<void> => {
    await outside.effect(ctx, name, part, true);
    accounts?.close(ctx, name, n);
  };
  const options = {
    undo: part.undo ? undo : undefined,
    effect: part.effect,
    timeout: outside.timeoutMs,
    retries: { count: part.stumbles, delay: 5 },
    when: part.picky || part.guarded ? when : undefined,
    fallback: part.hopeless
      ? (_: Error, values: Values, item: unknown) => compute(part, -index, inOrder(values), item)
      : undefined,
    limit: part.limited ? { name: "scarce", concurrency: limitConcurrency } : undefined,
  };
  return { work, options };
}
