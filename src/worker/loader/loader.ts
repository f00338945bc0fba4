// Runs a project's files with no build step, through Node's own module loaders. child/load-workflows.ts uses it for
// workflow files, and cli/tuning.ts for files in which users replace parts of the controller.
//
// The compiled code is kept in a snapshot, which a node hands from its first worker to later ones. Hooks in `require`
// and `import` load the files from there. A module's `format` is "module" if it is an ES module.
import { existsSync, realpathSync } from "node:fs";
import Module, { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { mayHaveImportHooks } from "../node-flags.ts";
import { hookChildren, mayStartChildren } from "./children.ts";
import * as importHooks from "./import-hooks.ts";
import { ModuleRegistry } from "./registry.ts";
import { hookRequire, requireAsMain } from "./require-hooks.ts";
import type { CodeSnapshot } from "./snapshot.ts";
import { mapStackTraces } from "./stack-traces.ts";

/** Node has this from version 22.15 on. */
const { registerHooks } = Module as { registerHooks?: (hooks: object) => void };

let installed: Loader | undefined;

/** Hooks cannot be removed, so a process has one loader. Only the first call's snapshot is used. */
export function installLoader(snapshot: CodeSnapshot = { modules: {}, entries: {}, takenAt: Date.now() }): Loader {
  return (installed ??= new Loader(snapshot));
}

/** The code that this process runs, unless it was loaded in another way, as in a test runner. */
export function installedSnapshot(): CodeSnapshot | undefined {
  return installed?.snapshot;
}

class Loader {
  readonly snapshot: CodeSnapshot;
  /** Looks up modules in the snapshot, and compiles those that it lacks. */
  readonly #registry: ModuleRegistry;
  #hasImportHooks = false;

  constructor(snapshot: CodeSnapshot) {
    this.snapshot = snapshot;
    this.#registry = new ModuleRegistry(snapshot);
    hookRequire(this.#registry);
    mapStackTraces(snapshot);
  }

  /** Compiles the files that the snapshot lacks, with all that they reach. Returns the files' real paths. */
  add(files: readonly string[]): string[] {
    const paths = files.map((file) => (this.snapshot.entries[file] ??= realpathSync(file)));
    this.#registry.add(paths);
    const modules = Object.values(this.snapshot.modules);
    // Without `registerHooks`, import hooks need a costly thread, so they are installed only if an `import()` needs
    // them.
    if (registerHooks || modules.some((module) => module.needsImportHooks)) this.#hookImport();
    // This lets `new Worker()` and `fork()` start a TypeScript file.
    if (modules.some(mayStartChildren)) hookChildren();
    return paths;
  }

  /** Runs a file, and returns its exports. */
  async import(file: string): Promise<unknown> {
    const path = this.add([file])[0]!;
    const require = createRequire(path);
    if (this.#registry.load(path)!.format !== "module") return require(path);
    // `require` is tried first, because Node 20 runs import hooks in a thread that takes 50 ms to start, and a
    // millisecond for each file of a package. It would bypass the import hooks of other tools, so it is not used if
    // there may be any.
    if (!registerHooks && !mayHaveImportHooks() && canRequire(this.snapshot, path)) {
      try {
        return require(path);
      } catch (error) {
        // A package has top-level await. The modules that have run so far will not run again.
        if ((error as NodeJS.ErrnoException).code !== "ERR_REQUIRE_ASYNC_MODULE") throw error;
      }
    }
    this.#hookImport();
    return import(pathToFileURL(path).href);
  }

  /** Runs a file as the program of this thread, so that `require.main === module` holds in CommonJS. */
  async runMain(file: string): Promise<void> {
    const path = this.add([file])[0]!;
    if (this.#registry.load(path)!.format === "module") await this.import(file);
    else requireAsMain(path);
  }

  #hookImport(): void {
    if (this.#hasImportHooks) return;
    this.#hasImportHooks = true;
    importHooks.useRegistry(this.#registry);
    if (registerHooks) registerHooks({ resolve: importHooks.resolve, load: importHooks.load });
    else Module.register("./import-hooks.js", import.meta.url, { data: this.snapshot });
  }
}

/**
 * Whether `require` can load an ES module and its imports one by one: each is still on disk, none has top-level await,
 * and none is in an import cycle or is imported with a query (`?…`).
 */
function canRequire({ modules }: CodeSnapshot, entry: string): boolean {
  const results = new Map<string, boolean>();
  const check = (path: string): boolean => {
    const module = modules[path];
    if (module?.format !== "module") return true;
    if (results.has(path)) return results.get(path)!;
    // An import cycle comes back to this file and finds `false`.
    results.set(path, false);
    const importsAreFine = module.staticImports.every(
      (specifier) => !specifier.includes("?") && check(module.links.import[specifier] ?? ""),
    );
    results.set(path, importsAreFine && !module.hasTopLevelAwait && existsSync(path));
    return results.get(path)!;
  };
  return check(entry);
}
