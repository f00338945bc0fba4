// Compiles files with the TypeScript compiler, through the cache. `build.ts` sends here every file that needs more than
// its types removed. The compiler is loaded only on a cache miss. It never checks types.
import { createRequire } from "node:module";
import type TypeScript from "typescript";
import { memoize } from "../../values/memoize.ts";
import { digest } from "../../values/names.ts";
import { CompileCache, type CompilerOutput } from "./cache.ts";
import { runtimeOptions, type Tsconfig } from "./project.ts";
import type { SourceFile } from "./sources.ts";

const require = createRequire(import.meta.url);
const loadTypeScript = (): typeof TypeScript => require("typescript") as typeof TypeScript;

export interface TscRequest {
  source: SourceFile;
  tsconfig: Tsconfig;
  /**
   * The compiler's option `module`. "preserve" gives an ES module, and "node16" is CommonJS in which `import()` stays
   * as it is.
   */
  module: "preserve" | "commonjs" | "node16";
  /** The output depends on declarations in other files, so the compiler must read those too. */
  withTypes: boolean;
}

/** The compiler's `Program`, which holds files with their types, and the hash of each file that it has read. */
type TypedProgram = { program: TypeScript.Program; inputs: Record<string, string> };

type EmitOutput = { code: string; map: string; inputs: Record<string, string> };

/**
 * Compiles the files of one build of the project. The files that need types share a program, because making one is
 * slow.
 */
export class TscCompiler {
  readonly #requests: TscRequest[];
  readonly #cache = new CompileCache();
  /** The standard library is parsed once, however many programs there are. */
  readonly #libraries = new Map<string, TypeScript.SourceFile | undefined>();
  readonly #programOf = memoize((group: string) => this.#createProgram(group));

  constructor(requests: TscRequest[]) {
    this.#requests = requests;
  }

  compile(request: TscRequest): CompilerOutput {
    const { path, text, edges } = request.source;
    const { version } = require("typescript/package.json") as { version: string };
    // `edges` are the file's imports, each with the file that it resolves to.
    const key = digest(version, text, optionsOf(request), request.withTypes && edges);
    const cached = this.#cache.get(path, key);
    if (cached) return cached;
    const { code, map, inputs } = request.withTypes ? this.#emit(request) : transpile(request);
    const { mappings } = JSON.parse(map) as { mappings: string };
    const output = { code: code.replace(/\/\/# sourceMappingURL=.*\s*$/, ""), mappings };
    this.#cache.set(path, { key, inputs, ...output });
    return output;
  }

  #emit(request: TscRequest): EmitOutput {
    const { program, inputs } = this.#programOf(groupOf(request));
    const emitted = { code: "", map: "", inputs };
    program.emit(program.getSourceFile(request.source.path), (name, text) => {
      emitted[name.endsWith(".map") ? "map" : "code"] = text;
    });
    return emitted;
  }

  #createProgram(group: string): TypedProgram {
    const members = this.#requests.filter((one) => groupOf(one) === group);
    const request = members[0]!;
    const texts = new Map(this.#requests.map(({ source }) => [source.path, source.text]));
    const ts = loadTypeScript();
    const options = convertOptions(request);
    const compilerHost = ts.createCompilerHost(options);
    const inputs: Record<string, string> = {};
    const libraries = compilerHost.getDefaultLibLocation!();
    compilerHost.jsDocParsingMode = ts.JSDocParsingMode.ParseNone;
    compilerHost.readFile = (path) => {
      const text = texts.get(path) ?? ts.sys.readFile(path);
      if (text !== undefined && !path.startsWith(libraries)) inputs[path] = digest(text);
      return text;
    };
    const parse = compilerHost.getSourceFile.bind(compilerHost);
    compilerHost.getSourceFile = (path, ...rest) => {
      if (!path.startsWith(libraries)) return parse(path, ...rest);
      if (!this.#libraries.has(path)) this.#libraries.set(path, parse(path, ...rest));
      return this.#libraries.get(path);
    };
    const { path } = request.tsconfig;
    const parseHost = { ...ts.sys, onUnRecoverableConfigFileDiagnostic: () => {} };
    const included = (path && ts.getParsedCommandLineOfConfigFile(path, {}, parseHost)?.fileNames) || [];
    // The project's declaration files are included, since they may declare global names that no import leads to.
    const roots = [
      ...members.map(({ source }) => source.path),
      ...included.filter((name) => /\.d\.[cm]?ts$/.test(name)),
    ];
    return { program: ts.createProgram(roots, options, compilerHost), inputs };
  }
}

/** Requests in one group can share a program. */
function groupOf({ tsconfig, module, withTypes }: TscRequest): string {
  return `${tsconfig.path} ${module} ${withTypes}`;
}

function transpile(request: TscRequest): EmitOutput {
  const options = { fileName: request.source.path, compilerOptions: convertOptions(request) };
  const { outputText, sourceMapText } = loadTypeScript().transpileModule(request.source.text, options);
  return { code: outputText, map: sourceMapText!, inputs: {} };
}

function optionsOf({ tsconfig, module }: TscRequest): Record<string, unknown> {
  const { jsx, paths, baseUrl, types, customConditions } = tsconfig.options;
  return {
    // These are the project's options that change what the code does.
    ...runtimeOptions(tsconfig),
    // Node cannot run JSX that is preserved.
    jsx: /^react(-jsx|-jsxdev)?$/i.test(String(jsx)) ? jsx : "react-jsx",
    // The newest target for which decorators and `using` are compiled to what Node 20 runs.
    target: "es2022",
    lib: ["esnext"],
    module,
    moduleResolution: module === "node16" ? "node16" : "bundler",
    ...{ paths, baseUrl, types, customConditions },
    // Files that are compiled without types read a const enum as an ordinary one.
    preserveConstEnums: true,
    sourceMap: true,
    noCheck: true,
  };
}

function convertOptions(request: TscRequest): TypeScript.CompilerOptions {
  return loadTypeScript().convertCompilerOptionsFromJson(optionsOf(request), "/", request.tsconfig.path).options;
}
