// The methods of `flow` that only streams support: `scan`, `filter` and `window`. builder.ts has the other methods.
import { encode } from "../values/codec.ts";
import { InputError } from "../values/errors.ts";
import { badValue } from "../values/units.ts";
import type { Builder } from "./block-builder.ts";
import type { KeyedSettings, RefTree, Step } from "./graph.ts";
import { refOf, type StepHandle } from "./handle.ts";
import { optional, readFixedDuration, type RawOptions } from "./options.ts";

interface StreamBuilder extends Builder {
  taskFields(needs: unknown, fn: unknown, where: string): Partial<Step>;
}

export function streamVerbs(builder: StreamBuilder): Record<string, (...args: unknown[]) => StepHandle> {
  function addWithState(verb: "scan" | "window", ...[name, needs, initial, fn, options = {}]: unknown[]): StepHandle {
    const fields = (where: string, given: RawOptions): Partial<Step> => {
      const task = builder.taskFields(needs, fn, where);
      const result = verb === "scan" ? "{ state, output }" : "the next value";
      if (task.via) throw new InputError(`${where}: the work must be a function that returns ${result}`);
      return { ...task, ...keyedFields(builder, verb, where, given) };
    };
    const handle = builder.addStep(verb, name, options, fields, fn, needs);
    const what = `${verb} "${String(name)}": the initial ${verb === "scan" ? "state" : "value"}`;
    builder.code.at(-1)!.initial = encode(initial, what);
    return handle;
  }

  return {
    scan: (...args) => addWithState("scan", ...args),
    window: (...args) => addWithState("window", ...args),
    filter: (name, value, predicate, options = {}) => {
      const fields = (where: string, given: RawOptions): Partial<Step> => {
        const needs: Step["needs"] = [["value", refOf(builder, value, `${where}: the value`)]];
        if (typeof predicate !== "function" || builder.taskFields({}, predicate, where).via)
          throw badValue(`${where}: the predicate`, "a function that returns true or false", predicate);
        return given.effect === undefined ? { needs, effect: "none" } : { needs };
      };
      return builder.addStep("filter", name, options, fields, predicate);
    },
  };
}

function keyedFields(builder: Builder, verb: "scan" | "window", where: string, given: RawOptions): Partial<Step> {
  if (verb === "scan" && given.key === undefined) {
    if (given.expire === undefined) return {};
    throw new InputError(`${where}: expire forgets idle keys, so it needs the option key`);
  }
  const duration = (option: string): number | undefined =>
    optional(given[option], (value) => {
      const ms = readFixedDuration(value, `${where}: ${option}`, "All keys share it");
      if (ms < 1) throw badValue(`${where}: ${option}`, "at least 1 ms", value);
      return Math.round(ms);
    });
  const keyed: KeyedSettings = { sizeMs: duration("size"), idleMs: duration("idle"), expireMs: duration("expire") };
  if (verb === "window" && !keyed.sizeMs) throw badValue(`${where}: size`, 'a duration such as "5s"', given.size);
  const options = [...(given.key === undefined ? [] : ["key"]), ...(verb === "window" ? ["time"] : [])];
  const fields = options.map((option): [string, RefTree] => [
    option,
    { ref: refOf(builder, given[option], `${where}: ${option}`) },
  ]);
  return { keyed, argument: { fields } };
}
