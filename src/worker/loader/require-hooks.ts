// Makes `require` load the project's files from the `ModuleRegistry`, which holds their compiled code. `loader.ts`
// installs these hooks. Node 20 has no public hooks for `require`, so this uses the two extension points that all such
// loaders use: `Module._resolveFilename` and `require.extensions`.
import Module, { createRequire } from "node:module";
import { urlOf } from "./facade.ts";
import type { ModuleRegistry } from "./registry.ts";
import { compiledExtensions, type CompiledModule } from "./snapshot.ts";

interface LoadingModule extends NodeJS.Module {
  _compile(code: string, filename: string, format: "module" | "commonjs"): void;
}

const internals = Module as unknown as {
  _resolveFilename: (request: string, parent?: NodeJS.Module, isMain?: boolean, options?: object) => string;
  _load: (request: string, parent: null, isMain: boolean) => unknown;
  _extensions: Record<string, (module: LoadingModule, filename: string) => void>;
};

export function hookRequire(registry: ModuleRegistry): void {
  const { _resolveFilename: resolveFilename, _extensions: extensions } = internals;
  internals._resolveFilename = (request, parent, isMain, options) => {
    if (Object.hasOwn(registry.snapshot.modules, request)) return request;
    // `require.resolve(name, { paths })` names its own folders to search, so it is left to Node.
    const hasOwnPaths = !!options && "paths" in options && !!options.paths;
    const path = hasOwnPaths ? undefined : registry.resolve(request, parent?.filename ?? "", "require");
    return path ?? resolveFilename.call(Module, request, parent, isMain, options);
  };
  for (const extension of [...compiledExtensions, ".json", ".js"]) {
    const nodeLoader = extensions[extension] ?? extensions[".js"]!;
    extensions[extension] = (module, path) => {
      const compiled = registry.load(path);
      if (!compiled) return nodeLoader(module, path);
      if (compiled.format === "json") return void (module.exports = parseJson(compiled.code, path));
      if (compiled.format === "commonjs") return module._compile(compiled.code, path, "commonjs");
      // The file is an ES module.
      requireImports(path, compiled, registry);
      try {
        module._compile(compiled.code, path, "module");
      } catch (error) {
        // When an import names something that is not exported, `import` starts the error's stack with the file, and
        // `require` does not. The file is added here, so that the message for the user can name it.
        if (error instanceof SyntaxError && error.stack?.startsWith("SyntaxError: The requested module"))
          error.stack = `${urlOf(path, "")}:1\n${error.stack}`;
        throw error;
      }
    };
  }
}

export function requireAsMain(path: string): void {
  internals._load(path, null, true);
}

function parseJson(text: string, path: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new SyntaxError(`${path}: ${(error as Error).message}`, { cause: error });
  }
}

/**
 * When Node 20 requires an ES module, it loads that module's imports without any hook, but it does find those that are
 * loaded already. So they are loaded first, in the order in which Node would run them.
 */
function requireImports(path: string, { staticImports, links }: CompiledModule, registry: ModuleRegistry): void {
  const require = createRequire(path);
  staticImports.forEach((specifier, index) => {
    // This is the file that the import stands for. It is not set where Node finds the file without help.
    const target = links.import[specifier];
    if (target && target in registry.snapshot.modules) return void require(target);
    // A package is loaded through a generated module that only imports it. That module is in the same folder, so it
    // gets the same file.
    const importer = new Module(path) as LoadingModule;
    const request = target ? urlOf(target, specifier) : specifier;
    importer._compile(`import ${JSON.stringify(request)};`, `${path}${importerSuffix}${index}`, "module");
  });
}

/** Marks the names of the modules that `requireImports` generates, since Node's errors may show them. */
export const importerSuffix = ".import-";
