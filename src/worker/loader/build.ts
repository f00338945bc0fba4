// Builds a snapshot, which is the compiled code of a user's project. It reads the entry files and all that they import,
// compiles each file, and links them, which means recording the file that each import stands for. `ModuleRegistry`
// calls it. A worker loads this module and the compilers only if it has no snapshot yet, or if it needs a file whose
// path is computed at run time.
//
// A file's `format` says whether it runs as an ES module ("module"), as CommonJS or as JSON. Its `edges` are its
// imports, and an edge's `via` is the syntax of the import. Oxc is a fast compiler, used here only to remove types.
import { createRequire } from "node:module";
import type * as Oxc from "oxc-transform";
import { digest } from "../../values/names.ts";
import { toCommonJs } from "./commonjs.ts";
import { chooseFormats, findAsyncModules, followsNodeRules, tscEmitsCommonJs, type ModuleSettings } from "./formats.ts";
import { findMisusedHandles } from "./handle-check/interpreter.ts";
import { Linker } from "./link.ts";
import { warn } from "./warnings.ts";
import { chooseCompiler, findMissingOption, type Compiler } from "./compilers.ts";
import { runtimeOptions, type Project, type Tsconfig } from "./project.ts";
import { Resolver, type Resolution } from "./resolver.ts";
import { needsCompiler, type CompiledModule, type ModuleFormat, type RequestKind } from "./snapshot.ts";
import { hasFeature, readSources, type SourceFile } from "./sources.ts";
import type { ParseError } from "./syntax.ts";
import type * as Tsc from "./tsc.ts";

const require = createRequire(import.meta.url);
const loadTsc = (): typeof Tsc.TscCompiler => (require("./tsc.js") as typeof Tsc).TscCompiler;

/** Resolves a specifier that no snapshot records. Nothing is cached, since a task may have just made the file. */
export function resolveUncached(specifier: string, parent: string, kind: RequestKind): Resolution {
  return new Resolver().resolve(specifier, parent, kind);
}

/** Adds the entries and all that they reach to `modules`. The modules that are there already stay as they are. */
export function addModules(modules: Record<string, CompiledModule>, entries: string[]): void {
  const resolver = new Resolver();
  const { project } = resolver;
  const sources = readSources(entries, resolver, (path) => path in modules);
  const tsconfigOf = (path: string): Tsconfig => (needsCompiler(path) ? project.tsconfigOf(path) : { options: {} });
  // These files have top-level await, or import a file that has it.
  const asyncModules = findAsyncModules(sources);
  const settingsOf = (path: string): ModuleSettings => ({ ...tsconfigOf(path), type: project.packageOf(path).type });
  const formats = chooseFormats(sources, asyncModules, settingsOf);
  const edges = [...sources.values()].flatMap((source) => source.edges);
  // A lazy import is a call that may run long after the importing file has loaded.
  const lazyPaths = new Set(edges.filter((edge) => edge.isLazy).map(({ path }) => path));

  const builds = [...sources.values()].map((source): ModuleBuild => {
    const tsconfig = tsconfigOf(source.path);
    const format = formats.get(source.path)!;
    const compiler = chooseCompiler(source, format, tsconfig.options, sources);
    // These are values of `tsc`'s option `module`. "node16" is CommonJS in which `import()` stays as it is.
    const asCommonJs = keepsDynamicImport(source, tsconfig, asyncModules) ? "node16" : "commonjs";
    const module = format === "module" ? "preserve" : asCommonJs;
    return { source, tsconfig, format, compiler, module, withTypes: compiler === "tsc with types" };
  });

  // A file that defines a workflow through a wrapper of its own still calls the methods of `flow`.
  const mayDefineWorkflows = [...sources.values()].filter(({ text }) => /workflow|flow\./i.test(text));
  const mistakes = findMisusedHandles(
    mayDefineWorkflows.map(({ path }) => path),
    (path) => sources.get(path),
  );

  let tsc: Tsc.TscCompiler | undefined;
  for (const build of builds) {
    const { source, compiler } = build;
    const module = (modules[source.path] = rawModule(build, project, lazyPaths.has(source.path)));
    const mistake = mistakes.find(({ workflow }) => workflow.path === source.path);
    module.error = findError(build) ?? (mistake && { name: "InputError", message: mistake.message });
    if (module.error || compiler === "none") continue;
    // Oxc is enough for "strip" and usually for "convert". Every other file goes to the TypeScript compiler.
    const output = compiler === "strip" ? stripTypes(build) : compiler === "convert" && convertToCommonJs(build);
    Object.assign(module, output || (tsc ??= new (loadTsc())(builds)).compile(build));
  }

  const linker = new Linker(modules, resolver);
  for (const { source, tsconfig, format } of builds) {
    // Under Node's own rules (`"module": "node16"` or later), the default export of a CommonJS file is always the whole
    // of `module.exports`.
    const hasDefault = format === "commonjs" && !followsNodeRules(tsconfig.options) && hasFeature(source, "exports");
    linker.findExportNames(source.path, hasDefault);
  }
  for (const { source } of builds) linker.link(source, tscEmitsCommonJs(source.path, settingsOf(source.path)));
}

