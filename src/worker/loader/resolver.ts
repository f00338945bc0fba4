// Finds the file that an import specifier in a project's file stands for, by the rules of Node and of TypeScript
// together. `build.ts` creates the resolver. A package that Node can find without help is left to Node.
//
// `parent` is the importing file, and a request's `kind` is "import" or "require". The search itself is done by the
// library `oxc-resolver`.
import { createRequire, isBuiltin } from "node:module";
import { dirname, extname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type * as OxcResolver from "oxc-resolver";
import { memoize } from "../../values/memoize.ts";
import { customConditions } from "../node-flags.ts";
import { Project, type CompilerOptions } from "./project.ts";
import { compiledExtensions, needsCompiler, type RequestKind } from "./snapshot.ts";

export interface Resolution {
  /** The real path, if there is such a file. */
  path?: string;
  /** The file is the project's own code, and not that of an installed package. */
  isProject?: boolean;
  /** Node finds the same file from the specifier as it is written. */
  nodeCanResolve?: boolean;
}

// `import` would first scan this CommonJS package for its exports, which takes longer than loading it.
const loadOxcResolver = (): typeof OxcResolver => createRequire(import.meta.url)("oxc-resolver") as typeof OxcResolver;

/** The folder of Flyball's own code. */
export const ownRoot = fileURLToPath(new URL("../../", import.meta.url));
/**
 * An import of "flyball" gives the copy that runs the workflow, so a file with no `node_modules` runs under a global
 * install.
 */
const ownEntries = new Map([
  ["flyball", "index.js"],
  ["flyball/nats", "nats/index.js"],
  ["flyball/planner", "planner/index.js"],
  ["flyball/testing", "testing/index.js"],
]);

const typeScriptFor = { ".js": [".ts", ".tsx"], ".jsx": [".tsx"], ".mjs": [".mts"], ".cjs": [".cts"] };

export function isCode(path: string): boolean {
  return needsCompiler(path) || [".js", ".mjs", ".cjs", ".json"].includes(extname(path));
}

export class Resolver {
  readonly project = new Project();
  readonly #base = new (loadOxcResolver().ResolverFactory)({});
  /**
   * Gives the resolver for a kind of request and a set of rules. All these resolvers share one cache of the file
   * system.
   */
  readonly #resolverFor = memoize((kind: RequestKind) => {
    const conditionNames = ["node", "node-addons", "module-sync", kind, ...customConditions()];
    return memoize((rules: ResolveRules) => this.#base.cloneWithOptions({ conditionNames, ...optionsOf(rules, kind) }));
  });

  resolve(specifier: string, parent: string, kind: RequestKind): Resolution {
    const own = ownEntries.get(specifier);
    if (own) return { path: ownRoot + own };
    // Node handles its built-in modules, and URLs with any scheme but `file:`.
    if (isBuiltin(specifier) || /^(?!file:)[a-z][\w+.-]*:/i.test(specifier)) return { nodeCanResolve: true };

    const find = (request: string, rules: ResolveRules, requestKind = kind): string | undefined =>
      this.#resolverFor(requestKind)(rules).sync(dirname(parent), request).path;
    // `needsCompiler` is true for TypeScript and JSX files.
    const rules = needsCompiler(parent) ? "typescript" : "javascript";
    // The specifier is a relative path, an absolute path or a file URL.
    if (/^(\.\.?(\/|$)|\/|file:)/.test(specifier)) {
      const request = kind === "import" ? fileURLToPath(new URL(specifier, pathToFileURL(parent))) : specifier;
      // The resolver would take a `#` in a folder's name for the start of a URL fragment. A NUL before it escapes it.
      return classify(find(request.replaceAll("#", "\0#"), rules), parent, true);
    }
    for (const candidate of aliasesOf(specifier, this.project.tsconfigOf(parent).options)) {
      const path = find(candidate, rules);
      if (path) return classify(path, parent, false);
    }
    // A specifier that starts with `#` is an alias from the `imports` of package.json, and may lead to TypeScript.
    const foundByNode = find(specifier, "node");
    if (foundByNode && !specifier.startsWith("#")) {
      const found = classify(foundByNode, parent, false);
      return { ...found, nodeCanResolve: !found.isProject };
    }
    // Node would fail here. An ES module may have named a package's file without its extension, or a CommonJS file may
    // have named a package that only has exports for `import`.
    const lenientRules = specifier.startsWith("#") ? rules : "javascript";
    return classify(find(specifier, lenientRules) ?? find(specifier, lenientRules, "import"), parent, false);
  }

  /** The absolute paths that a relative specifier or an alias may stand for. No file needs to exist there. */
  candidatePaths(specifier: string, parent: string): string[] {
    if (/^\.\.?\//.test(specifier)) return [join(dirname(parent), specifier)];
    const aliases = aliasesOf(specifier, this.project.tsconfigOf(parent).options);
    return [...aliases, ...aliasesOf(specifier, { paths: this.project.importsOf(parent) })];
  }
}

/**
 * Whose rules apply. Where `a.js` and `a.ts` both exist, an import in TypeScript means `a.ts`, and one in JavaScript
 * means `a.js`.
 */
type ResolveRules = "node" | "typescript" | "javascript";

function optionsOf(rules: ResolveRules, kind: RequestKind): object {
  if (rules === "node") return { fullySpecified: kind === "import", nodePath: kind === "require" };
  const inOrder = (typeScript: string[], javaScript: string[]): string[] =>
    rules === "typescript" ? [...typeScript, ...javaScript] : [...javaScript, ...typeScript];
  const extensions = inOrder(compiledExtensions, [".js", ".json", ".node", ".mjs", ".cjs"]);
  const aliases = Object.entries(typeScriptFor).map(([ending, sources]) => [ending, inOrder(sources, [ending])]);
  return { extensions, extensionAlias: Object.fromEntries(aliases) as object };
}

/** Decides whether the file counts as the project's own, in which case the loader compiles it and keeps its code. */
function classify(path: string | undefined, parent: string, isRelative: boolean): Resolution {
  if (!path || !isCode(path) || path.startsWith(ownRoot)) return { path };
  const isInstalled = (file: string): boolean => file.includes("/node_modules/");
  // Node cannot import TypeScript, nor JSON without an attribute, even from a package.
  const needsHelp = needsCompiler(path) || path.endsWith(".json");
  return { path, isProject: !isInstalled(path) || needsHelp || (isRelative && isInstalled(parent)) };
}

/** The places that `paths` and `baseUrl` give for a specifier. An exact pattern wins, and then the longest prefix. */
function aliasesOf(specifier: string, { paths, baseUrl }: CompilerOptions): string[] {
  const [best] = Object.entries(paths ?? {})
    .flatMap(([pattern, targets]) => {
      const [prefix = "", suffix] = pattern.split("*");
      if (suffix === undefined) return pattern === specifier ? [{ rank: Number.MAX_VALUE, targets }] : [];
      if (!specifier.startsWith(prefix) || !specifier.slice(prefix.length).endsWith(suffix)) return [];
      const matched = specifier.slice(prefix.length, specifier.length - suffix.length);
      return [{ rank: prefix.length, targets: targets.map((target) => target.replace("*", () => matched)) }];
    })
    .sort((a, b) => b.rank - a.rank);
  return best?.targets ?? (baseUrl ? [join(baseUrl, specifier)] : []);
}
