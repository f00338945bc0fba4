// Decides whether each source file runs as an ES module or as CommonJS. A file has one format however it is reached,
// so it is loaded once. These are pure functions, which the builder calls.
import type { CompilerOptions } from "./project.ts";
import { needsCompiler, type ModuleFormat } from "./snapshot.ts";
import { hasFeature, type SourceFile } from "./sources.ts";

type SourceFiles = Map<string, SourceFile>;

export interface ModuleSettings {
  options: CompilerOptions;
  packageType: string | undefined;
}

/** Whether the project compiles for Node's own rules, under which `import()` stays as it is in a CommonJS file. */
export function followsNodeRules({ module }: CompilerOptions): boolean {
  return /^node/i.test(module ?? "");
}

/** `awaits` says whether the file, or one that it imports, has top-level await. CommonJS could not load such a file. */
function formatOf(source: SourceFile, settings: ModuleSettings, isAsync: boolean): ModuleFormat {
  const { path } = source;
  if (path.endsWith(".json")) return "json";
  if (/\.m[jt]s$/.test(path)) return "module";
  if (/\.c[jt]s$/.test(path)) return "commonjs";
  if (hasFeature(source, "commonjs exports") && !hasFeature(source, "exports", "top-level await")) return "commonjs";
  if (settings.packageType === "module" || hasFeature(source, "top-level await", "import.meta")) return "module";
  if (!hasFeature(source, "imports", "exports")) return "commonjs";
  return tscEmitsCommonJs(path, settings) && !isAsync ? "commonjs" : "module";
}

/** Whether the project's settings make a `.ts` file CommonJS. The file may still have to run as an ES module. */
export function tscEmitsCommonJs(path: string, { options, packageType }: ModuleSettings): boolean {
  if (!needsCompiler(path) || path.endsWith(".mts") || packageType === "module") return false;
  return followsNodeRules(options) || options.module?.toLowerCase() === "commonjs";
}

/** `awaiting` is what `findAwaiting` gives. */
export function chooseFormats(
  sources: SourceFiles,
  asyncModules: Set<string>,
  settingsOf: (path: string) => ModuleSettings,
): Map<string, ModuleFormat> {
  const all = [...sources.values()];
  const formats = new Map(
    all.map((source) => [source.path, formatOf(source, settingsOf(source.path), asyncModules.has(source.path))]),
  );
  // Node 20 cannot `require` compiled ES modules that import each other, so those become CommonJS.
  const required = all.flatMap(({ path, edges }) =>
    edges.filter(({ via }) => via === "require()" || (via === "static" && formats.get(path) === "commonjs")),
  );
  for (const path of reachableFrom(
    required.flatMap((edge) => edge.path ?? []),
    sources,
  )) {
    const source = sources.get(path);
    const canChange =
      source &&
      formats.get(path) === "module" &&
      /\.tsx?$/.test(path) &&
      !asyncModules.has(path) &&
      !hasFeature(source, "import.meta");
    if (canChange && reachableFrom(staticImports(source), sources).has(path)) formats.set(path, "commonjs");
  }
  return formats;
}

/** The files that have top-level await, and those that import such a file statically. */
export function findAsyncModules(sources: SourceFiles): Set<string> {
  const all = [...sources.values()];
  const asyncModules = new Set(all.filter((source) => hasFeature(source, "top-level await")).map(({ path }) => path));
  for (const asyncPath of asyncModules)
    for (const source of all) if (staticImports(source).includes(asyncPath)) asyncModules.add(source.path);
  return asyncModules;
}

/** The files themselves, and all that they import statically. */
function reachableFrom(paths: string[], sources: SourceFiles): Set<string> {
  const reached = new Set(paths);
  for (const path of reached) for (const next of staticImports(sources.get(path))) reached.add(next);
  return reached;
}

function staticImports(source: SourceFile | undefined): string[] {
  return source?.edges.flatMap(({ via, path }) => (via === "static" && path ? [path] : [])) ?? [];
}
