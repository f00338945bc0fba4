// Calls the user's function that an attempt's mode (`spec.mode`) selects: the task itself, its `when`, its fallback,
// its undo or its schema. `Attempt` and the simulator call `invoke`, which turns what was returned or thrown into an
// outcome.
//
// `step.verb` is the kind of the step, such as "map", and `code` holds its functions. A step's "needs" are the values
// that it receives from earlier steps.
import { judgeTimeout, whyNoRetry, withNoRetry } from "../../policy/no-retry.ts";
import type { TaskFailure } from "../../store/records.ts";
import { ValueError } from "../../values/storable.ts";
import { decode, hasFiles, UNDEFINED } from "../../values/codec.ts";
import { fromFailure, toFailure } from "../../values/failure.ts";
import { getAtPath } from "../../values/path.ts";
import { validate } from "../../values/schema.ts";
import { losesFields } from "../../values/stored-input.ts";
import { isOverloaded } from "../../workflow/actions.ts";
import type { Context } from "../../workflow/flow.ts";
import { resolveRefs } from "../../workflow/graph.ts";
import { attemptLabel, type AttemptOutcome } from "../../workflow/attempt.ts";
import { invokeBatch } from "./invoke-batch.ts";
import { encodeResult, precheck, requireUndo, decodeNeeds } from "./task-call.ts";
import type { TaskCall, CallResult, TaskFunction } from "./task-call.ts";
import { hasUnknownOutcome } from "../unknown-outcome.ts";
import { callFilter, callScan, callWindow } from "./invoke-stream.ts";

const skippedResult: CallResult = { outcome: { kind: "skipped" }, value: UNDEFINED };

/**
 * Calls the user's code and returns the outcome. It never throws or rejects, and makes no promise unless it has to
 * wait, since that would cost more than a small task does. `fn` is `code.fn`, or the wrapper that runs a `command` or
 * `http` task. `attempt.stopOutcome` is set once the attempt has been told to stop.
 */
export function invoke(
  call: TaskCall,
  ctx: Context,
  fn: TaskFunction,
  attempt?: { stopOutcome: AttemptOutcome | undefined },
): CallResult | Promise<CallResult> {
  const { step, code, spec } = call;
  if (spec.unjudged)
    return { outcome: judgeTimeout(call, { kind: "failed", timedOut: true, error: spec.unjudged }), value: UNDEFINED };
  // What a stopped task throws is usually the result of its abort, so `retries.when` is not asked about it.
  const errorResult = (thrown: unknown): CallResult => ({
    outcome: outcomeOfError(thrown, attempt?.stopOutcome ? undefined : call),
    value: UNDEFINED,
  });
  try {
    const result = spec.mode || step.batch || code.when ? invokeByMode(call, ctx, fn) : callTaskFunction(call, ctx, fn);
    return result instanceof Promise ? result.catch(errorResult) : result;
  } catch (thrown) {
    return errorResult(thrown);
  }
}

/**
 * In the outcome, `unknown` says that the task may have had its effect. `final` says that a retry would fail in the
 * same way, as when a value cannot be stored. "overloaded" means that the task's service has asked it to slow down. With
 * `call`, the task's rules on which errors are retried apply.
 */
export function outcomeOfError(thrown: unknown, call?: TaskCall): AttemptOutcome {
  const error = toFailure(thrown);
  const unknown = hasUnknownOutcome(thrown) || undefined;
  if (thrown instanceof ValueError) return { kind: "failed", error, final: true, unknown };
  const reason = call && whyNoRetry(call, thrown);
  if (call && reason) return withNoRetry(call, { kind: "failed", error, unknown }, reason);
  if (isOverloaded(thrown) && !unknown) return { kind: "overloaded", error, retryAfterMs: thrown.retryAfterMs };
  return { kind: "failed", error, unknown };
}

