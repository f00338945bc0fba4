// Finds what a piece of code uses from outside itself: its free variables with the properties that it reads from them,
// the modules that it loads, and `this`. It is a pure function of the syntax tree. A `Node` is a node of that tree.
import type { Node } from "oxc-parser";
import { namesIn } from "../loader/handle-check/scopes.ts";
import type { RequestKind } from "../loader/snapshot.ts";
import { forEachChild, piecesOf } from "../loader/syntax.ts";

/** A use of a free variable. `config.filter.depth` has the path ["filter", "depth"]. */
export interface Reference {
  variable: string;
  path: string[];
  /** Whether the last property is called as a method, which hands its object to it as `this`. */
  isCalled: boolean;
}

export interface LoadRequest {
  specifier: string;
  /** "url" is `new URL("./file", import.meta.url)`, which may name the program of a thread or a process. */
  kind: RequestKind | "url";
}

export interface Uses {
  /** Each reference once, in the order of first use. */
  references: Reference[];
  requests: LoadRequest[];
  /** The identifiers in the tree that are free variables. */
  freeIdentifiers: Set<Node>;
  /** Whether the code uses the `this` that it is called with or, for an arrow function, the `this` around it. */
  usesThis: boolean;
  usesImportMeta: boolean;
  /** Why the code may reach more than is listed here, as the end of a sentence about the code. */
  unknown?: string;
}

/** The functions that compilers put in the place of `import()`: the loader's, and Vite's. */
const importFunctions = new Set(["__import$", "__vite_ssr_dynamic_import__"]);

export function findUses(root: Node): Uses {
  return new UseFinder(root).uses;
}

class UseFinder {
  readonly uses: Uses = {
    references: [],
    requests: [],
    freeIdentifiers: new Set(),
    usesThis: false,
    usesImportMeta: false,
  };
  readonly #root: Node;
  /** The names that each enclosing scope declares. */
  readonly #scopes: Set<string>[] = [];
  readonly #seen = new Set<string>();
  /** How many of the enclosing functions and classes, below the root, have a `this` of their own. */
  #thisDepth = 0;

  constructor(root: Node) {
    this.#root = root;
    this.#visit(root);
  }

  #visit(node: Node): void {
    if (node.type === "Identifier" || node.type === "MemberExpression") return this.#visitChain(node, [], false);
    if (node.type === "ImportDeclaration") return;
    if (node.type === "ThisExpression" || node.type === "Super") this.uses.usesThis ||= this.#thisDepth === 0;
    if (node.type === "MetaProperty") return void (this.uses.usesImportMeta ||= node.meta.name === "import");
    if (node.type === "ImportExpression") this.#request(node.source, "import");
    if (node.type === "CallExpression" || node.type === "NewExpression") return this.#visitCall(node);
    if (node.type === "TaggedTemplateExpression") {
      this.#visitChain(node.tag, [], true);
      return this.#visit(node.quasi);
    }
    if (node.type === "VariableDeclarator" && node.init && this.#visitDestructuring(node.id, node.init)) return;

    const hasOwnThis = node !== this.#root && /^(Function(Declaration|Expression)|ClassBody)$/.test(node.type);
    // A parameter's default value cannot see the variables of the function's body, which is a scope of its own.
    this.#scopes.push(new Set(declaredBy(node)));
    this.#thisDepth += Number(hasOwnThis);
    forEachChild(node, (child, key) => {
      // The base class was evaluated when the class was defined, and is found as the class's prototype.
      if (key === "label" || (key === "superClass" && node === this.#root)) return;
      const hoisted = key === "body" && node.type.includes("Function") ? hoistedIn(child) : [];
      this.#scopes.push(new Set(hoisted));
      this.#visit(child);
      this.#scopes.pop();
    });
    this.#thisDepth -= Number(hasOwnThis);
    this.#scopes.pop();
  }

  #visitCall(node: Extract<Node, { type: "CallExpression" | "NewExpression" }>): void {
    const { callee } = node;
    const [first, second] = node.arguments;
    const name = dottedName(callee);
    const kind = importFunctions.has(name) ? "import" : /^require(\.resolve)?$/.test(name) ? "require" : undefined;
    if (kind && first) this.#request(first, kind);
    else this.#visitChain(callee, [], node.type === "CallExpression");
    if (name === "URL" && first?.type === "Literal" && second && dottedName(second) === "import.meta.url")
      this.uses.requests.push({ specifier: String(first.value), kind: "url" });
    if ((name === "eval" || name === "Function") && this.#isFree(name))
      this.uses.unknown ??= `runs text as code with ${name}`;
    for (const argument of node.arguments) this.#visit(argument);
  }

  #request(specifier: Node, kind: RequestKind): void {
    const pieces = piecesOf(specifier);
    if (pieces.length === 1) this.uses.requests.push({ specifier: pieces[0]!, kind });
    else this.uses.unknown ??= "imports a module whose name it computes";
  }

  /** `const { a, b } = config` reads only two properties. Returns false if the pattern may read others. */
  #visitDestructuring(pattern: Node, source: Node): boolean {
    if (pattern.type !== "ObjectPattern" || !dottedName(source) || pattern.properties.length === 0) return false;
    const keys = pattern.properties.map((one) => (one.type === "Property" ? keyOf(one.key, one.computed) : undefined));
    if (keys.includes(undefined)) return false;
    for (const key of keys) this.#visitChain(source, [key!], false);
    this.#visit(pattern);
    return true;
  }

