// Decides which compiler a source file needs. These are pure functions, which `build.ts` calls.
//
// A file's features are the constructs that its parser found. "generated code" is a construct that becomes code of its
// own, such as an enum. "type-directed code" is one whose output depends on declarations in other files.
import { mayReexportTypes } from "./reexports.ts";
import { definesClassFields, type CompilerOptions } from "./project.ts";
import { needsCompiler, type ModuleFormat } from "./snapshot.ts";
import { hasFeature, type SourceFile, type Sources } from "./sources.ts";

/**
 * Oxc, a fast compiler, only removes types ("strip"), so its result cannot differ from that of `tsc`. Whatever
 * generates code goes to the TypeScript compiler, which takes a quarter of a second to load, or a second or two if it
 * must read the types. "convert" is for a file that only needs its imports and exports turned into CommonJS as well.
 */
export type Compiler = "none" | "strip" | "convert" | "tsc" | "tsc with types";

/** `format` says whether the file will run as an ES module or as CommonJS. `all` holds the project's parsed files. */
export function chooseCompiler(
  file: SourceFile,
  format: ModuleFormat,
  options: CompilerOptions,
  all: Sources,
): Compiler {
  // A JSON file has no `syntax`.
  if (!file.syntax) return "none";
  const convertsModules = format === "commonjs" && hasFeature(file, "imports", "exports");
  // `needsCompiler` is false for plain JavaScript.
  if (!needsCompiler(file.path)) return convertsModules || hasFeature(file, "generated code") ? "tsc" : "none";
  if (needsTypes(file, options, all)) return "tsc with types";
  const generatesCode =
    hasFeature(file, "generated code", "decorators", "jsx") ||
    (hasFeature(file, "class fields") && !definesClassFields(options)) ||
    (format === "commonjs" && hasFeature(file, "commonjs exports"));
  if (generatesCode) return "tsc";
  if (!convertsModules) return "strip";
  return options.verbatimModuleSyntax || options.esModuleInterop === false ? "tsc" : "convert";
}

function needsTypes(source: SourceFile, options: CompilerOptions, all: Sources): boolean {
  if (hasFeature(source, "type-directed code") || (hasFeature(source, "decorators") && options.emitDecoratorMetadata))
    return true;
  // With either option, `tsc` refuses what cannot be compiled one file at a time.
  if (options.isolatedModules || options.verbatimModuleSyntax) return false;
  // An import statement (an edge) that leads to no file may name a declaration file, whose const enums the compiler
  // inlines.
  if (source.edges.some((edge) => edge.via === "static" && !edge.path && edge.specifier.startsWith("."))) return true;
  // `export { Name } from "./other"` must produce no code if `Name` is a type.
  return mayReexportTypes(source, all);
}

/**
 * Finds an option that changes what the file means and is not set. It may be set in a file that the tsconfig extends
 * and that is not installed.
 */
export function findMissingOption(source: SourceFile, options: CompilerOptions): string | undefined {
  if (hasFeature(source, "decorators") && options.experimentalDecorators === undefined) return "experimentalDecorators";
  if (hasFeature(source, "jsx") && options.jsx === undefined) return "jsx";
  if (hasFeature(source, "class fields") && (options.useDefineForClassFields ?? options.target) === undefined)
    return "target";
  return undefined;
}
