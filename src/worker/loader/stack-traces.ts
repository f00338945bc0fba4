// Makes stack traces name the lines of the source, and not those of the compiled code. `loader.ts` installs it. Node's
// own support for source maps would also read the map of every package as it loads, which slows the start of each
// worker.
import { SourceMap, type SourceMapPayload } from "node:module";
import { fileURLToPath } from "node:url";
import type { CodeSnapshot } from "./snapshot.ts";

/** `modules` holds the project's compiled files by path. Each has the `mappings` field of its source map. */
export function mapStackTraces({ modules }: CodeSnapshot): void {
  const maps = new Map<string, SourceMap>();
  const frameOf = (site: NodeJS.CallSite): string => {
    const frame = String(site);
    const name = site.getFileName() ?? "";
    const path = name.startsWith("file:") ? fileURLToPath(name) : name;
    const { mappings } = modules[path] ?? {};
    if (!mappings) return frame;
    if (!maps.has(path)) maps.set(path, new SourceMap({ mappings, sources: [path] } as SourceMapPayload));
    const [line, column] = [site.getLineNumber() ?? 1, site.getColumnNumber() ?? 1];
    // A stack trace counts lines and columns from 1, and a source map counts them from 0.
    const origin = maps.get(path)!.findEntry(line - 1, column - 1);
    if (!("originalLine" in origin)) return frame;
    const location = `${path}:${origin.originalLine + 1}:${origin.originalColumn + 1}`;
    return frame.replace(`${name}:${line}:${column}`, () => location);
  };

  const previous = Error.prepareStackTrace as ((error: Error, sites: NodeJS.CallSite[]) => unknown) | undefined;
  Error.prepareStackTrace = (error, sites): unknown => {
    const stack = previous?.(error, sites) ?? [Error.prototype.toString.call(error), ...sites].join("\n    at ");
    if (typeof stack !== "string") return stack;
    return sites.reduce((text, site) => text.replace(String(site), () => frameOf(site)), stack);
  };
}
