// Turns a random recipe into a real workflow, for the simulator and for the tests that kill real processes. Its tasks tell
// the outside world what they do and undo, so that a test can check the engine against that record.
import type { Context, Flow, Handle, Workflow, workflow as Define } from "../../src/index.ts";
import { compute, hashValues, limitConcurrency, passesWhen, type RecipeStep, type Recipe } from "./recipe.ts";

/** Where the outside world records what a task with an undo has done, such as a charge. */
export interface EffectRecorder {
  /** `effectId` names one element of one task, and is the same in every attempt. */
  open(ctx: Context, task: string, effectId: number): void;
  close(ctx: Context, task: string, effectId: number): void;
  /** `when` has no context, so the run is named by its input. */
  isOpen(input: unknown, task: string, effectId: number): boolean;
}

/** What tasks can do to the world, and learn from it. */
export interface TaskEnvironment {
  /** A task's body, or its undo, has begun. */
  onStart(ctx: Context, task: string, step: RecipeStep, undo: boolean): void | Promise<void>;
  /** The time between a task's effect and its answer. */
  beforeReturn?(ctx: Context, task: string): Promise<void>;
  effects?: EffectRecorder;
  isBroken(): boolean;
  sleepMs: number;
  timeoutMs?: number;
}

/** The methods of `flow` without their types, because a recipe's shape is known only at run time. */
type UntypedVerbs = Record<keyof Flow, (...args: unknown[]) => Handle<{ list: number[] }>>;
type NeedValues = Record<string, unknown>;

const anyValue = { "~standard": { version: 1, vendor: "sim", validate: (value: unknown) => ({ value }) } };

/** The recipe as a workflow, whose output is the list of all its steps' values. */
export function buildWorkflow(
  define: typeof Define,
  recipe: Recipe,
  env: TaskEnvironment,
): Workflow<unknown, unknown[]> {
  return define(recipe.name, (flow, input) => {
    const handles: Handle<{ list: number[] }>[] = [];
    const handle = (index: number): Handle<unknown> => (index < 0 ? input : handles[index]!);
    const verbs = flow as unknown as UntypedVerbs;
    recipe.steps.forEach((step, index) => {
      const name = `p${index}`;
      const after = step.after.map(handle);
      const list = step.listStep === undefined ? undefined : handles[step.listStep]!.get("list");
      if (step.kind === "sleep") return handles.push(verbs.sleep(name, env.sleepMs, { after }));
      if (step.kind === "signal")
        return handles.push(verbs.signal(name, { after, schema: step.hasSchema ? anyValue : undefined }));
      if (step.child) {
        // An undo on the call replaces the child's own undos, so the child's effects would stay open.
        const child = buildWorkflow(define, step.child, step.hasUndo ? { ...env, effects: undefined } : env);
        return handles.push(
          verbs.call(name, child, list ?? handle(step.needs[0]!), {
            each: !!list,
            after,
            when: step.isConditional ? (given: unknown) => passesWhen([given]) : undefined,
            undo: step.hasUndo
              ? (_: unknown, __: unknown, ctx: Context) => env.onStart(ctx, name, step, true)
              : undefined,
          }),
        );
      }
      const needs = Object.fromEntries(step.needs.map((need, at) => [`v${at}`, handle(need)]));
      if (step.skipsIfDone) needs.input = input;
      const { work, options } = codeOf(step, index, env);
      if (!list) {
        const single = async (values: NeedValues, ctx: Context): Promise<unknown> =>
          (await work([undefined], values, ctx))[0];
        return handles.push(verbs.task(name, needs, single, { ...options, after }));
      }
      if (step.kind === "batch")
        return handles.push(verbs.map(name, list, needs, work, { ...options, after, batch: 2 }));
      const each = async (item: unknown, values: NeedValues, ctx: Context): Promise<unknown> =>
        (await work([item], values, ctx))[0];
      return handles.push(verbs.map(name, list, needs, each, { ...options, after }));
    });
    return handles;
  });
}

/** A step's function, in the form that a map with `batch` takes, and the step's options. */
function codeOf(
  step: RecipeStep,
  index: number,
  env: TaskEnvironment,
): { work: (items: unknown[], values: NeedValues, ctx: Context) => Promise<unknown[]>; options: object } {
  const name = `p${index}`;
  const effects = step.hasUndo ? env.effects : undefined;
  const inOrder = (values: NeedValues): unknown[] => step.needs.map((_, at) => values[`v${at}`]);
  const effectIdOf = (values: NeedValues, item: unknown): number => hashValues(index, inOrder(values), item);
  const work = async (items: unknown[], values: NeedValues, ctx: Context): Promise<unknown[]> => {
    await env.onStart(ctx, name, step, false);
    if (step.alwaysFails || ctx.attempt <= step.failCount || (step.isBreakable && env.isBroken()))
      throw new Error(`${name} fails on purpose`);
    for (const item of items) effects?.open(ctx, name, effectIdOf(values, item));
    await env.beforeReturn?.(ctx, name);
    return items.map((item) => compute(step, index, inOrder(values), item));
  };
  const when = (values: NeedValues, item: unknown): boolean =>
    (!step.isConditional || passesWhen(inOrder(values), item)) &&
    !(step.skipsIfDone && effects?.isOpen(values.input, name, effectIdOf(values, item)));
  const undo = async ({ n }: { n: number }, _: NeedValues, ctx: Context): Promise<void> => {
    await env.onStart(ctx, name, step, true);
    effects?.close(ctx, name, n);
  };
  const options = {
    undo: step.hasUndo ? undo : undefined,
    effect: step.effect,
    timeout: env.timeoutMs,
    retries: { count: step.failCount, delay: 5 },
    when: step.isConditional || step.skipsIfDone ? when : undefined,
    fallback: step.alwaysFails
      ? (_: Error, values: NeedValues, item: unknown) => compute(step, -index, inOrder(values), item)
      : undefined,
    limit: step.hasLimit ? { name: "scarce", concurrency: limitConcurrency } : undefined,
  };
  return { work, options };
}
