// Finds the places where a workflow uses a handle as if it were its value, as in `if (input.get("refund"))`. The loader
// and `testRun` call it. It reads the source and changes no code, so tasks run exactly as they are written.
//
// JavaScript can't trap a test at run time, and a trap could not tell that mistake from a valid test of an optional
// handle. So this is an abstract interpretation: it goes through each statement once, with the values of values.ts in
// place of real ones, and follows calls into the project's functions. A `Node` is a node of the syntax tree.
import type { CallExpression, MemberExpression, Node, ObjectExpression } from "oxc-parser";
import { forEachChild } from "../syntax.ts";
import {
  globalCalledBy,
  isOptionalList,
  isSearchOfConstants,
  keyOf,
  loneVariable,
  readParameterType,
  typeofOperand,
} from "./idioms.ts";
import { Modules, type SourceReader } from "./modules.ts";
import { childScope, declare, define, lookUp, namesIn, unwrap } from "./scopes.ts";
import { Suspects, type Mistake, type Misuse } from "./suspects.ts";
import { carry, fieldOf, holdsGraph, isConstant, mark, newHandle, objectOf, oneOf, unknown } from "./values.ts";
import type { Closure, Scope, Value } from "./values.ts";

/** Helpers that each call others twice would take exponential time. Calls past this count are not followed. */
const callsMax = 20_000;

/** `paths` are the files in which to look for calls of `workflow`. */
export function findMisusedHandles(paths: string[], read: SourceReader): Mistake[] {
  try {
    return new Interpreter(read).run(paths);
  } catch (error) {
    // Code that is nested too deeply for the stack goes unchecked, since it may be valid.
    if (error instanceof RangeError) return [];
    throw error;
  }
}

class Interpreter {
  readonly #modules: Modules;
  readonly #suspects = new Suspects();
  readonly #closures: Closure[] = [];
  /** The functions that are being interpreted. A recursive call is not followed. */
  readonly #stack = new Set<Node>();
  #callCount = 0;

  constructor(read: SourceReader) {
    this.#modules = new Modules(read, (scope) => this.#runBlock(scope.file.syntax!.program.body, scope));
  }

  run(paths: string[]): Mistake[] {
    for (const path of paths) this.#modules.load(path);
    // A function with no known caller may still define a workflow, or use the handles around it. The list grows
    // during the loop.
    for (const closure of this.#closures) {
      const { workflow, file } = closure.scope;
      if (!closure.wasCalled && (workflow ?? paths.includes(file.path)))
        mark(this.#enter(closure, [], workflow), "isUsed");
    }
    return this.#suspects.mistakes();
  }

  #runBlock(statements: Node[], scope: Scope): void {
    const declarations = statements.map((node) => ("declaration" in node && node.declaration) || node);
    declare(scope, declarations.filter(({ type }) => type.endsWith("Declaration")).flatMap(namesIn));
    for (const node of declarations) {
      if (node.type === "FunctionDeclaration" && node.id) this.#bind(node.id, this.#closureOf(node, scope), scope);
      if (node.type === "TSEnumDeclaration") this.#bind(node.id, { kind: "enum" }, scope);
    }
    for (const node of statements) this.#run(node, scope);
  }