interface ModuleBuild extends Tsc.TscRequest {
  format: ModuleFormat;
  compiler: Compiler;
}

/**
 * With `"module": "commonjs"`, `tsc` turns `import()` into `require`, which cannot load a file with top-level await.
 */
function keepsDynamicImport({ edges }: SourceFile, { options }: Tsconfig, asyncModules: Set<string>): boolean {
  return options.module?.toLowerCase() !== "commonjs" || edges.some(({ path }) => asyncModules.has(path!));
}

/** Returns the module as it is before it is compiled and linked. */
function rawModule({ source, format, tsconfig }: ModuleBuild, project: Project, isLazy: boolean): CompiledModule {
  const { text, edges, dependencies, syntax } = source;
  // `nodeCanResolve` says that Node finds the file without the loader's help, as it does for an installed package.
  const packages = edges.filter(({ path, nodeCanResolve }) => path && nodeCanResolve);
  const versions = packages.map(({ path }) => project.versionOf(path!));
  // A specifier that is computed at run time has several known `pieces`, with unknown text between them.
  const isComputed = syntax?.requests.some(({ via, pieces }) => via === "import()" && pieces.length > 1);
  return {
    format,
    code: text,
    links: { import: {}, require: {} },
    staticImports: [],
    exportNames: [],
    dependencies,
    isLazy,
    hasTopLevelAwait: hasFeature(source, "top-level await"),
    needsImportHooks: !!isComputed || edges.some(({ via, nodeCanResolve }) => via === "import()" && !nodeCanResolve),
    digest: digest(text, format, runtimeOptions(tsconfig), versions),
    readAt: source.readAt,
  };
}

function findError({ source, tsconfig }: ModuleBuild): CompiledModule["error"] {
  const { path, syntax } = source;
  if (syntax?.error) return syntaxError(source, syntax.error);
  if (tsconfig.invalidFile) return { name: "Error", message: `${tsconfig.invalidFile} is not valid JSON` };
  // `missingBase` is a file that the tsconfig extends and that was not found. It may set an option that this file
  // needs.
  const option = tsconfig.missingBase && findMissingOption(source, tsconfig.options);
  if (!option) return undefined;
  const message =
    `${path} depends on the option "${option}", and ${tsconfig.path} extends ${tsconfig.missingBase}, ` +
    "which is not installed. Install it, or set the option in tsconfig.json";
  // A missing `target` option is only a warning, since nearly every class behaves the same under all targets.
  if (option !== "target") return { name: "Error", message };
  warn(`${message}. Until then, class fields behave as in JavaScript`);
  return undefined;
}

/** Returns undefined for a file that needs the TypeScript compiler after all. */
function convertToCommonJs(build: ModuleBuild): Partial<CompiledModule> | undefined {
  const text = toCommonJs(build.source.text, build.source.syntax!.program, build.module === "node16");
  const output = text === undefined ? undefined : stripTypes(build, text);
  return output?.error ? undefined : output;
}

function stripTypes({ source, tsconfig, format }: ModuleBuild, text = source.text): Partial<CompiledModule> {
  const { code, map, errors } = (require("oxc-transform") as typeof Oxc).transformSync(source.path, text, {
    sourceType: format === "module" ? "module" : "commonjs",
    typescript: { onlyRemoveTypeImports: !!tsconfig.options.verbatimModuleSyntax },
    sourcemap: true,
  });
  const error = errors.find(({ severity }) => String(severity) === "Error");
  return error ? { error: syntaxError(source, error) } : { code, mappings: map!.mappings };
}

function syntaxError({ path, text }: SourceFile, { message, labels }: ParseError): CompiledModule["error"] {
  const line = text.slice(0, labels.at(-1)?.start).split("\n").length;
  return { name: "SyntaxError", message: `${path}:${line}: ${message}` };
}
