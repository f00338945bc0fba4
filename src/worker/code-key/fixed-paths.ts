// Finds the files that a function reads or writes by a fixed path, as in `readFile(join(folder, "genes.txt"))`. The cache
// then treats a file that is only read like one that an input names. A `Node` is a node of the syntax tree.
import { dirname, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { Node } from "oxc-parser";
import { forEachChild } from "../loader/syntax.ts";
import type { ParsedCode } from "./parsed-code.ts";
import type { FixedPaths } from "./piece.ts";
import { keyOf, lastNameOf } from "./references.ts";

const readers = /\b(readFile|readFileSync|createReadStream)\b/;
const writers = /\b((write|append)File(Sync)?|createWriteStream)\b/;

/** The functions that may be part of a fixed path, by their usual names. */
const pathFunctions = new Map<string, (...parts: string[]) => string>([
  ["join", join],
  ["resolve", resolve],
  ["dirname", dirname],
  ["fileURLToPath", (url) => fileURLToPath(url)],
  ["cwd", () => process.cwd()],
  ["URL", (url, base) => new URL(url, base).href],
]);

export interface PathScope {
  /** The file of the function. */
  script: string;
  /** The value of a property of a free variable, or undefined if it cannot be read safely. */
  valueOf(variable: string, path: string[]): unknown;
}

/** `text` is the function's text, which is quicker to search than its tree. */
export function findFixedPaths(text: string, code: ParsedCode, scope: PathScope): FixedPaths | undefined {
  if (!readers.test(text) && !writers.test(text)) return undefined;
  /** The initial values of the function's own variables. A name that is declared twice has none. */
  const locals = new Map<string, Node | null>();
  const calls: { name: string; path: Node }[] = [];
  const visit = (node: Node): void => {
    if (node.type === "VariableDeclarator" && node.id.type === "Identifier")
      locals.set(node.id.name, locals.has(node.id.name) ? null : node.init);
    if (node.type === "CallExpression" && node.arguments[0])
      calls.push({ name: lastNameOf(node.callee), path: node.arguments[0] });
    forEachChild(node, visit);
  };
  visit(code.root);

  const evaluator = new PathEvaluator(code, locals, scope);
  const pathsOf = (names: RegExp): string[] =>
    calls.flatMap(({ name, path }) => (names.test(name) ? (evaluator.pathOf(path) ?? []) : []));
  return { read: pathsOf(readers), written: pathsOf(writers) };
}

class PathEvaluator {
  readonly #code: ParsedCode;
  readonly #locals: Map<string, Node | null>;
  readonly #scope: PathScope;

  constructor(code: ParsedCode, locals: Map<string, Node | null>, scope: PathScope) {
    this.#code = code;
    this.#locals = locals;
    this.#scope = scope;
  }

  /** Returns an absolute path, or undefined if the expression is not fixed. */
  pathOf(node: Node): string | undefined {
    try {
      const text = this.#textOf(node, []);
      const path = text.startsWith("file:") ? fileURLToPath(text) : resolve(text);
      return /^\/(dev|proc|sys)\//.test(path) ? undefined : path;
    } catch {
      return undefined;
    }
  }

  /** Throws if the value is not fixed. `path` holds the properties that are read from the value of `node`. */
  #textOf(node: Node, path: string[]): string {
    const textOf = (part: Node): string => this.#textOf(part, []);
    if (node.type === "MemberExpression")
      return this.#textOf(node.object, [asText(keyOf(node.property, node.computed)), ...path]);
    if (node.type === "SequenceExpression") return this.#textOf(node.expressions.at(-1)!, path);
    if (node.type === "MetaProperty") return asText(this.#importMeta(path.join()));
    if (this.#code.freeIdentifiers.has(node)) return asText(this.#scope.valueOf(lastNameOf(node), path));
    if (path.length > 0) return asText(undefined);
    if (node.type === "Literal") return asText(node.value);
    const initial = node.type === "Identifier" && this.#locals.get(node.name);
    // A variable of an inner scope may be set from an outer one with the same name, which would never end.
    if (initial && initial.end <= node.start) return textOf(initial);
    if (node.type === "BinaryExpression" && node.operator === "+") return textOf(node.left) + textOf(node.right);
    if (node.type === "TemplateLiteral")
      return String.raw({ raw: node.quasis.map(({ value }) => value.cooked!) }, ...node.expressions.map(textOf));
    const isCall = node.type === "CallExpression" || node.type === "NewExpression";
    return asText(isCall ? pathFunctions.get(lastNameOf(node.callee))?.(...node.arguments.map(textOf)) : undefined);
  }

  #importMeta(property: string): string | undefined {
    const { script } = this.#scope;
    return { url: pathToFileURL(script).href, filename: script, dirname: dirname(script) }[property];
  }
}

function asText(value: unknown): string {
  if (typeof value === "string" || value instanceof URL) return String(value);
  throw new TypeError("the value is not a fixed text");
}
