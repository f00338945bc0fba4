// Finds out whether a file may re-export a type. `export { Name } from "./other"` must produce no code if `Name` is a
// type, and only the other file shows whether it is. `compilers.ts` asks here whether every such name is certainly a
// value. If not, the TypeScript compiler must read the types, which is slow.
//
// A `Program` is the syntax tree of a file, and `node` is a node of that tree. A file's `edges` are its imports.
import type { ImportDeclarationSpecifier, ModuleExportName, Program } from "oxc-parser";
import type { SourceFile, Sources } from "./sources.ts";

/** Where an exported name comes from. With no `specifier`, the file itself declares it as a value. */
interface ExportOrigin {
  specifier?: string;
  name: string;
}

export function mayReexportTypes(source: SourceFile, sources: Sources): boolean {
  const isValue = (from: SourceFile, { specifier, name }: ExportOrigin, visited: SourceFile[]): boolean => {
    if (specifier === undefined) return true;
    const target = sources.get(from.edges.find((edge) => edge.specifier === specifier)?.path ?? "");
    if (!target?.syntax || visited.includes(target)) return false;
    const origin = exportsOf(target.syntax.program).get(name);
    // A name that the file does not export itself may come through `export * from`.
    const starExports = target.syntax.program.body.flatMap((node) =>
      node.type === "ExportAllDeclaration" && !node.exported ? [{ specifier: node.source.value, name }] : [],
    );
    return (origin ? [origin] : starExports).some((next) => isValue(target, next, [...visited, target]));
  };
  return [...exportsOf(source.syntax!.program).values()].some((origin) => !isValue(source, origin, []));
}

const knownExports = new WeakMap<Program, Map<string, ExportOrigin>>();

/**
 * Maps each exported name to its origin. It leaves out the names that are certainly types, and those that are not worth
 * following, such as destructured ones.
 */
function exportsOf(program: Program): Map<string, ExportOrigin> {
  if (knownExports.has(program)) return knownExports.get(program)!;
  const locals = new Map<string, ExportOrigin>();
  const exports = new Map<string, ExportOrigin>();
  const exportLocal = (exported: string, local: string): void => {
    if (locals.has(local)) exports.set(exported, locals.get(local)!);
  };
  for (const node of program.body) {
    for (const name of declaredValues(node)) {
      locals.set(name, { name });
      if (node.type === "ExportNamedDeclaration") exportLocal(name, name);
    }
    if (node.type !== "ImportDeclaration" || node.importKind === "type") continue;
    for (const item of node.specifiers) {
      if (item.type === "ImportSpecifier" && item.importKind === "type") continue;
      const specifier = item.type === "ImportNamespaceSpecifier" ? undefined : node.source.value;
      locals.set(item.local.name, { specifier, name: importedName(item) });
    }
  }
  for (const node of program.body) {
    if (node.type === "ExportDefaultDeclaration") {
      if (node.declaration.type === "Identifier") exportLocal("default", node.declaration.name);
      else if (node.declaration.type !== "TSInterfaceDeclaration") exports.set("default", { name: "default" });
    }
    if (node.type !== "ExportNamedDeclaration" || node.exportKind === "type") continue;
    for (const { local, exported, exportKind } of node.specifiers) {
      if (exportKind === "type") continue;
      if (node.source) exports.set(nameOf(exported), { specifier: node.source.value, name: nameOf(local) });
      else exportLocal(nameOf(exported), nameOf(local));
    }
  }
  knownExports.set(program, exports);
  return exports;
}

/** The names of the values that a top-level statement declares. */
export function declaredValues(statement: Program["body"][number]): string[] {
  const node = statement.type === "ExportNamedDeclaration" ? statement.declaration : statement;
  if (!node || ("declare" in node && node.declare)) return [];
  if (node.type === "VariableDeclaration")
    return node.declarations.flatMap(({ id }) => (id.type === "Identifier" ? [id.name] : []));
  const isValue = node.type === "FunctionDeclaration" || node.type === "ClassDeclaration";
  return (isValue || node.type === "TSEnumDeclaration") && node.id ? [node.id.name] : [];
}

/** The name that an import takes from its module. `*` stands for the namespace. */
export function importedName(item: ImportDeclarationSpecifier): string {
  if (item.type === "ImportSpecifier") return nameOf(item.imported);
  return item.type === "ImportDefaultSpecifier" ? "default" : "*";
}

export function nameOf(name: ModuleExportName): string {
  return name.type === "Identifier" ? name.name : name.value;
}
