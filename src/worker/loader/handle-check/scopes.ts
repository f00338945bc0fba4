// The variables of a user's code, for interpreter.ts. A variable keeps a known value only if nothing assigns to it after
// its declaration. Assignments are matched by name alone, which may lose a value but never keeps a wrong one.
import type { Node } from "oxc-parser";
import { groupBy } from "../../../values/group-by.ts";
import { forEachChild } from "../syntax.ts";
import { unknown, type Scope, type Value } from "./values.ts";

type Write = { name: string; start: number };

/** By the syntax tree of each file. */
const writesByProgram = new WeakMap<Node, Map<string, Write[]>>();

/** The expression inside parentheses, a type assertion or the like, which has the same value. */
export function unwrap(node: Node): Node {
  const wrappers = /^(Parenthesized|Chain|TSAs|TSSatisfies|TSNonNull|TSInstantiation)Expression$|^TSTypeAssertion$/;
  while (wrappers.test(node.type)) node = (node as { expression: Node }).expression;
  return node;
}

/** The variables that a declaration, a pattern or the target of an assignment names. */
export function namesIn(given: Node | null | undefined): string[] {
  const node = given && unwrap(given);
  if (!node) return [];
  if (node.type === "Identifier") return [node.name];
  if (node.type === "VariableDeclaration") return node.declarations.flatMap(namesIn);
  if (node.type === "ObjectPattern") return (node.properties as Node[]).flatMap(namesIn);
  if (node.type === "ArrayPattern") return (node.elements as Node[]).flatMap(namesIn);
  if (node.type === "Property") return namesIn(node.value);
  if (node.type === "AssignmentPattern") return namesIn(node.left);
  if (node.type === "RestElement") return namesIn(node.argument);
  if (node.type === "TSParameterProperty") return namesIn(node.parameter);
  return "id" in node && /Declarat(ion|or)$/.test(node.type) ? namesIn(node.id) : [];
}

function writesIn(program: Node): Map<string, Write[]> {
  const writes: Write[] = [];
  const visit = (node: Node, isInBlock: boolean): void => {
    const add = (target: Node): unknown => writes.push(...namesIn(target).map((name) => ({ name, start: node.start })));
    if (node.type === "AssignmentExpression") add(node.left);
    if (node.type === "UpdateExpression") add(node.argument);
    if (node.type === "ForInStatement" || node.type === "ForOfStatement")
      if (node.left.type !== "VariableDeclaration") add(node.left);
    // A `var` inside a block belongs to the whole function, where it may have no value yet.
    if (node.type === "VariableDeclaration" && node.kind === "var" && isInBlock) add(node);
    forEachChild(node, (child) => {
      const isFunctionBody = node.type.includes("Function") && child.type === "BlockStatement";
      if (isFunctionBody) forEachChild(child, (statement) => visit(statement, false));
      else visit(child, node !== program);
    });
  };
  visit(program, false);
  return groupBy(writes, ({ name }) => name);
}

export function childScope(parent: Scope, node: Node): Scope {
  return { ...parent, parent, node, variables: new Map() };
}

/** Hides any outer variables of these names. */
export function declare(scope: Scope, names: string[]): void {
  for (const name of names) scope.variables.set(name, () => unknown);
}

/** Gives a variable of this scope its value. Returns false if the variable may change. */
export function define({ file, node, variables }: Scope, name: string, value: () => Value): boolean {
  const { program } = file.syntax!;
  if (!writesByProgram.has(program)) writesByProgram.set(program, writesIn(program));
  const writes = writesByProgram.get(program)!.get(name) ?? [];
  if (writes.some(({ start }) => start >= node.start && start < node.end)) return false;
  variables.set(name, value);
  return true;
}

/** Returns undefined for a global variable. */
export function lookUp(innermost: Scope, name: string): Value | undefined {
  for (let scope: Scope | undefined = innermost; scope; scope = scope.parent)
    if (scope.variables.has(name)) return scope.variables.get(name)!();
  return undefined;
}
