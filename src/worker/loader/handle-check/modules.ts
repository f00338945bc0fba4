// Follows the imports and exports of a user's files, for interpreter.ts, so that it finds `workflow` under any name and
// helpers in other files. Installed packages are not read.
import { fileURLToPath } from "node:url";
import type { ModuleDeclaration, Node } from "oxc-parser";
import { importedName, nameOf } from "../reexports.ts";
import { hasFeature, type SourceFile } from "../sources.ts";
import { declare, define, lookUp, namesIn } from "./scopes.ts";
import { fieldOf, unknown, type Scope, type Value } from "./values.ts";

export type SourceReader = (path: string) => SourceFile | undefined;

const ownRoot = fileURLToPath(new URL("../../../", import.meta.url));

export class Modules {
  readonly #read: SourceReader;
  readonly #run: (scope: Scope) => void;
  /** The exports of each file. A file in an import cycle may be seen before it has any. */
  readonly #exports = new Map<string, Value>();

  /** `run` interprets the statements of a file. */
  constructor(read: SourceReader, run: (scope: Scope) => void) {
    this.#read = read;
    this.#run = run;
  }

  /** Interprets the file if that has not been done, and returns its exports. */
  load(path: string): Value {
    if (this.#exports.has(path)) return this.#exports.get(path)!;
    const fields = new Map<string, Value>();
    this.#exports.set(path, { kind: "object", fields, holdsGraph: false });
    const file = this.#read(path);
    if (!file?.syntax || file.syntax.error) return unknown;
    const { program } = file.syntax;
    const scope: Scope = { node: program, file, variables: new Map() };
    for (const node of program.body) this.#defineImports(node, scope);
    this.#run(scope);
    for (const node of program.body)
      for (const [name, value] of this.#exportsOf(node as ModuleDeclaration, scope)) fields.set(name, value);
    // The default import of a CommonJS file is all that it exports.
    const exports = this.#exports.get(path)!;
    if (hasFeature(file, "commonjs exports") && exports.kind === "object" && !exports.fields.has("default"))
      exports.fields.set("default", { ...exports, holdsGraph: false });
    return exports;
  }

  import(specifier: string, { edges }: SourceFile): Value {
    const { path, isProject } = edges.find((edge) => edge.specifier === specifier) ?? {};
    if (path?.startsWith(ownRoot)) return path.startsWith(`${ownRoot}index.`) ? { kind: "flyball" } : unknown;
    return path && isProject ? this.load(path) : unknown;
  }

  /** Records `export default`, or an assignment to `module.exports` or to a field of it. `target` is the source text. */
  export({ path }: SourceFile, target: string, value: Value): void {
    const exports = this.#exports.get(path)!;
    const name = /^(?:module\.)?exports\.([\w$]+)$/.exec(target)?.[1];
    if (target === "module.exports") this.#exports.set(path, value);
    else if (name && exports.kind === "object") exports.fields.set(name, value);
  }

  #defineImports(node: Node, scope: Scope): void {
    if (node.type !== "ImportDeclaration") return;
    for (const specifier of node.specifiers) {
      const name = importedName(specifier);
      declare(scope, [specifier.local.name]);
      define(scope, specifier.local.name, () => {
        const exports = this.import(node.source.value, scope.file);
        return name === "*" || (name === "default" && exports.kind === "function") ? exports : fieldOf(exports, name);
      });
    }
  }

  #exportsOf(node: ModuleDeclaration, scope: Scope): [string, Value][] {
    if (node.type !== "ExportNamedDeclaration" && node.type !== "ExportAllDeclaration") return [];
    const from = node.source && this.import(node.source.value, scope.file);
    const valueOf = (name: string): Value => (from ? fieldOf(from, name) : (lookUp(scope, name) ?? unknown));
    if (node.type === "ExportNamedDeclaration")
      return [
        ...namesIn(node.declaration).map((name): [string, Value] => [name, valueOf(name)]),
        ...node.specifiers.map(({ local, exported }): [string, Value] => [nameOf(exported), valueOf(nameOf(local))]),
      ];
    if (node.exported) return [[nameOf(node.exported), from!]];
    // A file's own exports come before those of `export *`.
    const names = from!.kind === "object" ? [...from!.fields.keys()] : from!.kind === "flyball" ? ["workflow"] : [];
    const own = this.#exports.get(scope.file.path)!;
    const isNew = (name: string): boolean => name !== "default" && own.kind === "object" && !own.fields.has(name);
    return names.filter(isNew).map((name) => [name, valueOf(name)]);
  }
}
