// Computes what a recipe's workflow must give, as a plain sequential program that shares no code with the engine.
//
// Timing decides which body wins a race, which message a receive takes, and which elements get their fallback. The
// program reads those choices from the output that the engine gave, checks that they are allowed, and computes all else.
import assert from "node:assert/strict";
import { compute, failsFor, hashValues, isLastState, passesWhen, selectorField } from "./recipe.ts";
import { isBadMessage, signalValue, timeoutValue } from "./recipe.ts";
import type { LoopState, MessageValue, Recipe, RecipeBody, RecipeStep } from "./recipe.ts";

export interface Evaluation {
  output: unknown[];
  /** The effects that a completed run has had and has not undone, each as its task's name and its id. */
  effects: string[];
  /** The serial numbers of the messages that the output was made from. */
  messages: number[];
}

interface Program {
  values: Map<number, unknown>;
  effects: string[];
  messages: number[];
  hasFaults: boolean;
}

class TaskFailure extends Error {}

/** `observed` is the engine's output. With `hasFaults`, any element may have failed. */
export function evaluate(recipe: Recipe, input: unknown, observed?: unknown, hasFaults = false): Evaluation {
  const [effects, messages]: [string[], number[]] = [[], []];
  const output = runWorkflow({ values: new Map(), effects, messages, hasFaults }, recipe, input, observed);
  assert.equal(new Set(messages).size, messages.length, "a message was taken twice");
  return { output, effects, messages };
}

function runWorkflow(caller: Program, { steps }: Recipe, input: unknown, observed: unknown): unknown[] {
  const body = { name: "", argument: -1, steps, output: steps.map(({ id }) => id) };
  return runBody({ ...caller, values: new Map() }, body, input, observed);
}

function elementAt(observed: unknown, index: number): unknown {
  return (observed as unknown[] | undefined)?.[index];
}

function runBody(program: Program, body: RecipeBody, argument: unknown, observed: unknown): unknown[] {
  const { values } = program;
  values.set(body.argument, argument);
  for (const step of body.steps)
    values.set(step.id, runStep(program, step, elementAt(observed, body.output.indexOf(step.id))));
  return body.output.map((id) => values.get(id));
}

function runStep(program: Program, step: RecipeStep, observed: unknown): unknown {
  const needs = step.needs.map((id) => program.values.get(id));
  const { bodies = [] } = step;
  if (step.listStep !== undefined) {
    const { list } = program.values.get(step.listStep) as { list: number[] };
    const run = step.kind === "each" ? runElement : runTask;
    return list.map((item, index) => run(program, step, elementAt(observed, index), item));
  }
  switch (step.kind) {
    case "sleep":
      return undefined;
    case "signal":
      return signalValue;
    case "receive":
      return checkMessage(program, step, observed);
    case "loop":
      return runLoop(program, step, { values: needs }, observed as LoopState | undefined);
    case "branch": {
      const selector = String((needs[0] as Record<string, string | boolean>)[selectorField(step)]);
      const body = bodies.find(({ name }) => name === selector || name === "default");
      return body && runBody(program, body, undefined, observed);
    }
    case "race": {
      const { name, value } = observed as { name: string; value: unknown };
      const winner = bodies.find((body) => body.name === name)!;
      return { name, value: runBody(program, winner, undefined, value) };
    }
    default:
      return runTask(program, step, observed);
  }
}

/** Runs a task or a call, or one element of either. */
function runTask(program: Program, step: RecipeStep, observed: unknown, item?: number): unknown {
  const needs = step.needs.map((id) => program.values.get(id));
  if (step.child) {
    const input = item ?? needs[0];
    if (step.isConditional && !passesWhen([input])) return undefined;
    // The child of a call with its own undo records no effects.
    return runWorkflow(step.hasUndo ? { ...program, effects: [] } : program, step.child, input, observed);
  }
  if (step.isConditional && !passesWhen(needs, item)) return undefined;
  if (step.alwaysFails) return compute(step, -step.id, needs, item);
  if (failsFor(step, needs, item)) throw new TaskFailure(`p${step.id} must have failed`);
  if (step.hasUndo) program.effects.push(`p${step.id} ${hashValues(step.id, needs, item)}`);
  return compute(step, step.id, needs, item);
}

function runElement(program: Program, step: RecipeStep, observed: unknown, item?: number): unknown {
  const body = step.bodies![0]!;
  if (!step.hasFallback || Array.isArray(observed)) return runBody(program, body, item, observed);
  // A fallback hides the choices inside its element, so only an element without any can be shown to fail.
  if (!program.hasFaults && !body.steps.some(({ hasChoices }) => hasChoices))
    assert.throws(() => runBody({ ...program, effects: [] }, body, item, undefined), TaskFailure);
  return { fallback: item };
}

function runLoop(program: Program, step: RecipeStep, initial: LoopState, observed: LoopState | undefined): LoopState {
  const history: LoopState[] = [];
  for (let state = observed; state?.previous; state = state.previous) history.unshift(state);
  for (let state = initial; ;) {
    state = { values: runBody(program, step.bodies![0]!, state, history.shift()?.values), previous: state };
    if (isLastState(step, state)) return state;
  }
}

function checkMessage({ values, messages }: Program, step: RecipeStep, observed: unknown): unknown {
  if (step.hasFallback && observed === timeoutValue) return observed;
  const { message: name, key } = step.receive!;
  const message = observed as MessageValue;
  const wanted = typeof key === "number" ? String((values.get(key) as { n: number }).n) : (key ?? message.key);
  assert.deepEqual([message.name, message.key], [name, wanted], `p${step.id} took a message that is not its own`);
  assert.equal(!!message.isChecked, step.hasSchema, `the schema of p${step.id} was not applied`);
  assert(!step.hasSchema || !isBadMessage(message.serial), `p${step.id} took a message that does not fit its schema`);
  messages.push(message.serial);
  return message;
}
