// `export { Name } from "./other"` must produce no code if `Name` is a type, and the file alone does not tell.
// The builder asks here whether every such name is plainly a value. If not, the file is compiled with its types.
import type { ModuleExportName, Program } from "oxc-parser";

/** Gives the parsed file of the project that a specifier in `program` names. */
export type ProgramLookup = (program: Program, specifier: string) => Program | undefined;

/** Where an exported name comes from. With no `specifier`, the file itself declares it as a value. */
interface ExportOrigin {
  specifier?: string;
  name: string;
}

export function mayReexportTypes(program: Program, lookup: ProgramLookup): boolean {
  const isValue = (from: Program, { specifier, name }: ExportOrigin, visited: Program[]): boolean => {
    if (specifier === undefined) return true;
    const target = lookup(from, specifier);
    if (!target || visited.includes(target)) return false;
    const origin = exportsOf(target).get(name);
    const stars = target.body.flatMap((node) =>
      node.type === "ExportAllDeclaration" && !node.exported ? [{ specifier: node.source.value, name }] : [],
    );
    return (origin ? [origin] : stars).some((next) => isValue(target, next, [...visited, target]));
  };
  return [...exportsOf(program).values()].some((origin) => !isValue(program, origin, []));
}

const knownExports = new WeakMap<Program, Map<string, ExportOrigin>>();

/** Leaves out the names that are certainly types, and those that are not worth following, such as destructured ones. */
function exportsOf(program: Program): Map<string, ExportOrigin> {
  const known = knownExports.get(program);
  if (known) return known;
  const locals = new Map<string, ExportOrigin>();
  const exports = new Map<string, ExportOrigin>();
  const exportLocal = (exported: string, local: string): void => {
    if (locals.has(local)) exports.set(exported, locals.get(local)!);
  };
  for (const node of program.body) {
    for (const name of declaredValues(node.type === "ExportNamedDeclaration" ? node.declaration : node)) {
      locals.set(name, { name });
      if (node.type === "ExportNamedDeclaration") exportLocal(name, name);
    }
    if (node.type !== "ImportDeclaration" || node.importKind === "type") continue;
    for (const item of node.specifiers) {
      if (item.type === "ImportSpecifier" && item.importKind === "type") continue;
      const name = item.type === "ImportSpecifier" ? nameOf(item.imported) : "default";
      const specifier = item.type === "ImportNamespaceSpecifier" ? undefined : node.source.value;
      locals.set(item.local.name, { specifier, name });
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

export function declaredValues(node: Program["body"][number] | null): string[] {
  if (!node || ("declare" in node && node.declare)) return [];
  if (node.type === "VariableDeclaration")
    return node.declarations.flatMap(({ id }) => (id.type === "Identifier" ? [id.name] : []));
  const isValue =
    node.type === "FunctionDeclaration" || node.type === "ClassDeclaration" || node.type === "TSEnumDeclaration";
  return isValue && node.id ? [node.id.name] : [];
}

export function nameOf(name: ModuleExportName): string {
  return name.type === "Identifier" ? name.name : name.value;
}
