// Recognizes pieces of syntax that tell interpreter.ts what a user's code expects of a value.
import type { CallExpression, ConditionalExpression, Node } from "oxc-parser";
import { lookUp, unwrap } from "./scopes.ts";
import type { Carrier, Scope } from "./values.ts";

/** The name of a property, unless it is computed at run time. */
export function keyOf(key: Node, isComputed: boolean): string | undefined {
  if (key.type === "Literal") return String(key.value);
  return key.type === "Identifier" && !isComputed ? key.name : undefined;
}

/** The variable in `x` or in `[x]`. */
export function loneVariable(given: Node): Extract<Node, { type: "Identifier" }> | undefined {
  const outer = unwrap(given);
  const node = outer.type === "ArrayExpression" && outer.elements.length === 1 ? outer.elements[0] : outer;
  return node?.type === "Identifier" ? node : undefined;
}

/** `previous ? [previous] : []` is the usual way to write an optional `after`, and does no harm if it is not needed. */
export function isOptionalList({ test, consequent }: ConditionalExpression): boolean {
  const isList = consequent.type === "ArrayExpression";
  return isList && test.type === "Identifier" && loneVariable(consequent)?.name === test.name;
}

/** Gives a name such as "Object.keys" if a global function is called, and otherwise empty text. */
export function globalCalledBy({ callee }: CallExpression, scope: Scope): string {
  const object = callee.type === "MemberExpression" ? callee.object : callee;
  const isGlobal = object.type === "Identifier" && !lookUp(scope, object.name);
  return isGlobal ? scope.file.text.slice(callee.start, callee.end) : "";
}

/** Whether the call is like `["a", "b"].includes(x)`. */
export function isSearchOfConstants({ callee }: CallExpression): boolean {
  if (callee.type !== "MemberExpression" || keyOf(callee.property, callee.computed) !== "includes") return false;
  const list = unwrap(callee.object);
  return list.type === "ArrayExpression" && list.elements.every((element) => element?.type === "Literal");
}

/** The `x` in `typeof x === "string"`. The type of a handle is "object", so that comparison is left out. */
export function typeofOperand(side: Node, other: Node): Node | undefined {
  const asksForValue = other.type === "Literal" && other.value !== "object";
  return asksForValue && side.type === "UnaryExpression" && side.operator === "typeof" ? side.argument : undefined;
}

/** What a parameter's type says about the handle at `path` in its argument. `text` is the file's source. */
export function readParameterType(parameter: Node, path: string[], text: string): Carrier {
  const target = parameter.type === "AssignmentPattern" ? parameter.left : parameter;
  const annotation = "typeAnnotation" in target ? (target.typeAnnotation as { typeAnnotation: Node } | null) : null;
  let type = annotation?.typeAnnotation;
  let isOptional = "optional" in target && !!target.optional && path.length === 0;
  for (const name of path) {
    const members = type?.type === "TSTypeLiteral" ? type.members : [];
    const member = members
      .filter((one) => one.type === "TSPropertySignature")
      .find(({ key, computed }) => keyOf(key, computed) === name);
    type = member?.typeAnnotation?.typeAnnotation;
    isOptional = !!member?.optional;
  }
  const written = type ? text.slice(type.start, type.end) : "";
  if (/\bHandle\b/.test(written) && (isOptional || type!.type === "TSUnionType")) return { isPolymorphic: true };
  // Only these types have values that are false or absent.
  const mayBeFalse = /^Handle<\s*(boolean\s*[|>]|string\s*[|>]|number\s*[|>]|["']|.*\|\s*(null|undefined)\s*>$)/s;
  return { isTypedAsValue: target === parameter && mayBeFalse.test(written) };
}
