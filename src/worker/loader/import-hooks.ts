// Makes `import` load the project's files from the snapshot, which holds their compiled code. `loader.ts` registers
// these hooks with Node. Newer versions of Node run them in the main thread. Node 20 loads this module in a thread of
// its own, and gives it a copy of the snapshot through `initialize`.
import type { LoadHookContext, ResolveHookContext } from "node:module";
import { fileURLToPath } from "node:url";
import { importFacade, urlOf } from "./facade.ts";
import { ModuleRegistry } from "./registry.ts";
import type { CodeSnapshot } from "./snapshot.ts";

/**
 * The next hook in Node's chain. It returns a promise if the hooks have their own thread, and otherwise a plain result.
 */
type Next<Context> = (request: string, context: Context) => object;

/** Looks up modules in the snapshot, and compiles those that it lacks. */
let registry: ModuleRegistry;

export function useRegistry(given: ModuleRegistry): void {
  registry = given;
}

export function initialize(snapshot: CodeSnapshot): void {
  registry = new ModuleRegistry(snapshot);
}

/** Hooks in the main thread are also called for `require`, which has hooks of its own. */
function isImport({ conditions }: { conditions?: Iterable<string> }): boolean {
  return ![...(conditions ?? [])].includes("require");
}

function pathOf(url: string | undefined): string {
  return url?.startsWith("file:") ? fileURLToPath(url) : "";
}

export function resolve(specifier: string, context: ResolveHookContext, next: Next<ResolveHookContext>): object {
  if (!isImport(context)) return next(specifier, context);
  const { modules } = registry.snapshot;
  const parent = pathOf(context.parentURL);
  const givenPath = pathOf(specifier);
  // The compiled code already has file URLs in its import statements. `links.import` holds the files that the parent's
  // imports stand for.
  const isResolved = givenPath in modules || Object.values(modules[parent]?.links.import ?? {}).includes(givenPath);
  const path = isResolved ? givenPath : registry.resolve(specifier, parent, "import");
  if (!path) return next(specifier, context);
  const url = urlOf(path, specifier);
  // Node would look for the file, which may have been deleted since the snapshot was taken.
  return path in modules ? { url, shortCircuit: true } : next(url, context);
}

export function load(url: string, context: LoadHookContext, next: Next<LoadHookContext>): object {
  const path = pathOf(url);
  // Node refuses to import JSON without `with { type: "json" }`, so the registry must load such a file.
  const isBareJson = path.endsWith(".json") && !context.importAttributes?.type;
  const module = isImport(context) ? registry.load(path, isBareJson) : undefined;
  if (!module) return next(url, context);
  // A CommonJS or JSON file is wrapped in a facade, a small ES module that requires it and exports its names.
  const source = module.format === "module" ? module.code : importFacade(path, module);
  return { format: "module", source, shortCircuit: true };
}
