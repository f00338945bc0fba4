// Finds the settings that govern a source file: its nearest tsconfig.json and package.json. `Resolver` and `build.ts`
// call it. The usual libraries for tsconfig.json throw when a base (a file named in `extends`) is missing, which is
// normal after `npm ci --omit=dev`.
import { existsSync, readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import type * as Jsonc from "jsonc-parser";
import type * as OxcResolver from "oxc-resolver";
import { memoize } from "../../values/memoize.ts";

const require = createRequire(import.meta.url);

/** `compilerOptions` as written, with `baseUrl` and the targets of `paths` made absolute. */
export interface CompilerOptions {
  [name: string]: unknown;
  module?: string;
  target?: string;
  baseUrl?: string;
  paths?: Record<string, string[]>;
}

export interface Tsconfig {
  path?: string;
  options: CompilerOptions;
  /** An `extends` target that was not found. */
  missingBase?: string;
  /** The file among this one and its bases that is not valid JSON. */
  invalidFile?: string;
}

interface TsconfigJson {
  extends?: string | string[];
  compilerOptions?: CompilerOptions;
  files?: string[];
  include?: string[];
  references?: { path: string }[];
}

/** Each settings file is read once for each instance. */
export class Project {
  readonly #tsconfigIn = memoize((folder: string): Tsconfig => {
    const nearest = findUp(folder, "tsconfig.json");
    return nearest ? readTsconfig(followReferences(nearest, folder)) : { options: {} };
  });
  readonly #packagePathIn = memoize((folder: string) => findUp(folder, "package.json"));

  tsconfigOf(file: string): Tsconfig {
    return this.#tsconfigIn(dirname(file));
  }

  packageOf(file: string): { type?: string; version?: string; imports?: object } {
    const nearest = this.#packagePathIn(dirname(file));
    return nearest ? (require(nearest) as object) : {};
  }

  /**
   * The `imports` of the file's package.json in the form of tsconfig's `paths`. Where the target depends on a
   * condition, such as "import" or "require", all the targets are listed.
   */
  importsOf(file: string): Record<string, string[]> {
    const folder = dirname(this.#packagePathIn(dirname(file)) ?? "");
    const targetsOf = (value: unknown): string[] =>
      typeof value === "string" ? [resolve(folder, value)] : Object.values(value ?? {}).flatMap(targetsOf);
    const imports = Object.entries(this.packageOf(file).imports ?? {});
    return Object.fromEntries(imports.map(([pattern, value]) => [pattern, targetsOf(value)]));
  }

  /** The version of the installed package that holds the file. */
  versionOf(file: string): string | undefined {
    const root = packageFolderOf(file);
    return root && this.packageOf(join(root, "package.json")).version;
  }
}

/** The folder of the installed package that holds the file. */
export function packageFolderOf(file: string): string | undefined {
  return /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0];
}

/**
 * Whether class fields are defined, as in JavaScript, or assigned in the constructor, as in older TypeScript. By
 * default, they are assigned for targets before ES2022.
 */
export function definesClassFields({ useDefineForClassFields, target = "" }: CompilerOptions): boolean {
  return (useDefineForClassFields as boolean | undefined) ?? !/^es(3|5|6|201\d|202[01])$/i.test(target);
}

/** The options of a tsconfig that change what the code does. The others are about checks and output files. */
export function runtimeOptions({ options }: Tsconfig): Record<string, unknown> {
  const names = [
    ...["experimentalDecorators", "emitDecoratorMetadata", "strict", "strictNullChecks", "esModuleInterop"],
    ...["jsx", "jsxFactory", "jsxFragmentFactory", "jsxImportSource", "reactNamespace"],
    ...["verbatimModuleSyntax", "isolatedModules"],
  ];
  const chosen = Object.fromEntries(names.map((name) => [name, options[name]]));
  return { ...chosen, useDefineForClassFields: definesClassFields(options) };
}

/** Neither Node nor `tsc` lets a project's settings reach into its installed packages. */
function findUp(folder: string, name: string): string | undefined {
  if (folder.endsWith("/node_modules")) return undefined;
  if (existsSync(join(folder, name))) return join(folder, name);
  return dirname(folder) === folder ? undefined : findUp(dirname(folder), name);
}

/** Reads JSON with comments. Returns undefined if it is not valid. */
function readJson<T>(path: string): T | undefined {
  const errors: Jsonc.ParseError[] = [];
  const text = new TextDecoder().decode(readFileSync(path));
  const options = { allowTrailingComma: true, allowEmptyContent: true };
  const value = (require("jsonc-parser") as typeof Jsonc).parse(text, errors, options) as T | undefined;
  return errors.length > 0 ? undefined : (value ?? ({} as T));
}

/** A tsconfig.json with `"files": []` only lists others. The one that includes the folder then applies. */
function followReferences(path: string, folder: string): string {
  const { files, include, references = [] } = readJson<TsconfigJson>(path) ?? {};
  if (files?.length !== 0 || include?.length) return path;
  for (const reference of references) {
    const named = resolve(dirname(path), reference.path);
    const other = statSync(named, { throwIfNoEntry: false })?.isFile() ? named : join(named, "tsconfig.json");
    if (!existsSync(other)) continue;
    const patterns = readJson<TsconfigJson>(other)?.include ?? ["."];
    const roots = patterns.map((pattern) => resolve(dirname(other), pattern.replace(/[*?].*/, "")));
    if (roots.some((root) => `${folder}/`.startsWith(`${root}/`))) return other;
  }
  return path;
}

/** Reads a tsconfig with its bases. Later files override the options of earlier ones. */
function readTsconfig(path: string): Tsconfig {
  const config: Tsconfig = { path, options: {} };
  const absolute = (folder: string, target: string): string =>
    resolve(folder, target.replace("${configDir}", dirname(path)));
  let pathsFolder = dirname(path);

  const merge = (file: string, chain: string[]): void => {
    const json = chain.includes(file) ? {} : readJson<TsconfigJson>(file);
    if (!json) config.invalidFile = file;
    for (const base of [json?.extends ?? []].flat()) {
      const found = findBase(dirname(file), base);
      if (found) merge(found, [...chain, file]);
      else config.missingBase = base;
    }
    const own = json?.compilerOptions ?? {};
    Object.assign(config.options, own);
    if (own.baseUrl) config.options.baseUrl = absolute(dirname(file), own.baseUrl);
    if (own.paths) pathsFolder = dirname(file);
  };
  merge(path, []);

  const { paths, baseUrl } = config.options;
  for (const pattern in paths)
    paths[pattern] = paths[pattern]!.map((target) => absolute(baseUrl ?? pathsFolder, target));
  return config;
}

/** Resolves the target of `extends` as `tsc` does. */
function findBase(folder: string, base: string): string | undefined {
  const { ResolverFactory } = require("oxc-resolver") as typeof OxcResolver;
  const files = { extensions: [".json"], mainFields: ["tsconfig"], mainFiles: ["tsconfig"] };
  return new ResolverFactory({ ...files, conditionNames: ["node", "require", "types"] }).sync(folder, base).path;
}
