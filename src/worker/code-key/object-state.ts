// Reads the state of an object that is not in its properties, such as the entries of a Map or the time of a Date.
// `data.ts` calls it for each object that is not plain.
import { types } from "node:util";
import type { Inspector } from "./inspector.ts";
import { isObject, nameOf, ownValue } from "./piece.ts";

export type ObjectState =
  | {
      values: Iterable<unknown>;
      /** The object's properties add nothing, or are details that differ between processes and versions of Node. */
      isComplete?: boolean;
    }
  /** Values that have no order. */
  | { unordered: unknown[] }
  | { unknown: string };

/** Instances of these classes of Node lead out of the program, or hold only what happened while it ran. */
const statelessClasses = new Set(
  `Socket Server WriteStream SyncWriteStream Console Agent Timeout Immediate AsyncLocalStorage AsyncResource
  AbortController AbortSignal FinalizationRegistry TextEncoder Performance Crypto SubtleCrypto`.split(/\s+/),
);

/** The nearest class of JavaScript or Node that an object is an instance of. */
export interface BuiltinClass {
  name: string;
  /** The class is not written in JavaScript, so its instances may have state that no property shows. */
  isNative: boolean;
}

export function stateOf(object: object, builtin: BuiltinClass | undefined, inspector: Inspector): ObjectState {
  if (Array.isArray(object) || types.isArgumentsObject(object)) return { values: [] };
  if (types.isMap(object)) return { values: flatten(Map.prototype.entries.call(object)) };
  if (types.isSet(object)) return { values: Set.prototype.values.call(object) };
  if (types.isDate(object)) return { values: [Date.prototype.getTime.call(object)] };
  if (types.isRegExp(object)) return { values: [object.source, object.flags] };
  if (types.isBoxedPrimitive(object)) return { values: [object.valueOf()] };
  if (types.isNativeError(object)) return { values: [] };
  if (types.isPromise(object)) {
    const [state, result] = inspector.slots(object, "[[PromiseState]]", "[[PromiseResult]]");
    if (state === "pending") return { unknown: "holds a promise that had not settled when the workflow was loaded" };
    return { values: [state, result], isComplete: true };
  }
  if (types.isWeakMap(object) || types.isWeakSet(object)) {
    const entries = inspector.slots(object, "[[Entries]]")[0] as ArrayLike<{ key?: unknown; value: unknown }>;
    return { unordered: Array.from(entries ?? [], ({ key, value }) => [key, value]) };
  }
  if (types.isGeneratorObject(object) || Object.prototype.toString.call(object).endsWith(" Iterator]"))
    return { unknown: "holds an iterator, whose state cannot be read" };
  return builtin ? builtinState(object, builtin) : { values: [] };
}

function builtinState(object: object, { name, isNative }: BuiltinClass): ObjectState {
  if (statelessClasses.has(name)) return { values: [], isComplete: true };
  if (object instanceof URL || object instanceof URLSearchParams) return { values: [String(object)], isComplete: true };
  if (object instanceof TextDecoder)
    return { values: [object.encoding, object.fatal, object.ignoreBOM], isComplete: true };
  if (object instanceof WeakRef) return { values: [object.deref()] };
  // The formatters and collators of `Intl` have this method.
  if (isNative && "resolvedOptions" in object) return { values: [(object as Intl.Collator).resolvedOptions()] };
  if (types.isKeyObject(object)) return { values: [object.export({ format: "jwk" })], isComplete: true };
  if (!isNative || name === "Object" || name === "Error") return { values: [] };
  return { unknown: `holds a native ${name || "object"}, whose state cannot be read` };
}

function* flatten(entries: Iterable<unknown[]>): Iterable<unknown> {
  for (const entry of entries) yield* entry;
}

/**
 * A schema or a check of Zod 4 follows from its definition. The rest is many functions that Zod derives from it, some
 * of them at the first use. The metadata, such as a description, is kept in a registry outside the schema.
 */
export function readZodSchema(object: object): { constructor: object; values: unknown[] } | undefined {
  const internals = ownValue(object, "_zod");
  if (!isObject(internals)) return undefined;
  const [definition, constructor] = [ownValue(internals, "def"), ownValue(internals, "constr")];
  if (!isObject(definition) || !isObject(constructor) || !/^\$?Zod/.test(nameOf(constructor))) return undefined;
  // The function of a `superRefine` or a `check` is not in the definition.
  const custom = ownValue(definition, "check") === "custom" ? ["check", "onattach"] : [];
  const metadata = (object as { meta?: () => unknown }).meta?.();
  const values = [nameOf(constructor), definition, metadata, ...custom.map((key) => ownValue(internals, key))];
  return { constructor, values };
}
