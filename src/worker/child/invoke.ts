import { ValueError } from "../../values/check.ts";
import { decode, encode, encodeList, UNDEFINED } from "../../values/codec.ts";
import { fromFailure, toFailure } from "../../values/failure.ts";
import { validate } from "../../values/schema.ts";
import { losesFields } from "../../values/stripped.ts";
import { expected } from "../../values/units.ts";
import { isOverloaded } from "../../workflow/actions.ts";
import type { Context } from "../../workflow/flow.ts";
import { taskLabel } from "../../workflow/graph.ts";
import type { AttemptOutcome } from "../../workflow/attempt.ts";
import { invokeBatch } from "./invoke-batch.ts";
import { encodeResult, gate, undoOf, decodeNeeds, type TaskCall, type CallResult, type TaskFunction } from "./task-call.ts";
import { hasUnknownOutcome } from "../unknown-outcome.ts";

const skipped: CallResult = { outcome: { kind: "skipped" }, value: UNDEFINED };

/**
 * Calls the user's code and says how it went. It never throws or rejects, and makes no promise unless it has to wait,
 * since that would cost more than a small task does. `work` stands for `code.fn`.
 */
export function invoke(call: TaskCall, ctx: Context, work: TaskFunction): CallResult | Promise<CallResult> {
  const { step, code, spec } = call;
  try {
    const result = spec.mode || step.batch || code.when ? dispatch(call, ctx, work) : callWork(call, ctx, work);
    return result instanceof Promise ? result.catch(thrownResult) : result;
  } catch (thrown) {
    return thrownResult(thrown);
  }
}

function thrownResult(thrown: unknown): CallResult {
  return { outcome: outcomeOfError(thrown), value: UNDEFINED };
}

export function outcomeOfError(thrown: unknown): AttemptOutcome {
  const error = toFailure(thrown);
  const unknown = hasUnknownOutcome(thrown) || undefined;
  if (isOverloaded(thrown) && !unknown) return { kind: "overloaded", error, retryAfterMs: thrown.retryAfterMs };
  return { kind: "failed", error, final: thrown instanceof ValueError || undefined, unknown };
}

async function dispatch(call: TaskCall, ctx: Context, work: TaskFunction): Promise<CallResult> {
  const { step, code, spec, args } = call;
  if (spec.mode === "check") {
    const what = step.verb === "input" ? "the input" : `the signal "${step.name}"`;
    const output = code.schema ? await validate(code.schema, decode(args[0]!), what) : decode(args[0]!);
    const { outcome, value } = done(call, output);
    const stripped = !value.equals(args[0]!) && losesFields(decode(args[0]!), output);
    return { outcome: stripped ? { kind: "done", stripped } : outcome, value };
  }
  const values = (): unknown => decodeNeeds(call);
  const element = (): unknown[] => (step.verb === "map" ? [decode(args[step.needs.length]!)] : []);
  if (step.batch) return invokeBatch(call, ctx, work);

  if (spec.mode === "fallback") {
    const error = fromFailure(spec.error!);
    if (!code.fallback) throw error;
    return done(call, await code.fallback(error, values(), ...element()));
  }
  if (spec.mode === "undo") {
    await undoOf(call)(decode(args.at(-1)!), values(), ctx);
    return done(call, undefined);
  }
  // See `firstMode` for why a task with an undo asks only once.
  const asked = step.undo && spec.gate;
  if (code.when && !asked && !(await code.when(values(), ...element()))) return skipped;
  if (spec.mode === "gate") return gate(call, () => [values(), ...element()]);
  return callWork(call, ctx, work);
}

function callWork(call: TaskCall, ctx: Context, work: TaskFunction): CallResult | Promise<CallResult> {
  const { verb, needs } = call.step;
  // A map's element and a scan's state come after the needs.
  const given =
    verb === "map" || verb === "scan"
      ? work(decode(call.args[needs.length]!), decodeNeeds(call), ctx)
      : work(decodeNeeds(call), ctx);
  const conclude = verb === "scan" ? scanned : done;
  return typeof (given as PromiseLike<unknown> | undefined)?.then === "function"
    ? Promise.resolve(given).then((value) => conclude(call, value))
    : conclude(call, given);
}

/** The value is the list of the new state and the output. */
function scanned({ step }: TaskCall, result: unknown): CallResult {
  if (result === null || typeof result !== "object" || !("state" in result)) {
    throw new ValueError(expected(`the result of the scan "${step.name}"`, "{ state, output }", result).message);
  }
  const state = encode(result.state, `the state of "${step.name}"`);
  const output = encode((result as { output?: unknown }).output, `the result of "${step.name}"`);
  return { outcome: { kind: "done" }, value: encodeList([state, output]) };
}

function done({ step, part }: TaskCall, value: unknown): CallResult {
  return { outcome: { kind: "done" }, value: encodeResult(value, taskLabel(step, part)) };
}
