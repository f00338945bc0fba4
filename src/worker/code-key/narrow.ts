// Follows the properties that code reads from a variable, so that `config.depth` puts one number into a key and not the
// whole of `config`. It stops wherever the rest of an object may matter too.
import { types } from "node:util";
import { isObject, ownValue, sourceOf } from "./piece.ts";
import type { Reference } from "./references.ts";

export interface NarrowingRules {
  /** Whether to stop at this object, whatever is read from it. */
  isWhole(object: object): boolean;
  usesThis(fn: object): boolean;
}

/** Returns the value that the code depends on, and how many properties of the path lead to it. */
export function narrow(
  start: unknown,
  { path, isCalled }: Pick<Reference, "path" | "isCalled">,
  rules: NarrowingRules,
): { value: unknown; depth: number } {
  let value = start;
  for (const [depth, key] of path.entries()) {
    const property = isObject(value) && !rules.isWhole(value) ? readProperty(value, key) : undefined;
    if (!property) return { value, depth };
    const isMethod = isCalled && depth === path.length - 1 && typeof property.value === "function";
    if (isMethod && rules.usesThis(property.value as object)) return { value, depth };
    value = property.value;
  }
  return { value, depth: path.length };
}

/** Returns undefined if reading the property would run the user's code. */
function readProperty(object: object, key: string): { value: unknown } | undefined {
  for (let owner: object | null = object; owner; owner = Object.getPrototypeOf(owner) as object | null) {
    if (types.isProxy(owner)) return undefined;
    const descriptor: { value?: unknown; get?: object } | undefined = Object.getOwnPropertyDescriptor(owner, key);
    if (!descriptor) continue;
    if ("value" in descriptor) return { value: descriptor.value };
    return descriptor.get && isExportGetter(owner, descriptor.get) ? { value: Reflect.get(object, key) } : undefined;
  }
  return { value: undefined };
}

/** Compilers turn exports and re-exports into getters that only return a variable, or a property of one. */
function isExportGetter(owner: object, getter: object): boolean {
  if (ownValue(owner, Symbol.toStringTag) === "Module") return true;
  const text = sourceOf(getter);
  const returnsName = /^(\(\) => |function ?\(\) \{\s*return )[\w$]+(\([\w$]+\))?(\.[\w$]+|\[[\w$"]+\])?;?\s*\}?$/;
  return text === "() => all[name]" || (Object.hasOwn(owner, "__esModule") && returnsName.test(text));
}
