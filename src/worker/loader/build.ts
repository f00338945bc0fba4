// Builds a snapshot: reads the files that the entries reach, compiles each, and links them. Only a worker that has no
// snapshot yet, or that meets a file which no import names, loads this module and the compilers.
import { createRequire } from "node:module";
import type * as Oxc from "oxc-transform";
import { digest } from "../../values/names.ts";
import { toCommonJs } from "./commonjs.ts";
import { chooseFormats, findAwaiting, followsNodeRules, tscEmitsCommonJs, type ModuleSettings } from "./formats.ts";
import { Linker } from "./link.ts";
import { warn } from "./warnings.ts";
import { compilerOf, undecidedOption, type Compiler } from "./compilers.ts";
import { meaningfulOptions, Project, type Tsconfig } from "./project.ts";
import type { ProgramLookup } from "./reexports.ts";
import { Resolver, type Resolution } from "./resolver.ts";
import { needsCompiler, type CompiledModule, type ModuleFormat, type RequestKind } from "./snapshot.ts";
import { hasFeature, readSources, type SourceFile } from "./sources.ts";
import type { ParseError } from "./syntax.ts";
import type { TscRequest, Tsc } from "./tsc.ts";

const require = createRequire(import.meta.url);
const loadTsc = (): typeof Tsc => (require("./tsc.js") as { Tsc: typeof Tsc }).Tsc;

/** Resolves a specifier that no snapshot records. Nothing is remembered, since a task may have just made the file. */
export function resolveNow(specifier: string, parent: string, kind: RequestKind): Resolution {
  return new Resolver(new Project()).resolve(specifier, parent, kind);
}

/** Adds the entries and all that they reach to `modules`. The modules that are there already stay as they are. */
export function addModules(modules: Record<string, CompiledModule>, entries: string[]): void {
  const project = new Project();
  const resolver = new Resolver(project);
  const sources = readSources(entries, resolver, (path) => path in modules);
  const tsconfigOf = (path: string): Tsconfig => (needsCompiler(path) ? project.tsconfigOf(path) : { options: {} });
  const awaiting = findAwaiting(sources);
  const settingOf = (path: string): ModuleSettings => ({
    options: tsconfigOf(path).options,
    packageType: project.packageOf(path).type,
  });
  const formats = chooseFormats(sources, awaiting, settingOf);
  const edges = [...sources.values()].flatMap((source) => source.edges);
  const lazy = new Set(edges.filter((edge) => edge.lazy).map(({ path }) => path));
  const lookup = lookupIn(sources);

  const plans = [...sources.values()].map((source): ModuleBuild => {
    const tsconfig = tsconfigOf(source.path);
    const format = formats.get(source.path)!;
    const compiler = compilerOf(source, format, tsconfig.options, lookup);
    const module = format === "module" ? "preserve" : keepsImport(source, tsconfig, awaiting) ? "node16" : "commonjs";
    return { source, tsconfig, format, compiler, module, withTypes: compiler === "tsc with types" };
  });

  let tsc: Tsc | undefined;
  for (const plan of plans) {
    const { source, compiler } = plan;
    const module = (modules[source.path] = describe(plan, project, lazy.has(source.path)));
    module.error = findError(plan);
    if (module.error || compiler === "none") continue;
    const quick = compiler === "strip" ? strip(plan, source.text) : compiler === "convert" && convert(plan);
    Object.assign(module, quick || (tsc ??= new (loadTsc())(plans, sources)).compile(plan));
  }

  const linker = new Linker(modules, resolver, project);
  for (const { source, tsconfig, format } of plans) {
    // Under Node's own rules, the default export of a CommonJS file is always the whole of `module.exports`.
    const hasDefault = format === "commonjs" && !followsNodeRules(tsconfig.options) && hasFeature(source, "exports");
    linker.findExportNames(source.path, hasDefault);
  }
  for (const { source } of plans) linker.link(source, tscEmitsCommonJs(source.path, settingOf(source.path)));
}

interface ModuleBuild extends TscRequest {
  format: ModuleFormat;
  compiler: Compiler;
}

/** With `"module": "commonjs"`, `tsc` turns `import()` into `require`, which cannot load a file that awaits. */
function keepsImport({ edges }: SourceFile, { options }: Tsconfig, awaiting: Set<string>): boolean {
  return options.module?.toLowerCase() !== "commonjs" || edges.some(({ path }) => awaiting.has(path!));
}

function lookupIn(sources: Map<string, SourceFile>): ProgramLookup {
  const owners = new Map([...sources.values()].map((source) => [source.syntax?.program, source]));
  return (program, specifier) => {
    const target = owners.get(program)!.edges.find((edge) => edge.specifier === specifier)?.path;
    return sources.get(target!)?.syntax?.program;
  };
}

/** The module as it is before it is compiled and linked. */
function describe({ source, format, tsconfig }: ModuleBuild, project: Project, isLazy: boolean): CompiledModule {
  const { text, edges, dependencies, syntax } = source;
  const packages = edges.filter(({ path, isNative }) => path && isNative);
  const versions = packages.map(({ path }) => project.versionOf(path!));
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
    needsImportHooks: !!isComputed || edges.some(({ via, isNative }) => via === "import()" && !isNative),
    digest: digest(text, format, meaningfulOptions(tsconfig), versions),
    readAt: source.readAt,
  };
}

function findError({ source, tsconfig }: ModuleBuild): CompiledModule["error"] {
  const { path, syntax } = source;
  if (syntax?.error) return syntaxError(source, syntax.error);
  if (tsconfig.invalidFile) return { name: "Error", message: `${tsconfig.invalidFile} is not valid JSON` };
  const option = tsconfig.missingBase && undecidedOption(source, tsconfig.options);
  if (!option) return undefined;
  const message =
    `${path} depends on the option "${option}", and ${tsconfig.path} extends ${tsconfig.missingBase}, ` +
    "which is not installed. Install it, or set the option in tsconfig.json";
  // Nearly every class behaves alike under all targets, and decorators and JSX do not.
  if (option !== "target") return { name: "Error", message };
  warn(`${message}. Until then, class fields behave as in JavaScript`);
  return undefined;
}

/** Gives undefined for a file that needs the TypeScript compiler after all. */
function convert(plan: ModuleBuild): Partial<CompiledModule> | undefined {
  const text = toCommonJs(plan.source.text, plan.source.syntax!.program, plan.module === "node16");
  const output = text === undefined ? undefined : strip(plan, text);
  return output?.error ? undefined : output;
}

function strip({ source, tsconfig, format }: ModuleBuild, text: string): Partial<CompiledModule> {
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
