// Decides which compiler a source file needs. These are pure functions, which the builder calls.
import { mayReexportTypes, type ProgramLookup } from "./reexports.ts";
import { definesClassFields, type CompilerOptions } from "./project.ts";
import { needsCompiler, type ModuleFormat } from "./snapshot.ts";
import { hasFeature, type SourceFile } from "./sources.ts";

/**
 * Removing types is fast and leaves no room to differ from `tsc`, so Oxc does it. Whatever generates code goes to the
 * TypeScript compiler itself, which takes a quarter of a second to load, or a second or two if it must read the types.
 * "convert" is for a file that only needs its imports and exports turned into CommonJS as well.
 */
export type Compiler = "none" | "strip" | "convert" | "tsc" | "tsc with types";

export function chooseCompiler(
  source: SourceFile,
  format: ModuleFormat,
  options: CompilerOptions,
  lookup: ProgramLookup,
): Compiler {
  if (!source.syntax) return "none";
  const convertsModules = format === "commonjs" && hasFeature(source, "imports", "exports");
  if (!needsCompiler(source.path)) return convertsModules || hasFeature(source, "generated code") ? "tsc" : "none";
  if (needsTypes(source, options, lookup)) return "tsc with types";
  const generatesCode =
    hasFeature(source, "generated code", "decorators", "jsx") ||
    (hasFeature(source, "class fields") && !definesClassFields(options)) ||
    (format === "commonjs" && hasFeature(source, "commonjs exports"));
  if (generatesCode) return "tsc";
  if (!convertsModules) return "strip";
  return options.verbatimModuleSyntax || options.esModuleInterop === false ? "tsc" : "convert";
}

function needsTypes(source: SourceFile, options: CompilerOptions, lookup: ProgramLookup): boolean {
  if (hasFeature(source, "type-directed code") || (hasFeature(source, "decorators") && options.emitDecoratorMetadata))
    return true;
  // With either option, `tsc` refuses what cannot be compiled one file at a time.
  if (options.isolatedModules || options.verbatimModuleSyntax) return false;
  // An import that leads to no file may name a declaration file, whose const enums the compiler writes out.
  const namesDeclarations = source.edges.some(
    ({ specifier, via, path }) => via === "static" && !path && specifier.startsWith("."),
  );
  return namesDeclarations || mayReexportTypes(source.syntax!.program, lookup);
}

/** The option that the file's meaning depends on and that is not set. A missing base of the tsconfig may have set it. */
export function findMissingOption(source: SourceFile, options: CompilerOptions): string | undefined {
  if (hasFeature(source, "decorators") && options.experimentalDecorators === undefined) return "experimentalDecorators";
  if (hasFeature(source, "jsx") && options.jsx === undefined) return "jsx";
  if (hasFeature(source, "class fields") && (options.useDefineForClassFields ?? options.target) === undefined)
    return "target";
  return undefined;
}
