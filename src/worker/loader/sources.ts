// Reads and parses the entry files and every file that they reach through static imports, `import()` and `require()`.
// `build.ts` calls this as the first stage of compiling a user's project.
import { readFileSync } from "node:fs";
import { matchPattern } from "./patterns.ts";
import type { Resolution, Resolver } from "./resolver.ts";
import { parseFile, type SyntaxFeature, type ModuleRequest, type ParsedFile } from "./syntax.ts";

export interface SourceFile {
  path: string;
  text: string;
  readAt: number;
  /** Absent for a JSON file. */
  syntax?: ParsedFile;
  /**
   * The file's imports, each with the file that it resolves to. A specifier that is computed at run time has an edge
   * for each file that it may name. `via` is the syntax of the import, and `isLazy` says that it may run long after the
   * file has loaded.
   */
  edges: (Resolution & Omit<ModuleRequest, "pieces"> & { specifier: string })[];
  /** The files that it imports from the project itself (`isProject`), and not from installed packages. */
  dependencies: string[];
}

/** The source files by their real paths. */
export type Sources = Map<string, SourceFile>;

/** Whether the file has any of these constructs, such as "decorators" or "top-level await". */
export function hasFeature({ syntax }: SourceFile, ...features: SyntaxFeature[]): boolean {
  return features.some((feature) => syntax?.features.has(feature));
}

/** Files for which `isKnown` holds are left out, and their imports are not followed. */
export function readSources(entries: string[], resolver: Resolver, isKnown: (path: string) => boolean): Sources {
  const sources: Sources = new Map();
  const queue = new Set(entries);
  for (const path of queue) {
    if (isKnown(path)) continue;
    const readAt = Date.now();
    const text = new TextDecoder().decode(readFileSync(path));
    const syntax = path.endsWith(".json") ? undefined : parseFile(path, text);
    // `pieces` are the known parts of a specifier. A plain specifier has one, and a computed specifier has several.
    const edges = (syntax?.requests ?? []).flatMap(({ pieces, via, isLazy }) =>
      (pieces.length === 1 ? pieces : matchPattern(pieces, path, resolver)).map((specifier) => {
        const resolution = resolver.resolve(specifier, path, via === "require()" ? "require" : "import");
        return { specifier, via, isLazy, ...resolution };
      }),
    );
    // JSON that a task loads is data, which an earlier task may have written. It is read when it is asked for.
    const code = edges.filter((edge) => edge.isProject && !(edge.isLazy && edge.path!.endsWith(".json")));
    const dependencies = [...new Set(code.map((edge) => edge.path!))];
    for (const dependency of dependencies) queue.add(dependency);
    sources.set(path, { path, text, readAt, syntax, edges, dependencies });
  }
  return sources;
}