async function invokeByMode(call: TaskCall, ctx: Context, fn: TaskFunction): Promise<CallResult> {
  const { step, code, spec, args } = call;
  // A check runs the schema of an input or a signal. `stripped` says that the schema dropped fields of the value.
  if (spec.mode === "check") {
    const label =
      step.verb === "input"
        ? "the input"
        : step.message
          ? `the message "${step.message}"`
          : `the signal "${step.name}"`;
    const output = code.schema ? await validate(code.schema, decode(args[0]!), label) : decode(args[0]!);
    const { outcome, value } = doneResult(call, output);
    const stripped = !value.equals(args[0]!) && losesFields(decode(args[0]!), output);
    return { outcome: stripped ? { kind: "done", stripped } : outcome, value };
  }
  const values = (): unknown => decodeNeeds(call);
  const element = (): unknown[] =>
    step.verb === "map" || step.verb === "each" ? [decode(args[step.needs.length]!)] : [];
  if (step.batch) return invokeBatch(call, ctx, fn);

  if (spec.mode === "fallback") {
    const error = fromFailure(spec.error!);
    if (!code.fallback) throw error;
    return doneResult(call, await code.fallback(error, values(), ...element()));
  }
  if (spec.mode === "undo") {
    await requireUndo(call)(decode(args.at(-1)!), values(), ctx);
    return doneResult(call, undefined);
  }
  // A task with an undo evaluates `when` only in its precheck. The answer is stored, because the task's own effect may
  // change what `when` would say after a crash.
  const hasPrechecked = step.undo && spec.precheck;
  if (code.when && !hasPrechecked && !(await code.when(values(), ...element()))) return skippedResult;
  if (spec.mode === "precheck") return precheck(call, () => [values(), ...element()]);
  return callTaskFunction(call, ctx, fn);
}

function callTaskFunction(call: TaskCall, ctx: Context, fn: TaskFunction): CallResult | Promise<CallResult> {
  const { verb, needs, role } = call.step;
  if (role === "onFailure") return callOnFailure(call, ctx, fn);
  if (verb === "scan") return callScan(call, ctx, fn);
  if (verb === "filter") return callFilter(call, ctx, fn);
  if (verb === "window") return callWindow(call, ctx, fn);
  // In `args`, a map's element comes after the values that the step needs.
  const returned =
    verb === "map" ? fn(decode(call.args[needs.length]!), decodeNeeds(call), ctx) : fn(decodeNeeds(call), ctx);
  const toResult = call.spec.nextState ? resultWithUntil : doneResult;
  return typeof (returned as PromiseLike<unknown> | undefined)?.then === "function"
    ? Promise.resolve(returned).then((value) => toResult(call, value))
    : toResult(call, returned);
}

/** The arguments are the run's input and its error. What the function returns is dropped, so it need not be storable. */
async function callOnFailure(call: TaskCall, ctx: Context, fn: TaskFunction): Promise<CallResult> {
  const { task, attempt, runId, ...failure } = decode(call.args[1]!) as TaskFailure;
  const error = Object.assign(fromFailure(failure), { task, attempt }, runId === undefined ? {} : { runId });
  await fn({ runId: call.spec.runId, input: decode(call.args[0]!), error }, ctx);
  return doneResult(call, undefined);
}

function doneResult({ step, part, spec }: TaskCall, value: unknown): CallResult {
  return { outcome: { kind: "done" }, value: encodeResult(value, attemptLabel(spec, step, part)) };
}

/**
 * Adds the answer of the loop's `until` to the result; see `AttemptSpec.nextState`. If `until` throws or answers later,
 * the result has no answer, and the navigator starts a task of its own for `until`.
 */
function resultWithUntil(call: TaskCall, returned: unknown): CallResult {
  const { outcome, value } = doneResult(call, returned);
  // The files of the result have no paths yet, so `until` could not read them.
  if (hasFiles(value)) return { outcome, value };
  try {
    const answer = call.code.until!(resolveRefs(call.spec.nextState!, ({ path }) => getAtPath(decode(value), path)));
    if (!(answer instanceof Promise)) return { outcome: { kind: "done", until: !!answer }, value };
    answer.catch(() => {});
  } catch {
    // The task itself has succeeded.
  }
  return { outcome, value };
}
