// Links the compiled modules, as the last stage of `build.ts`. It records which file each import specifier stands for,
// and writes the resolved URLs into static imports. Node can then link an ES module without calling the loader's import
// hooks, which are slow on Node 20.
//
// A facade is a small generated ES module that exports what only CommonJS has: a file's `module.exports`, or variables
// such as `require`. A file's `edges` are its imports, and `via` is the syntax of each. The `format` "module" means an
// ES module, and a `Node` is a node of the syntax tree.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type * as Lexer from "cjs-module-lexer";
import { parseSync, type Node } from "oxc-parser";
import { memoize } from "../../values/memoize.ts";
import { applyEdits, type Edit } from "./edits.ts";
import { dataUrl, importFacade, namedFacade, urlOf, variablesFacade } from "./facade.ts";
import { importedName, nameOf } from "./reexports.ts";
import type { Resolver } from "./resolver.ts";
import type { CompiledModule, RequestKind } from "./snapshot.ts";
import type { SourceFile } from "./sources.ts";

const require = createRequire(import.meta.url);

export class Linker {
  readonly #modules: Record<string, CompiledModule>;
  readonly #resolver: Resolver;
  readonly #packageExports = memoize((file: string) => this.#scanExportNames(file, new Set()));

  constructor(modules: Record<string, CompiledModule>, resolver: Resolver) {
    this.#modules = modules;
    this.#resolver = resolver;
  }

  /**
   * Records the names that an ES module can import from this file. Call this for all new modules before `link`, which
   * needs the names. `hasDefault` says that "default" is an export of its own, and not the whole of `module.exports`.
   */
  findExportNames(path: string, hasDefault: boolean): void {
    const names = new Set(this.#scanExportNames(path, new Set()));
    this.#modules[path]!.exportNames = [...names].filter((name) => hasDefault || name !== "default");
  }

  /**
   * `importsAsCommonJs` is set for a file of a CommonJS project that has to run as an ES module. Its imports must still
   * behave as they would in the CommonJS output of `tsc`.
   */
  link({ path, edges, syntax }: SourceFile, importsAsCommonJs: boolean): void {
    const module = this.#modules[path]!;
    if (module.error || !syntax) return;
    for (const { specifier, via } of edges) {
      if (via !== "require()") this.#recordLink(specifier, path, "import");
      if (via === "require()" || module.format === "commonjs") this.#recordLink(specifier, path, "require");
    }
    // The compiler adds this import for JSX.
    if (module.format === "commonjs")
      for (const [, specifier] of module.code.matchAll(/require\("([^"]*\/jsx(?:-dev)?-runtime)"\)/g))
        this.#recordLink(specifier!, path, "require");
    if (module.format !== "module") return;

    this.#rewriteImports(path, importsAsCommonJs);
    // An ES module lacks `require`, `__filename` and `__dirname`, so it imports those that it uses (`commonJsNames`).
    // TypeScript also compiles `import name = require(…)` to a call of `require`.
    const neededNames = new Set(syntax.commonJsNames);
    if (syntax.program.body.some(({ type }) => type === "TSImportEqualsDeclaration")) neededNames.add("require");
    // Imports are hoisted, so this one can stand at the end, where it shifts no line.
    if (neededNames.size > 0)
      module.code += `\nimport { ${[...neededNames].join(", ")} } from "${dataUrl(variablesFacade(path))}";`;
  }

  /** Records and returns the file that the specifier stands for, or null if Node can find it without help. */
  #recordLink(specifier: string, parent: string, kind: RequestKind): string | null {
    const { path, nodeCanResolve } = this.#resolver.resolve(specifier, parent, kind);
    // A file that is missing now is looked for again when it is asked for.
    if (!path && !nodeCanResolve) return null;
    return (this.#modules[parent]!.links[kind][specifier] = nodeCanResolve ? null : path!);
  }

  #rewriteImports(path: string, importsAsCommonJs: boolean): void {
    const module = this.#modules[path]!;
    const edits: Edit[] = [];
    for (const node of parseSync("compiled.mjs", module.code).program.body) {
      if (!("source" in node) || !node.source) continue;
      const specifier = node.source.value;
      module.staticImports.push(specifier);
      const target = this.#recordLink(specifier, path, "import");
      const file = target ?? this.#resolver.resolve(specifier, path, "import").path;
      if (!file) continue;

      // An import of CommonJS or JSON goes through a facade. If Node cannot detect the imported names, or `tsc`'s rules
      // for CommonJS apply, the facade exports exactly those names.
      const names = importedNames(node);
      const imported = this.#modules[file];
      let facade = imported && imported.format !== "module" ? importFacade(file, imported) : undefined;
      const neededNames = importsAsCommonJs ? names : names.filter((name) => name !== "default" && name !== "*");
      const knownNames = neededNames.length > 0 ? this.#knownExports(file) : undefined;
      if (knownNames && (importsAsCommonJs || neededNames.some((name) => !knownNames.includes(name)))) {
        const label = imported ? urlOf(file, "") : specifier;
        // If this is true, the default import is the `default` property of a file that was compiled from an ES module.
        const unwrapsDefault = importsAsCommonJs || !!imported?.exportNames.includes("default");
        facade = namedFacade(file, { importer: path, label, names, knownNames, unwrapsDefault });
        for (const item of node.type === "ImportDeclaration" ? node.specifiers : [])
          if (item.type === "ImportNamespaceSpecifier")
            edits.push({ start: item.start, end: item.end, text: `{ "*" as ${item.local.name} }` });
      }
      const { start, end } = node.source;
      // A facade is JavaScript, so `with { type: "json" }` is removed too.
      if (facade) edits.push({ start, end: node.end, text: `"${dataUrl(facade)}";` });
      else if (target) edits.push({ start, end, text: JSON.stringify(urlOf(target, specifier)) });
    }
    module.code = applyEdits(module.code, edits);
  }

  /** The names that Node finds in a CommonJS or JSON file, or undefined for any other file. */
  #knownExports(file: string): string[] | undefined {
    const module = this.#modules[file];
    if (module) return module.format === "module" ? undefined : module.exportNames;
    const mayBeCommonJs = file.endsWith(".js") && this.#resolver.project.packageOf(file).type !== "module";
    return mayBeCommonJs || file.endsWith(".cjs") ? this.#packageExports(file) : undefined;
  }

  #scanExportNames(path: string, visited: Set<string>): string[] | undefined {
    const module = this.#modules[path];
    if (module?.error || module?.format === "module" || visited.has(path)) return [];
    visited.add(path);
    try {
      if (module?.format === "json") {
        const value: unknown = JSON.parse(module.code);
        return value && typeof value === "object" && !Array.isArray(value) ? Object.keys(value) : [];
      }
      const code = module?.code ?? readFileSync(path, "utf8");
      const { exports, reexports } = (require("cjs-module-lexer") as typeof Lexer).parse(code);
      const targets = reexports.flatMap((specifier) => this.#resolver.resolve(specifier, path, "require").path ?? []);
      const inherited = targets.flatMap((target) => this.#scanExportNames(target, visited) ?? []);
      return [...exports, ...inherited.filter((name) => name !== "default")];
    } catch {
      // The file is an ES module, or loading it reports what is wrong with it.
      return undefined;
    }
  }
}

/** The names that a statement takes from its module. `*` stands for the namespace of an import. */
function importedNames(node: Node): string[] {
  if (node.type === "ExportNamedDeclaration") return node.specifiers.map(({ local }) => nameOf(local));
  return node.type === "ImportDeclaration" ? node.specifiers.map(importedName) : [];
}
