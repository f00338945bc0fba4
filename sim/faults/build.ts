// Turns a random recipe into a real workflow, for the simulator and for the tests that kill real processes. Its tasks tell
// the outside world what they do and undo, so that a test can check the engine against that record.
import type { Context, FailureHandler, Flow, Handle, Workflow, workflow as Define } from "../../src/index.ts";
import { compute, failsFor, hashValues, isLastState, limitConcurrency, passesWhen } from "./recipe.ts";
import { isBadMessage, selectorField, timeoutValue } from "./recipe.ts";
import type { LoopState, MessageValue, Recipe, RecipeStep } from "./recipe.ts";

/** Where the outside world records what a task with an undo has done, such as a charge. */
export interface EffectRecorder {
  /** `effectId` names one element of one task, and is the same in every attempt. */
  open(ctx: Context, task: string, effectId: number, mayStay: boolean): void;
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
  onFailure?: FailureHandler;
  isBroken(): boolean;
  sleepMs: number;
  timeoutMs?: number;
  receiveTimeoutMs?: number;
}

/** The methods of `flow` without their types, because a recipe's shape is known only at run time. */
type UntypedVerbs = Record<keyof Flow, (...args: unknown[]) => TaskHandle>;
type TaskHandle = Handle<{ n: number; list: number[]; isEven: boolean; letter: string }>;
type NeedValues = Record<string, unknown>;

const schemaOf = (validate: (value: never) => object): object => ({
  "~standard": { version: 1, vendor: "sim", validate },
});
const anyValue = schemaOf((value) => ({ value }));
const goodMessage = schemaOf((value: MessageValue) =>
  isBadMessage(value.serial) ? { issues: [{ message: "it is bad" }] } : { value: { ...value, isChecked: true } },
);

/** The recipe as a workflow, whose output is the list of all its steps' values. */
export function buildWorkflow(
  define: typeof Define,
  recipe: Recipe,
  env: TaskEnvironment,
): Workflow<unknown, unknown[]> {
  return define(recipe.name, { onFailure: env.onFailure }, (flow, input) => {
    const handles = new Map([[-1, input as TaskHandle]]);
    const builder = { define, env, handles, verbs: flow as unknown as UntypedVerbs };
    return addSteps(builder, recipe.steps);
  });
}

interface Builder {
  define: typeof Define;
  env: TaskEnvironment;
  verbs: UntypedVerbs;
  handles: Map<number, TaskHandle>;
}

function addSteps(builder: Builder, steps: readonly RecipeStep[]): TaskHandle[] {
  return steps.map((step) => {
    const handle = (step.bodies ? addBlock : addStep)(builder, step);
    builder.handles.set(step.id, handle);
    return handle;
  });
}

function addStep({ define, env, verbs, handles }: Builder, step: RecipeStep): TaskHandle {
  const name = `p${step.id}`;
  const handle = (id: number): TaskHandle => handles.get(id)!;
  const after = step.after.map(handle);
  const list = step.listStep === undefined ? undefined : handle(step.listStep).get("list");
  if (step.kind === "sleep") return verbs.sleep(name, env.sleepMs, { after });
  if (step.kind === "signal") return verbs.signal(name, { after, schema: step.hasSchema ? anyValue : undefined });
  if (step.receive) {
    const { message, key, hasTimeout } = step.receive;
    return verbs.receive(name, {
      after,
      message,
      key: typeof key === "number" ? handle(key).get("n") : key,
      schema: step.hasSchema ? goodMessage : undefined,
      timeout: hasTimeout ? env.receiveTimeoutMs : undefined,
      fallback: step.hasFallback ? () => timeoutValue : undefined,
    });
  }
  if (step.child) {
    // An undo on the call replaces the child's own undos, so the child's effects would stay open.
    const child = buildWorkflow(define, step.child, step.hasUndo ? { ...env, effects: undefined } : env);
    return verbs.call(name, child, list ?? handle(step.needs[0]!), {
      each: !!list,
      after,
      when: step.isConditional ? (given: unknown) => passesWhen([given]) : undefined,
      undo: step.hasUndo ? (_: unknown, __: unknown, ctx: Context) => env.onStart(ctx, name, step, true) : undefined,
    });
  }
  const needs = Object.fromEntries(step.needs.map((need, at) => [`v${at}`, handle(need)]));
  if (step.skipsIfDone) needs.input = handle(-1);
  const { work, options } = codeOf(step, env);
  if (!list) {
    const single = async (values: NeedValues, ctx: Context): Promise<unknown> =>
      (await work([undefined], values, ctx))[0];
    return verbs.task(name, needs, single, { ...options, after });
  }
  if (step.kind === "batch") return verbs.map(name, list, needs, work, { ...options, after, batch: 2 });
  const each = async (item: unknown, values: NeedValues, ctx: Context): Promise<unknown> =>
    (await work([item], values, ctx))[0];
  return verbs.map(name, list, needs, each, { ...options, after });
}

