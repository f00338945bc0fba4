// What the check for misused handles knows about a value in a user's code, without running that code. interpreter.ts
// works these values out. Whatever is not certain is "unknown", and the check says nothing about an unknown value.
import type { ArrowFunctionExpression, Function as FunctionNode, Node } from "oxc-parser";
import { verbs } from "../../../workflow/verbs.ts";
import type { SourceFile } from "../sources.ts";

export type Value =
  /** "literal" is text, a number or a boolean. "flyball" is the package, and "workflow" is its function. */
  | { kind: "unknown" | "nullish" | "literal" | "enum" | "flyball" | "workflow" | "flow" | "get" }
  /** A method of `flow`. */
  | { kind: "verb"; name: string }
  /** A handle with no `carriers` is written where it is used, so nothing else could ever stand in its place. */
  | { kind: "handle"; carriers: Carrier[] }
  /** An object literal or a module. `holdsGraph` says that a handle or `flow` is among its fields, at any depth. */
  | { kind: "object"; fields: Map<string, Value>; holdsGraph: boolean }
  | Closure;

export interface Closure {
  kind: "function";
  node: FunctionNode | ArrowFunctionExpression;
  scope: Scope;
  wasCalled: boolean;
}

/**
 * A parameter or a field through which a handle has passed. It may be meant for an optional handle, as in
 * `opts.after ?? input`, so a test of it is a mistake only if there is no sign of that.
 */
export interface Carrier {
  /** The parameter, and the names of the fields that lead to the handle in its argument. */
  parameter?: { node: Node; path: string[] };
  /** The handle also goes on to a step or to unknown code, and is not only tested. */
  isUsed?: boolean;
  /** The code expects that something other than a handle may come. */
  isPolymorphic?: boolean;
  /** The parameter has a type such as `Handle<boolean>`, so a test can only be meant for the value. */
  isTypedAsValue?: boolean;
}

/** A call of `workflow` in the source. `name` is absent if it is computed. */
export interface WorkflowCall {
  file: SourceFile;
  node: Node;
  name: string | undefined;
}

export interface Scope {
  parent?: Scope;
  /** The block, function or file that the scope belongs to. */
  node: Node;
  file: SourceFile;
  /** Each variable is a function, so that an imported file is read only if it is needed. */
  variables: Map<string, () => Value>;
  /** The workflow that the code helps to build. */
  workflow?: WorkflowCall;
  /** The arguments of the enclosing function, and the values of its `return` statements. */
  call?: { args: Value[]; returned: Value[] };
}

export const unknown: Value = { kind: "unknown" };
export const newHandle = (): Value => ({ kind: "handle", carriers: [] });

/** Whether the value is written in the source, as text, a number, a boolean, null or undefined. */
export function isConstant({ kind }: Value): boolean {
  return kind === "literal" || kind === "nullish";
}

export function holdsGraph(value: Value): boolean {
  return value.kind === "object" ? value.holdsGraph : ["handle", "flow", "verb"].includes(value.kind);
}

export function objectOf(fields: Map<string, Value>): Value {
  return { kind: "object", fields, holdsGraph: [...fields.values()].some(holdsGraph) };
}

/** Sets a flag on the carriers of each handle in the value. Returns "unknown", for callers that lose track of it. */
export function mark(value: Value, flag: Exclude<keyof Carrier, "parameter">): Value {
  if (value.kind === "handle") for (const carrier of value.carriers) carrier[flag] = true;
  if (value.kind === "object" && value.holdsGraph) for (const field of value.fields.values()) mark(field, flag);
  return unknown;
}

/** Copies the value, and gives each handle in it one more carrier. `path` leads to that handle. */
export function carry(value: Value, carrierAt: (path: string[]) => Carrier, path: string[] = []): Value {
  if (value.kind === "handle") return { kind: "handle", carriers: [...value.carriers, carrierAt(path)] };
  if (value.kind !== "object" || !value.holdsGraph) return value;
  return objectOf(new Map([...value.fields].map(([name, field]) => [name, carry(field, carrierAt, [...path, name])])));
}

/** The value of an expression that may give any of these. */
export function oneOf(values: Value[]): Value {
  if (values.length === 1) return values[0]!;
  if (values.length > 0 && values.every((value) => value.kind === "handle"))
    return { kind: "handle", carriers: values.flatMap(({ carriers }) => carriers) };
  for (const value of values) mark(value, "isUsed");
  return unknown;
}

export function fieldOf(value: Value, name: string | undefined): Value {
  if (value.kind === "enum") return { kind: "literal" };
  if (name === undefined) return mark(value, "isUsed");
  if (value.kind === "object") return value.fields.get(name) ?? unknown;
  if (value.kind === "flyball")
    return name === "workflow" ? { kind: "workflow" } : name === "default" ? value : unknown;
  if (value.kind === "flow") return verbs.some((verb) => verb === name) ? { kind: "verb", name } : unknown;
  if (value.kind !== "handle" || name !== "get") return unknown;
  mark(value, "isUsed");
  return { kind: "get" };
}