  /** `path` holds the properties that are read from the value of `node`. */
  #visitChain(node: Node, path: string[], isCalled: boolean): void {
    if (node.type === "ChainExpression") return this.#visitChain(node.expression, path, isCalled);
    if (node.type === "MemberExpression") {
      const key = keyOf(node.property, node.computed);
      if (key !== undefined) return this.#visitChain(node.object, [key, ...path], isCalled);
      this.#visitChain(node.object, [], false);
      if (node.computed) this.#visit(node.property);
      return;
    }
    if (node.type !== "Identifier") return this.#visit(node);
    if (!this.#isFree(node.name)) return;
    this.uses.freeIdentifiers.add(node);
    const reference = { variable: node.name, path, isCalled: isCalled && path.length > 0 };
    const id = JSON.stringify(reference);
    if (!this.#seen.has(id)) this.uses.references.push(reference);
    this.#seen.add(id);
  }

  #isFree(name: string): boolean {
    return !this.#scopes.some((scope) => scope.has(name));
  }
}

/** The name of a property, if the code spells it out and it is not private. */
export function keyOf(key: Node, isComputed: boolean): string | undefined {
  if (key.type === "Identifier" && !isComputed) return key.name;
  return key.type === "Literal" && !("regex" in key) ? String(key.value) : undefined;
}

/** `c` in `a.b.c` and in `(0, a["c"])`. */
export function lastNameOf(node: Node): string {
  if (node.type === "SequenceExpression") return lastNameOf(node.expressions.at(-1)!);
  return (node.type === "MemberExpression" ? keyOf(node.property, node.computed) : keyOf(node, false)) ?? "";
}

/** Returns text such as "require.resolve", or "" for an expression that is not a chain of names. */
function dottedName(node: Node): string {
  if (node.type === "Identifier") return node.name;
  if (node.type === "MetaProperty") return `${node.meta.name}.${node.property.name}`;
  // Compilers write `(0, f)(…)` to call an imported function with no `this`.
  if (node.type === "SequenceExpression") return dottedName(node.expressions.at(-1)!);
  if (node.type !== "MemberExpression") return "";
  const [object, key] = [dottedName(node.object), keyOf(node.property, node.computed)];
  return object && key !== undefined ? `${object}.${key}` : "";
}

/** The names that a node declares for the code inside it. */
function declaredBy(node: Node): string[] {
  switch (node.type) {
    case "FunctionDeclaration":
    case "FunctionExpression":
      return ["arguments", ...namesIn(node.id), ...node.params.flatMap(namesIn)];
    case "ArrowFunctionExpression":
      return node.params.flatMap(namesIn);
    case "ClassDeclaration":
    case "ClassExpression":
      return namesIn(node.id);
    case "CatchClause":
      return namesIn(node.param);
    case "ForStatement":
      return declaredIn([node.init]);
    case "ForInStatement":
    case "ForOfStatement":
      return declaredIn([node.left]);
    case "SwitchCase":
      return declaredIn(node.consequent);
    case "BlockStatement":
    case "StaticBlock":
      return declaredIn(node.body);
    default:
      return [];
  }
}

function declaredIn(statements: (Node | null)[]): string[] {
  return statements.flatMap((node) => (node?.type.endsWith("Declaration") ? namesIn(node) : []));
}

/** The `var` declarations in a function's body, which belong to the whole function. */
function hoistedIn(node: Node): string[] {
  if (/Function|Class|Expression$/.test(node.type)) return [];
  const names = node.type === "VariableDeclaration" && node.kind === "var" ? namesIn(node) : [];
  forEachChild(node, (child) => names.push(...hoistedIn(child)));
  return names;
}