function addBlock(builder: Builder, step: RecipeStep): TaskHandle {
  const { env, verbs, handles } = builder;
  const name = `p${step.id}`;
  const handle = (id: number): TaskHandle => handles.get(id)!;
  const after = step.after.map(handle);
  const bodies = step.bodies!.map((body): [string, (flow: unknown, argument: TaskHandle) => unknown] => [
    body.name,
    (_, argument) => {
      handles.set(body.argument, argument);
      addSteps(builder, body.steps);
      const values = body.output.map(handle);
      return step.loop ? { values, previous: argument } : values;
    },
  ]);
  if (step.kind === "race") return verbs.race(name, Object.fromEntries(bodies), { after });
  if (step.kind === "branch")
    return verbs.branch(name, handle(step.needs[0]!).get(selectorField(step)), Object.fromEntries(bodies), { after });
  const body = bodies[0]![1];
  if (!step.loop) {
    return verbs.each(name, handle(step.listStep!).get("list"), body, {
      after,
      key: step.hasKey ? (item: number) => `k${item}` : undefined,
      fallback: step.hasFallback ? (_: Error, item: number) => ({ fallback: item }) : undefined,
    });
  }
  const { undo, keep, hasPause, isUntilAsync } = step.loop;
  const until = isUntilAsync
    ? async (state: LoopState) => isLastState(step, await Promise.resolve(state))
    : (state: LoopState) => isLastState(step, state);
  const every = hasPause ? env.sleepMs : undefined;
  return verbs.loop(name, { values: step.needs.map(handle) }, body, { after, undo, keep, until, every });
}

/** A step's function, in the form that a map with `batch` takes, and the step's options. */
function codeOf(
  step: RecipeStep,
  env: TaskEnvironment,
): { work: (items: unknown[], values: NeedValues, ctx: Context) => Promise<unknown[]>; options: object } {
  const { id } = step;
  const name = `p${id}`;
  const effects = step.hasUndo ? env.effects : undefined;
  const inOrder = (values: NeedValues): unknown[] => step.needs.map((_, at) => values[`v${at}`]);
  const effectIdOf = (values: NeedValues, item: unknown): number => hashValues(id, inOrder(values), item);
  const work = async (items: unknown[], values: NeedValues, ctx: Context): Promise<unknown[]> => {
    await env.onStart(ctx, name, step, false);
    if (step.alwaysFails || ctx.attempt <= step.failCount || (step.isBreakable && env.isBroken()))
      throw new Error(`${name} fails on purpose`);
    if (items.some((item) => failsFor(step, inOrder(values), item))) throw new Error(`${name} fails for this input`);
    for (const item of items) effects?.open(ctx, name, effectIdOf(values, item), !!step.mayStay);
    await env.beforeReturn?.(ctx, name);
    return items.map((item) => compute(step, id, inOrder(values), item));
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
      ? (_: Error, values: NeedValues, item: unknown) => compute(step, -id, inOrder(values), item)
      : undefined,
    limit: step.hasLimit ? { name: "scarce", concurrency: limitConcurrency } : undefined,
  };
  return { work, options };
}
