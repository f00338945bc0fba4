// Writes facades: small ES modules through which an ES module imports what only CommonJS has, such as a CommonJS file's
// exports or `require`. `link.ts` and `import-hooks.ts` call it.
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import type { CompiledModule } from "./snapshot.ts";

const quote = JSON.stringify;

function requireFrom(path: string): string {
  return `import { createRequire } from "node:module"; const require = createRequire(${quote(path)});`;
}

/**
 * Returns a facade that exports the `exportNames` of a CommonJS or JSON file. The facade uses `require`, so the file is
 * still loaded only once. In the generated code, `all` is the file's `module.exports`.
 */
export function importFacade(path: string, { exportNames }: Pick<CompiledModule, "exportNames">): string {
  const named = exportNames.map(
    (name, index) => `const v${index} = all[${quote(name)}]; export { v${index} as ${quote(name)} };`,
  );
  // With "default" among the names, the default export is that property and not the whole of `module.exports`.
  const whole = exportNames.includes("default") ? "" : "export default all;";
  return [requireFrom(path), `const all = require(${quote(path)});`, whole, ...named].join("\n");
}

/** The source of a helper that builds the object for `import * as name`, as `tsc` does when it compiles to CommonJS. */
export const namespaceFunction = `function __namespace$(all) { if (all?.__esModule) return all; const copy = {};
  for (const name of Object.getOwnPropertyNames(all ?? {}))
    if (name !== "default") Object.defineProperty(copy, name, { enumerable: true, get: () => all[name] });
  return Object.assign(copy, { default: all }); }`;

/** One import statement of an ES module (the `importer`). Its target, the imported file, is CommonJS or JSON. */
export interface NamedImport {
  importer: string;
  /** How an error names the target. */
  label: string;
  names: string[];
  /** The names that Node finds in the target. Any other name must be there once the target has run. */
  knownNames: string[];
  /** The default export is the `default` property of a file that was compiled from an ES module. */
  unwrapsDefault: boolean;
}

/**
 * Exports exactly the names that one import statement asks for. Node finds only the names that it can see in the source
 * text, which leaves out all of lodash, for example. The name `*` stands for the namespace.
 */
export function namedFacade(path: string, { importer, label, names, knownNames, unwrapsDefault }: NamedImport): string {
  const exports = [...new Set(names)].map((name, index) => {
    const exported = (value: string): string => `const v${index} = ${value}; export { v${index} as ${quote(name)} };`;
    if (name === "*") return namespaceFunction + exported("__namespace$(all)");
    if (name === "default") return exported(unwrapsDefault ? "all?.__esModule ? all.default : all" : "all");
    const property = exported(`all[${quote(name)}]`);
    if (knownNames.includes(name)) return property;
    const message = `The requested module '${label}' does not provide an export named '${name}'`;
    // Node's own error for this also starts its stack with the importing file.
    const stack = `${urlOf(importer, "")}:1\nSyntaxError: ${message}`;
    const error = `Object.assign(new SyntaxError(${quote(message)}), { stack: ${quote(stack)} })`;
    return `if (!(${quote(name)} in Object(all))) throw ${error}; ${property}`;
  });
  return [requireFrom(path), `const all = require(${quote(path)});`, ...exports].join("\n");
}

/** Exports `require`, `__filename` and `__dirname` for an ES module that uses them. */
export function variablesFacade(path: string): string {
  const variables = `export const __filename = ${quote(path)}, __dirname = ${quote(dirname(path))};`;
  return `${requireFrom(path)} ${variables} export { require };`;
}

export function dataUrl(source: string): string {
  return `data:text/javascript;base64,${Buffer.from(source).toString("base64")}`;
}

/**
 * Returns the file's URL. It keeps any query (`?…`) of the import's specifier, because Node loads a module once for
 * each query.
 */
export function urlOf(path: string, specifier: string): string {
  return pathToFileURL(path).href + (/\?.*/.exec(specifier)?.[0] ?? "");
}
