// Finds the statements with which a module configures a package at load, such as `dayjs.extend(utc)`. A package keeps
// such settings in variables of its own, which a key does not read, so the statements count instead. This is a pure
// function of the syntax tree. A `Node` is a node of that tree.
import type { Node, Program } from "oxc-parser";
import { namesIn } from "../loader/handle-check/scopes.ts";
import { forEachChild } from "../loader/syntax.ts";
import { findUses, type LoadRequest } from "./references.ts";

export interface SetUp {
  /** The import that is configured. */
  specifier: string;
  /** The statement, and the module's declarations that it depends on. */
  nodes: Node[];
  /** The imports that those use. */
  imports: LoadRequest[];
}

/** `specifiers` are those of the module's import statements, in order, as they were before the loader linked them. */
export function findSetUps(program: Program, specifiers: string[]): SetUp[] {
  const { imports, declarations, bareImports } = topLevelOf(program, specifiers);
  const withDependencies = (specifier: string, statement: Node): SetUp => {
    const nodes = new Set([statement]);
    const used = new Set<LoadRequest>();
    for (const node of nodes)
      for (const { variable } of findUses(node).references) {
        if (imports.has(variable)) used.add(imports.get(variable)!);
        else if (declarations.has(variable)) nodes.add(declarations.get(variable)!);
      }
    return { specifier, nodes: [...nodes], imports: [...used] };
  };
  /** The imports that a statement calls or assigns to for the effect alone, also through the module's functions. */
  const configuredBy = (node: Node, entered: Set<string>): string[] => {
    if (node.type === "ExpressionStatement") {
      const name = subjectOf(node.expression);
      if (imports.has(name)) return [imports.get(name)!.specifier];
      const declaration = entered.has(name) ? undefined : declarations.get(name);
      const fn = declaration?.type === "VariableDeclarator" ? declaration.init : declaration;
      const body = fn?.type.includes("Function") ? (fn as { body: Node }).body : undefined;
      if (!body) return [];
      const statement = body.type === "BlockStatement" ? body : { ...node, expression: body };
      return configuredBy(statement as Node, entered.add(name));
    }
    const found: string[] = [];
    if (/Statement$|^(CatchClause|SwitchCase)$/.test(node.type))
      forEachChild(node, (child) => found.push(...configuredBy(child, entered)));
    return found;
  };
  return [
    ...bareImports.map((specifier) => ({ specifier, nodes: [], imports: [] })),
    ...program.body.flatMap((node) =>
      [...new Set(configuredBy(node, new Set()))].map((specifier) => withDependencies(specifier, node)),
    ),
  ];
}

interface TopLevel {
  imports: Map<string, LoadRequest>;
  declarations: Map<string, Node>;
  /** The modules that are loaded only for their effect, as in `import "dayjs/locale/de"`. */
  bareImports: string[];
}

function topLevelOf({ body }: Program, specifiers: string[]): TopLevel {
  const top: TopLevel = { imports: new Map(), declarations: new Map(), bareImports: [] };
  const unread = [...specifiers];
  for (const statement of body) {
    const specifier = "source" in statement && statement.source ? unread.shift() : undefined;
    if (statement.type === "ImportDeclaration" && specifier !== undefined) {
      for (const { local } of statement.specifiers) top.imports.set(local.name, { specifier, kind: "import" });
      if (statement.specifiers.length === 0) top.bareImports.push(specifier);
    }
    const bare = statement.type === "ExpressionStatement" && requestIn(statement.expression, new Map());
    if (bare) top.bareImports.push(bare.specifier);
    const node = ("declaration" in statement && statement.declaration) || statement;
    for (const declaration of node.type === "VariableDeclaration" ? node.declarations : [node]) {
      const request = declaration.type === "VariableDeclarator" && requestIn(declaration.init, top.imports);
      for (const name of namesIn(declaration))
        if (request) top.imports.set(name, request);
        else top.declarations.set(name, declaration);
    }
  }
  return top;
}

/** The import that an expression stands for: a `require`, a property of one, or one in a helper of the compiler. */
function requestIn(node: Node | null | undefined, imports: Map<string, LoadRequest>): LoadRequest | undefined {
  if (node?.type === "Identifier") return imports.get(node.name);
  if (node?.type === "MemberExpression") return requestIn(node.object, imports);
  if (node?.type !== "CallExpression" || node.callee.type !== "Identifier") return undefined;
  const [first] = node.arguments;
  if (node.callee.name.startsWith("__")) return requestIn(first, imports);
  const isRequire = node.callee.name === "require" && first?.type === "Literal";
  return isRequire ? { specifier: String(first.value), kind: "require" } : undefined;
}

/** The variable at the start of a call or an assignment, such as `a` in `a.b.c()`, or "". */
function subjectOf(node: Node): string {
  switch (node.type) {
    case "Identifier":
      return node.name;
    case "MemberExpression":
      return subjectOf(node.object);
    case "CallExpression":
      return subjectOf(node.callee);
    case "AssignmentExpression":
      return subjectOf(node.left);
    case "AwaitExpression":
    case "UnaryExpression":
      return subjectOf(node.argument);
    case "ChainExpression":
      return subjectOf(node.expression);
    case "SequenceExpression":
      return subjectOf(node.expressions.at(-1)!);
    default:
      return "";
  }
}