  #run(node: Node, scope: Scope): unknown {
    const run = (child: Node | null | undefined, inner = scope): unknown => child && this.#run(child, inner);
    switch (node.type) {
      case "ImportDeclaration":
      case "FunctionDeclaration":
      case "TSEnumDeclaration":
        return;
      case "ExportNamedDeclaration":
        return run(node.declaration);
      case "ExportDefaultDeclaration":
        return this.#modules.export(scope.file, "exports.default", this.#evaluate(node.declaration, scope));
      case "BlockStatement":
      case "StaticBlock":
      case "TSModuleBlock":
        return this.#runBlock(node.body, childScope(scope, node));
      case "VariableDeclaration":
        for (const { id, init } of node.declarations)
          this.#bind(id, init ? this.#evaluate(init, scope) : unknown, scope, init);
        return;
      case "IfStatement":
        return [this.#test(node.test, scope), run(node.consequent), run(node.alternate)];
      case "WhileStatement":
      case "DoWhileStatement":
        return [this.#test(node.test, scope), run(node.body)];
      case "ForStatement": {
        const inner = childScope(scope, node);
        if (node.init) this.#runBlock([node.init], inner);
        return [node.test && this.#test(node.test, inner), run(node.body, inner), run(node.update, inner)];
      }
      case "ForInStatement":
      case "ForOfStatement":
        if (node.type === "ForInStatement") this.#listFields(node.right, scope);
        else run(node.right);
        return this.#runBlock([node.left, node.body], childScope(scope, node));
      case "CatchClause": {
        const inner = childScope(scope, node);
        return [declare(inner, namesIn(node.param)), run(node.body, inner)];
      }
      case "SwitchStatement": {
        const value = this.#evaluate(node.discriminant, scope);
        for (const { test } of node.cases)
          if (test) this.#compare(value, this.#evaluate(test, scope), node.discriminant, scope);
        return this.#runBlock(
          node.cases.flatMap(({ consequent }) => consequent),
          childScope(scope, node),
        );
      }
      case "ReturnStatement": {
        const value = node.argument ? this.#evaluate(node.argument, scope) : unknown;
        return scope.call?.returned.push(value);
      }
      case "ThrowStatement":
        // A helper that throws may be checking that it was given a handle.
        for (const value of scope.call?.args ?? []) mark(value, "isPolymorphic");
        return run(node.argument);
      default:
        return mark(this.#evaluate(node, scope), "isUsed");
    }
  }

  #evaluate(given: Node, scope: Scope): Value {
    const node = unwrap(given);
    const evaluate = (child: Node): Value => this.#evaluate(child, scope);
    switch (node.type) {
      case "Identifier":
        return lookUp(scope, node.name) ?? (node.name === "undefined" ? { kind: "nullish" } : unknown);
      case "Literal":
        return { kind: node.value === null ? "nullish" : "literal" };
      case "FunctionDeclaration":
      case "FunctionExpression":
      case "ArrowFunctionExpression":
        return this.#closureOf(node, scope);
      case "ObjectExpression":
        return this.#evaluateObject(node, scope);
      case "MemberExpression":
        return this.#evaluateMember(node, scope);
      case "CallExpression":
        return this.#evaluateCall(node, scope);
      case "SequenceExpression":
        return node.expressions.map(evaluate).at(-1)!;
      case "ConditionalExpression":
        if (!isOptionalList(node)) this.#test(node.test, scope);
        return oneOf([node.consequent, node.alternate].map((side) => this.#evaluateChoice(side, scope)));
      case "LogicalExpression": {
        const left = this.#suspect(node.left, { kind: "test" }, scope);
        if (node.operator !== "&&") mark(left, "isUsed");
        return mark(this.#evaluateChoice(node.right, scope), "isUsed");
      }
      case "UnaryExpression":
        if (node.operator === "!") return this.#test(node.argument, scope);
        if (node.operator === "-" && node.argument.type === "Literal") return { kind: "literal" };
        return mark(evaluate(node.argument), "isPolymorphic");
      case "BinaryExpression": {
        const isEquality = /^[=!]==?$/.test(node.operator);
        const [left, right] = [node.left, node.right];
        const typed = isEquality && (typeofOperand(left, right) ?? typeofOperand(right, left));
        if (typed) return mark(this.#suspect(typed, { kind: "comparison" }, scope), "isPolymorphic");
        const [a, b] = [evaluate(left), evaluate(right)];
        if (!isEquality) return [a, b].map((value) => mark(value, "isPolymorphic"))[0]!;
        this.#compare(a, b, left, scope);
        return this.#compare(b, a, right, scope);
      }
      case "AssignmentExpression":
        return this.#assign(node.left, evaluate(node.right), scope);
      default: {
        const inner = node.type === "ClassExpression" ? childScope(scope, node) : scope;
        if (node.type === "ClassExpression") declare(inner, namesIn(node.id));
        forEachChild(node, (child) => this.#run(child, inner));
        return node.type === "TemplateLiteral" ? { kind: "literal" } : unknown;
      }
    }
  }

  /** Evaluates an expression, and notes the misuse if the value is a handle. */
  #suspect(node: Node, misuse: Misuse, scope: Scope): Value {
    const value = this.#evaluate(node, scope);
    this.#suspects.add(value, misuse, node, scope);
    return value;
  }

  /** Evaluates a condition. */
  #test(given: Node, scope: Scope): Value {
    const node = unwrap(given);
    if (node.type === "LogicalExpression") for (const side of [node.left, node.right]) this.#test(side, scope);
    else this.#suspect(node, { kind: "test" }, scope);
    return unknown;
  }

  #compare(value: Value, other: Value, node: Node, scope: Scope): Value {
    if (!isConstant(other)) return mark(value, "isUsed");
    this.#suspects.add(value, { kind: "comparison" }, node, scope);
    return unknown;
  }

  #listFields(node: Node, scope: Scope): Value {
    return mark(this.#suspect(node, { kind: "fields" }, scope), "isUsed");
  }

  /** A variable that is one of two choices may have several shapes, as in `arg.handle ?? arg`. */
  #evaluateChoice(node: Node, scope: Scope): Value {
    const variable = loneVariable(node);
    if (variable) mark(this.#evaluate(variable, scope), "isPolymorphic");
    return this.#evaluate(node, scope);
  }

  #evaluateObject({ properties }: ObjectExpression, scope: Scope): Value {
    const fields = new Map<string, Value>();
    for (const property of properties) {
      const name = property.type === "Property" && property.kind === "init" && keyOf(property.key, property.computed);
      if (property.type === "Property" && typeof name === "string") {
        const value = this.#evaluate(property.value, scope);
        // A field that starts as null is usually filled in later.
        fields.set(name, value.kind === "nullish" ? unknown : carry(value, () => ({})));
        continue;
      }
      if (property.type === "SpreadElement") this.#listFields(property.argument, scope);
      else this.#run(property, scope);
      // This property may replace any before it.
      mark(objectOf(fields), "isUsed");
      fields.clear();
    }
    return objectOf(fields);
  }

  #evaluateMember({ object, property, computed, optional }: MemberExpression, scope: Scope): Value {
    const value = this.#evaluate(object, scope);
    if (computed) this.#run(property, scope);
    const field = this.#readField(value, keyOf(property, computed), object, scope);
    // `after?.get("id")` is a handle only if `after` is present.
    const mayBeAbsent = optional && value.kind === "handle" && value.carriers.length > 0;
    return mayBeAbsent ? mark(value, "isPolymorphic") : field;
  }

  #readField(value: Value, name: string | undefined, node: Node, scope: Scope): Value {
    if (name !== undefined) this.#suspects.add(value, { kind: "field", name }, node, scope);
    return fieldOf(value, name);
  }

