// The last step of building a snapshot: records where each specifier in the compiled code leads, and writes the
// resolved addresses into static imports. Node can then link an ES module without asking a hook.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import type * as Lexer from "cjs-module-lexer";
import { parseSync } from "oxc-parser";
import { dataUrl, importFacade, urlOf, variablesFacade } from "./facade.ts";
import type { Resolver } from "./resolver.ts";
import type { CompiledModule, RequestKind } from "./snapshot.ts";
import type { Source } from "./sources.ts";

const require = createRequire(import.meta.url);

export class Linker {
  readonly #modules: Record<string, CompiledModule>;
  readonly #resolver: Resolver;

  constructor(modules: Record<string, CompiledModule>, resolver: Resolver) {
    this.#modules = modules;
    this.#resolver = resolver;
  }

  /** Must be called for all new modules before `link`, which needs the names. `hasDefault` is as in `importFacade`. */
  findExportNames(path: string, hasDefault: boolean): void {
    const module = this.#modules[path]!;
    const names = this.#namesOf(path, new Set());
    module.exportNames = [...new Set(names)].filter((name) => hasDefault || name !== "default");
  }

  link({ path, edges, syntax }: Source): void {
    const module = this.#modules[path]!;
    if (module.error || !syntax) return;
    for (const { specifier, via } of edges) {
      if (via !== "require()") this.#record(specifier, path, "import");
      if (via === "require()" || module.format === "commonjs") this.#record(specifier, path, "require");
    }
    // The compiler adds this import for JSX.
    if (module.format === "commonjs")
      for (const [, specifier] of module.code.matchAll(/require\("([^"]*\/jsx(?:-dev)?-runtime)"\)/g))
        this.#record(specifier!, path, "require");
    if (module.format !== "module") return;

    this.#rewriteImports(path);
    // TypeScript compiles `import name = require(…)` to a call of `require`.
    const wanted = new Set(syntax.commonJsNames);
    if (syntax.program.body.some(({ type }) => type === "TSImportEqualsDeclaration")) wanted.add("require");
    // Imports are hoisted, so this one can stand at the end, where it shifts no line.
    if (wanted.size > 0)
      module.code += `\nimport { ${[...wanted].join(", ")} } from "${dataUrl(variablesFacade(path, dirname(path)))}";`;
  }

  #record(specifier: string, parent: string, kind: RequestKind): string | null {
    const { path, isNative } = this.#resolver.resolve(specifier, parent, kind);
    // A file that is missing now is looked for again when it is asked for.
    if (!path && !isNative) return null;
    return (this.#modules[parent]!.links[kind][specifier] = isNative ? null : path!);
  }

  #rewriteImports(path: string): void {
    const module = this.#modules[path]!;
    const { code } = module;
    let rewritten = "";
    let copied = 0;
    for (const node of parseSync("compiled.mjs", code).program.body) {
      if (!("source" in node) || !node.source) continue;
      const specifier = node.source.value;
      module.staticImports.push(specifier);
      const target = this.#record(specifier, path, "import");
      if (!target) continue;
      const imported = this.#modules[target];
      const usesFacade = imported && imported.format !== "module";
      const url = usesFacade ? dataUrl(importFacade(target, imported)) : urlOf(target, specifier);
      // A facade is JavaScript, so `with { type: "json" }` goes too. Line breaks stay, to keep the lines in place.
      const end = usesFacade ? node.end : node.source.end;
      const lineBreaks = code.slice(node.source.start, end).replace(/[^\n;]/g, "");
      rewritten += code.slice(copied, node.source.start) + JSON.stringify(url) + lineBreaks;
      copied = end;
    }
    module.code = rewritten + code.slice(copied);
  }

  #namesOf(path: string, visited: Set<string>): string[] {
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
      const inherited = targets.flatMap((target) => this.#namesOf(target, visited));
      return [...exports, ...inherited.filter((name) => name !== "default")];
    } catch {
      // Loading the file reports what is wrong with it.
      return [];
    }
  }
}
