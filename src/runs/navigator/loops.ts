// Runs a `flow.loop`: one scope at a time, each of which begins with the output of the one before. advance.ts calls it
// whenever the current iteration has changed.
//
// A loop has no row for an iteration, so nothing that is loaded with the run grows with its age. The current iteration
// is the loop's one running scope. The `count` in the loop's own row is the number of iterations once the loop is done,
// and until then the iteration at which it began or is to continue.
import { inlineBytesMax } from "../../store/records.ts";
import { encodeAddress } from "../../store/row-codec.ts";
import { decode, encode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { InputError } from "../../values/errors.ts";
import { limits } from "../../values/limits.ts";
import { getAtPath } from "../../values/path.ts";
import type { TaskAddress } from "../../workflow/address.ts";
import type { AttemptSpec } from "../../workflow/attempt.ts";
import { plainTree, type RefTree } from "../../workflow/graph.ts";
import { Arguments, resolveHandles } from "./arguments.ts";
import { moveTask, type RunContext } from "./cached-run.ts";
import { startTask } from "./jobs.ts";
import { advanceHeld, hasLostUntil, moveLoop } from "./moves.ts";
import type { BlockScopes, Scope } from "./scope.ts";
import { beginScope, endScope, readScope } from "./scopes.ts";
import { decodedValue, hasValue, isStartable } from "./task-state.ts";
import { startSleep } from "./waits.ts";

/** A loop reserves as many scope numbers as it has used, within these bounds. Each reservation is a row. */
const reserveCount = { min: 16, max: 2 ** 22 };

/**
 * A loop with `keep` asks at most this often for its old iterations to be deleted. A longer time saves writes, but lets
 * more iterations pile up. The trimmer waits for longer than this, and then finds the iterations that finished meanwhile.
 */
export const trimRequestMs = 1000;

export function currentIteration({ open }: BlockScopes): Scope | undefined {
  for (const scope of open) if (scope.state === "running") return scope;
  return undefined;
}

/**
 * Whether the loop has seen the iteration complete. An iteration whose last task ends only after a failure or a cancel
 * has not finished.
 */
export function hasFinished(iteration: Scope): boolean {
  const { until, pause } = iteration.body;
  const hasBegun = (step?: number): boolean =>
    step !== undefined && (iteration.wholeOf(step)?.state ?? "undone") !== "undone";
  return iteration.state === "ended" || (iteration.stepsLeft === 0 && (hasBegun(until) || hasBegun(pause)));
}

/** Returns false if the step waits for something in `ctx.missing`. */
export function advanceLoop(ctx: RunContext, whole: TaskAddress): boolean {
  const { run } = ctx;
  const parent = run.scopeOf(whole);
  const { name, argument } = run.stepOf(whole.step);
  const task = parent.taskOf(whole);
  const current = currentIteration(parent.scopesOf(whole.step));
  const count = current?.index ?? task?.count ?? 0;
  if (isStartable(task)) moveTask(ctx, whole, "waiting", { count });
  // A retry has left iterations with higher indexes, which a larger range would hide.
  if (current?.isHeld) return advanceHeld(ctx, current, task!.round > 0 ? 1 : reserveCountAt(count));
  if (current) return !current.isComplete || continueLoop(ctx, whole, current);
  // An iteration that a retry goes back to still has its state.
  const state = count === 0 ? resolveHandles(ctx, parent, argument!, `the initial state of "${name}"`) : UNDEFINED;
  return !!state && beginIteration(ctx, whole, count, state);
}

/** Asks `until`, waits for `every`, and then ends the loop or begins its next iteration. */
function continueLoop(ctx: RunContext, whole: TaskAddress, current: Scope): boolean {
  const { until, pause, output } = current.body;
  const nextState = (): Encoded | undefined =>
    resolveHandles(ctx, current, output, `the next state of "${current.block.name}"`);
  // The pause begins only after `until` has said no.
  const hasPaused = pause !== undefined && (current.wholeOf(pause)?.state ?? "undone") !== "undone";
  const isLast = until === undefined || hasPaused || hasLostUntil(ctx, current) ? false : answerOfUntil(current, until);

  if (isLast === false && pause !== undefined && !hasValue(current.wholeOf(pause)))
    return !isStartable(current.wholeOf(pause)) || startSleep(ctx, current.address(pause));
  if (isLast === undefined && !isStartable(current.wholeOf(until!))) return true;
  const state = nextState();
  if (!state) return false;
  if (isLast === undefined) {
    const address = current.address(until!);
    startTask(ctx, address, new Arguments().addOwnValue(ctx, address, state));
    return true;
  }
  if (isLast) moveTask(ctx, whole, "done", { count: current.index + 1, value: state });
  else if (!beginIteration(ctx, whole, current.index + 1, state)) return false;
  endScope(ctx, current);
  requestTrim(ctx, whole, current, isLast);
  return true;
}

/** Asks node/loop-trimmer.ts to delete the iterations that `keep` no longer covers, now that one more has finished. */
function requestTrim({ changes, now }: RunContext, whole: TaskAddress, finished: Scope, isLast: boolean): void {
  const { siblings, index, block } = finished;
  if (index < (block.loop!.keep ?? Infinity)) return;
  if (!isLast && Math.abs(now - siblings.trimRequestedAt) < trimRequestMs) return;
  siblings.trimRequestedAt = now;
  changes.trimRequests.push({ run: whole.run, block: encodeAddress(whole).step, finishedCount: index + 1 });
}

function answerOfUntil(iteration: Scope, until: number): boolean | undefined {
  const task = iteration.wholeOf(until);
  return task?.state === "done" ? (decode(task.value!) as boolean) : iteration.untilAnswer;
}

function beginIteration(ctx: RunContext, whole: TaskAddress, index: number, value: Encoded): boolean {
  const { run } = ctx;
  moveLoop(ctx, whole.step);
  const { name, bodies } = run.stepOf(whole.step);
  if (index >= limits.loopIterations)
    throw new InputError(`the loop "${name}" has reached the limit of ${limits.loopIterations} iterations`);
  const [parent, body] = [run.scopeOf(whole), bodies!.at(-1)!];
  // Only a retry takes a loop back to iterations that it has begun before, and that raises the loop's round.
  const mayExist = run.taskOf(whole)!.round > 0;
  const range = parent.scopesOf(whole.step).rangeOf(index);
  let replaces = !!range && range.body !== body;
  if (replaces && mayExist) {
    // An iteration that has begun keeps its body, and with it the results that are still valid.
    const scope = readScope(ctx, parent, whole.step, index);
    if (!scope) return false;
    replaces = !scope.wholeOf(scope.body.first);
  }
  return !!beginScope(ctx, whole, { index, body, value, reserveCount: reserveCountAt(index), mayExist, replaces });
}

function reserveCountAt(index: number): number {
  return Math.min(Math.max(index, reserveCount.min), reserveCount.max);
}

/**
 * If the step is the last that the iteration's output waits for, returns that output with the other values filled in.
 * The step's worker can then call `until` too. See `AttemptSpec.nextState`.
 */
export function nextStateFor(iteration: Scope, step: number): Partial<AttemptSpec> | undefined {
  const { until, output, outputSources } = iteration.body;
  const isKnown = (source: number): boolean =>
    hasValue(iteration.wholeOf(source)) && iteration.wholeOf(source)!.size <= inlineBytesMax;
  // If the output does not use the step at all, the step must be the iteration's last, so that only one step asks.
  const isLast = outputSources.includes(step) || iteration.stepsLeft === 1;
  if (until === undefined || !isLast || !outputSources.every((source) => source === step || isKnown(source)))
    return undefined;
  const fill = (tree: RefTree): RefTree => {
    if ("fields" in tree) return { fields: tree.fields.map(([name, field]) => [name, fill(field)]) };
    if ("list" in tree) return { list: tree.list.map(fill) };
    if (!("ref" in tree) || tree.ref.step === step) return tree;
    return plainTree(encode(getAtPath(decodedValue(iteration.wholeOf(tree.ref.step)!), tree.ref.path)));
  };
  return { nextState: fill(output) };
}
