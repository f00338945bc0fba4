// Calls the function of a scan, a filter or a window for invoke.ts, and encodes the result for the stream's processor.
import { stepWindow, type WindowItem } from "../../policy/window.ts";
import { decode, encode, encodeList, type Encoded } from "../../values/codec.ts";
import { ValueError } from "../../values/storable.ts";
import { badValue } from "../../values/units.ts";
import type { Context } from "../../workflow/flow.ts";
import { decodeNeeds, type CallResult, type TaskCall, type TaskFunction } from "./task-call.ts";

type Result = CallResult | Promise<CallResult>;

/** The value is the list of the new state and the output. In `args`, the state comes after the step's needs. */
export function callScan(call: TaskCall, ctx: Context, fn: TaskFunction): Result {
  const { name, needs } = call.step;
  return whenReturned(fn(decode(call.args[needs.length]!), decodeNeeds(call), ctx), (result) => {
    if (result === null || typeof result !== "object" || !("state" in result))
      throw new ValueError(badValue(`the result of the scan "${name}"`, "{ state, output }", result).message);
    const state = encode(result.state, `the state of "${name}"`);
    return encodeList([state, encode((result as { output?: unknown }).output, `the result of "${name}"`)]);
  });
}

/** The value is whether the item passes. */
export function callFilter({ args }: TaskCall, ctx: Context, fn: TaskFunction): Result {
  return whenReturned(fn(decode(args[0]!), ctx), (passes) => encode(!!passes));
}

/**
 * The value is the list of the new state, the output, and `[isOpen, lateness]`. In `args`, the state and a `WindowItem`
 * come after the step's needs.
 */
export function callWindow(call: TaskCall, ctx: Context, fn: TaskFunction): Result {
  const { name, needs, keyed } = call.step;
  const window = { name, sizeMs: keyed!.sizeMs!, initial: call.code.initial! };
  const step = stepWindow(window, call.args[needs.length]!, decode(call.args[needs.length + 1]!) as WindowItem);
  return whenReturned(step.value && fn(decode(step.value), decodeNeeds(call), ctx), (folded) => {
    const { state, closed, isOpen, lateness } = step.finish(step.value && encode(folded, `the value of "${name}"`));
    return encodeList([state, encode(closed, `the result of "${name}"`), encode([isOpen, lateness])]);
  });
}

/** Makes no promise unless the function has returned one, since a promise costs more than a small task does. */
function whenReturned(returned: unknown, toValue: (returned: unknown) => Encoded): Result {
  const toResult = (settled: unknown): CallResult => ({ outcome: { kind: "done" }, value: toValue(settled) });
  return typeof (returned as PromiseLike<unknown> | undefined)?.then === "function"
    ? Promise.resolve(returned).then(toResult)
    : toResult(returned);
}
