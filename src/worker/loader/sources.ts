// Reads and parses the entry files and every file that they reach through static imports, `import()` and `require()`.
// `build.ts` calls this as the first stage of building a snapshot.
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
  /** The file's imports, each with the file that it resolves to. A computed specifier has an edge for each match. */
  edges: (Resolution & Omit<ModuleRequest, "pieces"> & { specifier: string })[];
  /** The project's files that it names. */
  dependencies: string[];
}

/** The source files by their real paths. */
export type Sources = Map<string, SourceFile>;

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
