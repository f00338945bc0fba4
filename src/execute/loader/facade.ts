// Small ES modules that the loader writes itself. They give an ES module what only CommonJS has.
import { pathToFileURL } from "node:url";
import type { CompiledModule } from "./snapshot.ts";

const quote = JSON.stringify;

function requireFrom(path: string): string {
  return `import { createRequire } from "node:module"; const require = createRequire(${quote(path)});`;
}

/** Lets an ES module import a CommonJS or JSON file. It goes through `require`, so the file is still loaded once. */
export function importFacade(path: string, { exportNames }: Pick<CompiledModule, "exportNames">): string {
  const named = exportNames.map(
    (name, index) => `const v${index} = all[${quote(name)}]; export { v${index} as ${quote(name)} };`,
  );
  // With "default" among the names, the default export is that property and not the whole of `module.exports`.
  const whole = exportNames.includes("default") ? "" : "export default all;";
  return [requireFrom(path), `const all = require(${quote(path)});`, whole, ...named].join("\n");
}

/** Exports `require`, `__filename` and `__dirname` for an ES module that uses them. */
export function variablesFacade(path: string, folder: string): string {
  const variables = `export const __filename = ${quote(path)}, __dirname = ${quote(folder)};`;
  return `${requireFrom(path)} ${variables} export { require };`;
}

export function dataUrl(source: string): string {
  return `data:text/javascript;base64,${Buffer.from(source).toString("base64")}`;
}

/** Keeps the specifier's query, because Node loads a module once for each query. */
export function urlOf(path: string, specifier: string): string {
  return pathToFileURL(path).href + (/\?.*/.exec(specifier)?.[0] ?? "");
}
