// Defines the snapshot, which holds the compiled code of a user's project. All files of the module loader (this folder)
// share it. A node's first worker builds it, and the node hands it to every later worker, so those load no compiler and
// run the same code even if the files change.
import { digest } from "../../values/names.ts";

/** How a file runs. "module" means an ES module. */
export type ModuleFormat = "module" | "commonjs" | "json";

/**
 * How a specifier (the name or path in an import) is used. A package may give different files to `import` and to
 * `require`.
 */
export type RequestKind = "import" | "require";

/** The file that each specifier stands for, or null where Node resolves it without help. */
export type ModuleLinks = Record<RequestKind, Record<string, string | null>>;

export interface CompiledModule {
  format: ModuleFormat;
  code: string;
  /** The `mappings` of the module's source map, if it was compiled. */
  mappings?: string;
  /** Why the module cannot be loaded. The error is thrown only when the module is needed, as Node would do. */
  error?: { name: string; message: string };
  links: ModuleLinks;
  /** The specifiers of an ES module's static imports, in order. */
  staticImports: string[];
  /** The names that an ES module can import from this one, if it is CommonJS or JSON. */
  exportNames: string[];
  /** The project's files that the module imports in any way. These are the edges of the module graph. */
  dependencies: string[];
  /** Whether a task may load the module long after the start. */
  isLazy: boolean;
  hasTopLevelAwait: boolean;
  /** Whether the module calls `import()` with a specifier that Node cannot load without help. */
  needsImportHooks: boolean;
  /**
   * A hash of the source, the compiler options that change its meaning, and the versions of the packages that it
   * imports.
   */
  digest: string;
  /** When the module's file was read. */
  readAt: number;
}

export interface CodeSnapshot {
  /** The modules by their real paths. */
  modules: Record<string, CompiledModule>;
  /**
   * The real path of each workflow file, so that pointing a symbolic link at another version of the project changes
   * nothing.
   */
  entries: Record<string, string>;
  takenAt: number;
}

/** Node cannot run files with these extensions as `tsc` would. */
export const compiledExtensions = [".ts", ".tsx", ".mts", ".cts", ".jsx"];

export function needsCompiler(path: string): boolean {
  return compiledExtensions.some((extension) => path.endsWith(extension));
}

/** Identifies the code that a file can reach. No path goes into it, so it stays the same when the project moves. */
export function codeDigest({ modules }: CodeSnapshot, entry: string): string {
  const reached = new Set([entry]);
  for (const path of reached) for (const dependency of modules[path]!.dependencies) reached.add(dependency);
  return digest([...reached].map((path) => modules[path]!.digest)).slice(0, 12);
}
