// Names the objects and functions of JavaScript and of Node, such as "Math.max" and "node:fs.readFileSync". A key holds
// the name and not the thing, so it is the same under every version of Node.
import { builtinModules, createRequire } from "node:module";
import { promisify } from "node:util";
import { isObject, ownValue } from "./piece.ts";

const require = createRequire(import.meta.url);

/** The global names of the standard library that are worth knowing as values. Each is there in every version of Node. */
const standardGlobals = `Object Function Array String Number Boolean Symbol BigInt Date RegExp Map Set WeakMap WeakSet
  WeakRef Promise Proxy Math JSON Reflect Intl Atomics Error TypeError RangeError SyntaxError ArrayBuffer DataView
  parseInt parseFloat isNaN isFinite console process fetch structuredClone queueMicrotask`.split(/\s+/);

export function nameBuiltins(): Map<unknown, string> {
  const names = new Map<unknown, string>([[globalThis, "globalThis"]]);
  const add = (value: unknown, name: string): void => {
    if (isObject(value) && !names.has(value)) names.set(value, name);
  };
  // A value can come only from a module that has been loaded, and loading the others would take long.
  const loaded = new Set((process as { moduleLoadList?: string[] }).moduleLoadList);
  const modules = builtinModules.filter(
    (name) => loaded.has(`NativeModule ${name}`) && !/^(_|sys$|constants$)/.test(name),
  );
  const owners = [
    ...standardGlobals.map((name): [string, unknown] => [name, Reflect.get(globalThis, name)]),
    ...modules.sort().map((name): [string, unknown] => [`node:${name}`, require(`node:${name}`)]),
  ];
  for (const [name, owner] of owners) add(owner, name);
  for (const [name, owner] of owners) {
    if (!isObject(owner) || names.get(owner) !== name) continue;
    for (const key of Object.getOwnPropertyNames(owner)) {
      const value = ownValue(owner, key);
      if (typeof value !== "function") continue;
      add(value, `${name}.${key}`);
      add(ownValue(value, promisify.custom), `promisify(${name}.${key})`);
    }
  }
  return names;
}

/**
 * The functions that a program has added to the standard library's classes, or has put in the place of their methods.
 * Any code may call them without naming them.
 */
export function standardMethods(): [name: string, fn: object][] {
  const classes = { Object, Array, String, Number, Date, RegExp, Map, Set, BigInt };
  const prototypes = Object.entries(classes).map(([name, { prototype }]) => [`${name}.prototype`, prototype] as const);
  return [...Object.entries({ ...classes, Math, JSON }), ...prototypes].flatMap(([name, owner]) =>
    Object.entries(Object.getOwnPropertyDescriptors(owner)).flatMap(([key, descriptor]) => {
      const { value, get } = descriptor as { value?: unknown; get?: unknown };
      const fn = value ?? get;
      return typeof fn === "function" ? [[`${name}.${key}`, fn] as [string, object]] : [];
    }),
  );
}
