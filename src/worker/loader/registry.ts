// Looks up modules in a snapshot, for `import-hooks.ts` and `require-hooks.ts`. A file that the snapshot lacks, because
// its path is computed at run time, is compiled when it is asked for.
import { statSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import type * as Build from "./build.ts";
import { warn } from "./warnings.ts";
import { needsCompiler, type CompiledModule, type RequestKind, type CodeSnapshot } from "./snapshot.ts";

/** Hooks are synchronous, so `build.ts` is loaded with `require`. */
export const loadBuilder = (): typeof Build => createRequire(import.meta.url)("./build.js") as typeof Build;

export class ModuleRegistry {
  readonly snapshot: CodeSnapshot;

  constructor(snapshot: CodeSnapshot) {
    this.snapshot = snapshot;
  }

  /** Compiles the files that the snapshot lacks. `entries` are real paths. */
  add(entries: string[]): void {
    const { modules } = this.snapshot;
    if (entries.some((path) => !modules[path])) loadBuilder().addModules(modules, entries);
  }

  /** The file that a specifier stands for, or undefined if Node should resolve the specifier itself. */
  resolve(specifier: string, parent: string, kind: RequestKind): string | undefined {
    const { modules } = this.snapshot;
    const links = modules[parent]?.links[kind];
    if (!links || isBuiltin(specifier)) return undefined;
    if (Object.hasOwn(links, specifier)) return links[specifier] ?? undefined;
    const { path, nodeCanResolve, isProject } = loadBuilder().resolveUncached(specifier, parent, kind);
    if (isProject && !path!.endsWith(".json")) this.add([path!]);
    if (path) links[specifier] = nodeCanResolve ? null : path;
    return nodeCanResolve ? undefined : path;
  }

  /**
   * Returns the code to run for a file, or undefined if Node reads the file itself. Throws if it could not be compiled.
   * With `force`, even a file that needs no compiler is added.
   */
  load(path: string, force = false): CompiledModule | undefined {
    if (force || needsCompiler(path)) this.add([path]);
    const module = this.snapshot.modules[path];
    if (module && module.format !== "json") this.#warnIfChanged(path, module);
    if (module?.error) throw new (module.error.name === "SyntaxError" ? SyntaxError : Error)(module.error.message);
    return module;
  }

  /** A lazily loaded file may have been written by an earlier task, whose author expects the new code. */
  #warnIfChanged(path: string, { readAt, isLazy }: CompiledModule): void {
    const changedAt = Math.floor(statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);
    if (changedAt <= this.snapshot.takenAt || changedAt > Date.now()) return;
    const changed = `${path} changed after this node started`;
    if (changedAt <= readAt) warn(`${changed}. No import names it directly, so tasks load the new version`);
    else if (isLazy) warn(`${changed}. The node keeps the code that it started with`);
  }
}
