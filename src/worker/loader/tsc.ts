// Compiles files with the TypeScript compiler, through the cache. The builder sends here every file that needs more
// than its types removed. The compiler is loaded only on a miss. It never checks types.
import { createRequire } from "node:module";
import type TypeScript from "typescript";
import { digest } from "../../values/names.ts";
import { CompileCache, type CompilerOutput } from "./cache.ts";
import { runtimeOptions, type Tsconfig } from "./project.ts";
import type { SourceFile } from "./sources.ts";

const require = createRequire(import.meta.url);
const loadTypeScript = (): typeof TypeScript => require("typescript") as typeof TypeScript;

export interface TscRequest {
  source: SourceFile;
  tsconfig: Tsconfig;
  /** `node16` is CommonJS in which `import()` stays as it is. */
  module: "preserve" | "commonjs" | "node16";
  withTypes: boolean;
}

/** Compiles the jobs of one snapshot. Those that need types share a program, which is what takes the time. */
export class Tsc {
  readonly #requests: TscRequest[];
  readonly #sources: Map<string, SourceFile>;
  readonly #cache = new CompileCache();
  /** The standard library is parsed once, however many programs there are. */
  readonly #libraries = new Map<string, TypeScript.SourceFile | undefined>();
  readonly #programs = new Map<string, { program: TypeScript.Program; inputs: Record<string, string> }>();

  constructor(requests: TscRequest[], sources: Map<string, SourceFile>) {
    this.#requests = requests;
    this.#sources = sources;
  }

  compile(request: TscRequest): CompilerOutput {
    const { path, text, edges } = request.source;
    const { version } = require("typescript/package.json") as { version: string };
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
    const groupOf = ({ tsconfig, module, withTypes }: TscRequest): string => `${tsconfig.path} ${module} ${withTypes}`;
    const group = groupOf(request);
    if (!this.#programs.has(group)) {
      const roots = this.#requests.filter((other) => groupOf(other) === group).map(({ source }) => source.path);
      this.#programs.set(group, this.#createProgram(request, roots));
    }
    const { program, inputs } = this.#programs.get(group)!;
    const emitted = { code: "", map: "", inputs };
    program.emit(program.getSourceFile(request.source.path), (name, text) => {
      emitted[name.endsWith(".map") ? "map" : "code"] = text;
    });
    return emitted;
  }

  #createProgram(
    request: TscRequest,
    roots: string[],
  ): { program: TypeScript.Program; inputs: Record<string, string> } {
    const ts = loadTypeScript();
    const options = convertOptions(request);
    const host = ts.createCompilerHost(options);
    const inputs: Record<string, string> = {};
    const libraries = host.getDefaultLibLocation!();
    host.jsDocParsingMode = ts.JSDocParsingMode.ParseNone;
    host.readFile = (path) => {
      const text = this.#sources.get(path)?.text ?? ts.sys.readFile(path);
      if (text !== undefined && !path.startsWith(libraries)) inputs[path] = digest(text);
      return text;
    };
    const parse = host.getSourceFile.bind(host);
    host.getSourceFile = (path, ...rest) => {
      if (!path.startsWith(libraries)) return parse(path, ...rest);
      if (!this.#libraries.has(path)) this.#libraries.set(path, parse(path, ...rest));
      return this.#libraries.get(path);
    };
    const parseHost = { ...ts.sys, onUnRecoverableConfigFileDiagnostic: () => {} };
    const parsed = request.tsconfig.path
      ? ts.getParsedCommandLineOfConfigFile(request.tsconfig.path, {}, parseHost)
      : undefined;
    const declarations = parsed?.fileNames.filter((path) => /\.d\.[cm]?ts$/.test(path)) ?? [];
    return { program: ts.createProgram([...roots, ...declarations], options, host), inputs };
  }
}

interface EmitOutput {
  code: string;
  map: string;
  inputs: Record<string, string>;
}

function transpile(request: TscRequest): EmitOutput {
  const { path: fileName, text } = request.source;
  const { outputText, sourceMapText } = loadTypeScript().transpileModule(text, {
    fileName,
    compilerOptions: convertOptions(request),
  });
  return { code: outputText, map: sourceMapText!, inputs: {} };
}

function optionsOf({ tsconfig, module }: TscRequest): Record<string, unknown> {
  const { jsx, paths, baseUrl, types, customConditions } = tsconfig.options;
  return {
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
  const { options } = loadTypeScript().convertCompilerOptionsFromJson(optionsOf(request), "/", request.tsconfig.path);
  return options;
}
