// Decides the format of each source file: whether it runs as an ES module ("module") or as CommonJS. A file has one
// format however it is reached, so it is loaded once. These are pure functions, which `build.ts` calls.
//
// A file's `edges` are its imports. An edge's `via` is its syntax: "static" for an import statement, or the kind of
// call. `hasFeature` says whether the file has any of the given constructs.
import type { CompilerOptions } from "./project.ts";
import { needsCompiler, type ModuleFormat } from "./snapshot.ts";
import { hasFeature, type SourceFile, type Sources } from "./sources.ts";

export interface ModuleSettings {
  options: CompilerOptions;
  /** The `type` in the nearest package.json. */
  type: string | undefined;
}

/**
 * Whether the project sets `module` to "node16" or a later "node" value, under which `import()` stays as it is in a
 * CommonJS file.
 */
export function followsNodeRules({ module }: CompilerOptions): boolean {
  return /^node/i.test(module ?? "");
}

/**
 * `isAsync` says whether the file, or one that it imports, has top-level await. CommonJS could not load such a file.
 */
function formatOf(source: SourceFile, settings: ModuleSettings, isAsync: boolean): ModuleFormat {
  const { path } = source;
  if (path.endsWith(".json")) return "json";
  if (/\.m[jt]s$/.test(path)) return "module";
  if (/\.c[jt]s$/.test(path)) return "commonjs";
  if (hasFeature(source, "commonjs exports") && !hasFeature(source, "exports", "top-level await")) return "commonjs";
  if (settings.type === "module" || hasFeature(source, "top-level await", "import.meta")) return "module";
  if (!hasFeature(source, "imports", "exports")) return "commonjs";
  return tscEmitsCommonJs(path, settings) && !isAsync ? "commonjs" : "module";
}

/** Whether the project's settings make a `.ts` file CommonJS. The file may still have to run as an ES module. */
export function tscEmitsCommonJs(path: string, { options, type }: ModuleSettings): boolean {
  // `needsCompiler` is false for plain JavaScript.
  if (!needsCompiler(path) || path.endsWith(".mts") || type === "module") return false;
  return followsNodeRules(options) || options.module?.toLowerCase() === "commonjs";
}

/** `asyncModules` is the result of `findAsyncModules`. */
export function chooseFormats(
  sources: Sources,
  asyncModules: Set<string>,
  settingsOf: (path: string) => ModuleSettings,
): Map<string, ModuleFormat> {
  const formats = new Map<string, ModuleFormat>();
  for (const [path, source] of sources) formats.set(path, formatOf(source, settingsOf(path), asyncModules.has(path)));
  // Node 20 cannot `require` compiled ES modules that import each other, so those become CommonJS.
  const required = [...sources.values()].flatMap(({ path, edges }) =>
    edges.filter(({ via }) => via === "require()" || (via === "static" && formats.get(path) === "commonjs")),
  );
  const requiredPaths = required.flatMap((edge) => edge.path ?? []);
  for (const path of reachableFrom(requiredPaths, sources)) {
    if (formats.get(path) !== "module" || !/\.tsx?$/.test(path) || asyncModules.has(path)) continue;
    const source = sources.get(path)!;
    // A file that can reach itself is in an import cycle. CommonJS has no `import.meta`.
    if (!hasFeature(source, "import.meta") && reachableFrom(staticImports(source), sources).has(path))
      formats.set(path, "commonjs");
  }
  return formats;
}

/** The files that have top-level await, and those that import such a file statically. */
export function findAsyncModules(sources: Sources): Set<string> {
  const all = [...sources.values()];
  const asyncModules = new Set(all.filter((source) => hasFeature(source, "top-level await")).map(({ path }) => path));
  for (const asyncPath of asyncModules)
    for (const source of all) if (staticImports(source).includes(asyncPath)) asyncModules.add(source.path);
  return asyncModules;
}

/** The files themselves, and all that they import statically. */
function reachableFrom(paths: string[], sources: Sources): Set<string> {
  const reached = new Set(paths);
  for (const path of reached) for (const next of staticImports(sources.get(path))) reached.add(next);
  return reached;
}

function staticImports(source: SourceFile | undefined): string[] {
  return source?.edges.flatMap(({ via, path }) => (via === "static" && path ? [path] : [])) ?? [];
}