  #assign(given: Node, value: Value, scope: Scope): Value {
    const target = unwrap(given);
    if (target.type === "MemberExpression") {
      const [object, name] = [this.#evaluate(target.object, scope), keyOf(target.property, target.computed)];
      if (name !== undefined) this.#suspects.addAssignedField(object, name);
      mark(name === undefined ? object : fieldOf(object, name), "isPolymorphic");
      if (!scope.parent) this.#modules.export(scope.file, scope.file.text.slice(target.start, target.end), value);
    }
    return mark(value, "isUsed");
  }

  /** Gives the variables of a pattern their values. `source` is the expression that the value comes from. */
  #bind(pattern: Node, value: Value, scope: Scope, source?: Node | null): void {
    if (pattern.type === "Identifier") {
      if (!define(scope, pattern.name, () => value)) mark(value, "isUsed");
    } else if (pattern.type === "AssignmentPattern") {
      this.#run(pattern.right, scope);
      this.#bind(pattern.left, isConstant(value) ? unknown : value, scope, source);
    } else if (pattern.type === "ObjectPattern") {
      for (const property of pattern.properties) {
        const name = property.type === "Property" ? keyOf(property.key, property.computed) : undefined;
        const field = this.#readField(value, name, source ?? pattern, scope);
        if (property.type === "Property") this.#bind(property.value, field, scope);
      }
    } else mark(value, "isUsed");
  }

  #closureOf(node: Closure["node"], scope: Scope): Value {
    const closure: Closure = { kind: "function", node, scope, wasCalled: false };
    this.#closures.push(closure);
    return closure;
  }

  #evaluateCall(node: CallExpression, scope: Scope): Value {
    const [first] = node.arguments;
    const global = globalCalledBy(node, scope);
    if (global === "Boolean" && first) return this.#test(first, scope);
    if (/^Object\.(keys|values|entries)$/.test(global) && first) return this.#listFields(first, scope);
    if (global === "Array.isArray" && first) return mark(this.#evaluate(first, scope), "isPolymorphic");
    if (isSearchOfConstants(node) && first) return mark(this.#suspect(first, { kind: "comparison" }, scope), "isUsed");
    if (global === "require" && first?.type === "Literal") return this.#modules.import(String(first.value), scope.file);

    const callee = this.#evaluate(node.callee, scope);
    const args = node.arguments.map((argument) => this.#evaluate(argument, scope));
    const hasSpread = node.arguments.some(({ type }) => type === "SpreadElement");
    if (callee.kind === "function" && !hasSpread) return this.#callHelper(callee, args, scope);
    for (const value of args) mark(value, "isUsed");
    // A spread may give any value to any parameter.
    if (callee.kind === "function") this.#callHelper(callee, [], scope);
    if (callee.kind === "workflow") {
      const name = first?.type === "Literal" ? String(first.value) : undefined;
      this.#callBody(args.at(-1), { file: scope.file, node, name });
    }
    if (callee.kind === "verb" && !hasSpread)
      for (const body of bodiesOf(callee.name, args)) this.#callBody(body, scope.workflow);
    return callee.kind === "verb" || callee.kind === "get" ? newHandle() : unknown;
  }

  /** The body of a workflow or of a block gets `flow` and, if it has a second parameter, a handle. */
  #callBody(body: Value | undefined, workflow: Scope["workflow"]): void {
    if (body?.kind === "function") mark(this.#enter(body, [{ kind: "flow" }, newHandle()], workflow), "isUsed");
  }

  #callHelper(helper: Closure, args: Value[], { workflow }: Scope): Value {
    const { node, scope } = helper;
    // Outside a workflow, a helper may call `workflow` with a body that it is given.
    const isRelevant = workflow
      ? args.some(holdsGraph) || scope.workflow
      : args.some(({ kind }) => kind === "function");
    if (workflow)
      node.params.forEach((parameter, index) => this.#suspects.addArgument(parameter, args[index] ?? unknown));
    if (!isRelevant) return unknown;
    const carried = args.map((value, index) => {
      const parameter = workflow && node.params[index];
      // Another call may pass a handle in place of this constant, for the helper to compare with its own.
      if (isConstant(value)) return unknown;
      if (!parameter) return value;
      return carry(value, (path) => ({
        ...readParameterType(parameter, path, scope.file.text),
        parameter: { node: parameter, path },
      }));
    });
    return this.#enter(helper, carried, workflow);
  }

  /** Interprets a function, and returns its result. A parameter with no argument is unknown. */
  #enter(closure: Closure, args: Value[], workflow: Scope["workflow"]): Value {
    const { node } = closure;
    const { body, params } = node;
    if (!body || this.#stack.has(node) || (args.length > 0 && ++this.#callCount > callsMax)) {
      for (const value of args) mark(value, "isPolymorphic");
      return unknown;
    }
    closure.wasCalled = true;
    this.#stack.add(node);
    const call = { args, returned: [] as Value[] };
    const scope: Scope = { ...childScope(closure.scope, node), workflow, call };
    declare(scope, [...namesIn(node.type === "FunctionExpression" ? node.id : null), ...params.flatMap(namesIn)]);
    // TypeScript's parameter `this` takes no argument, and would shift the others.
    const isKnown = !(params[0]?.type === "Identifier" && params[0].name === "this");
    params.forEach((parameter, index) => this.#bind(parameter, (isKnown && args[index]) || unknown, scope));
    for (const extra of args.slice(isKnown ? params.length - Number(params.at(-1)?.type === "RestElement") : 0))
      mark(extra, "isUsed");
    if (body.type === "BlockStatement") this.#run(body, scope);
    else call.returned.push(this.#evaluate(body, scope));
    this.#stack.delete(node);
    const alwaysReturns = body.type !== "BlockStatement" || body.body.at(-1)?.type === "ReturnStatement";
    return oneOf(alwaysReturns && !node.async && !node.generator ? call.returned : [...call.returned, unknown]);
  }
}

/** The arguments of a method of `flow` that are the bodies of a block. */
function bodiesOf(verb: string, args: Value[]): (Value | undefined)[] {
  if (verb === "each" || verb === "loop") return [args[2]];
  const bodies = verb === "branch" ? args[2] : verb === "race" ? args[1] : undefined;
  return bodies?.kind === "object" ? [...bodies.fields.values()] : [];
}
