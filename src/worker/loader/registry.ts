// Looks up modules in a snapshot (the compiled code of a user's project), for `import-hooks.ts` and `require-hooks.ts`.
// A file that the snapshot lacks, because its path is computed at run time, is compiled when it is asked for.
import { statSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { InputError } from "../../values/errors.ts";
import type * as Build from "./build.ts";
import { warn } from "./warnings.ts";
import { needsCompiler, type CompiledModule, type RequestKind, type CodeSnapshot } from "./snapshot.ts";

/** Node's module hooks are synchronous, so `build.ts`, which compiles files, is loaded with `require`. */
export const loadBuilder = (): typeof Build => createRequire(import.meta.url)("./build.js") as typeof Build;

const errorClasses: Record<string, new (message: string) => Error> = { SyntaxError, InputError };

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
    // The links map each of the parent's specifiers to its file, or to null if Node can find that file without help.
    const links = modules[parent]?.links[kind];
    if (!links || isBuiltin(specifier)) return undefined;
    if (Object.hasOwn(links, specifier)) return links[specifier] ?? undefined;
    const { path, nodeCanResolve, isProject } = loadBuilder().resolveUncached(specifier, parent, kind);
    // `isProject` says that the file is the user's own, and not part of an installed package.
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
    if (module?.error) throw new (errorClasses[module.error.name] ?? Error)(module.error.message);
    return module;
  }

  /**
   * Warns if the file changed after the snapshot was taken. An earlier task may have written the file, and its author
   * then expects the new code. `readAt` is when the file was read, and `isLazy` says that a task may load it long after
   * the start.
   */
  #warnIfChanged(path: string, { readAt, isLazy }: CompiledModule): void {
    const changedAt = Math.floor(statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);
    if (changedAt <= this.snapshot.takenAt || changedAt > Date.now()) return;
    const changed = `${path} changed after this node started`;
    if (changedAt <= readAt) warn(`${changed}. No import names it directly, so tasks load the new version`);
    else if (isLazy) warn(`${changed}. The node keeps the code that it started with`);
  }
}
