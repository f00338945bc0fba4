// Lists the possible values of a computed import specifier, such as `./plugins/${name}.js`. `readSources` calls this,
// so that those files are compiled at the start and count in the hash of the code, like any others.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { isCode, type Resolver } from "./resolver.ts";

/** Marks an unknown part of a pattern. No file name holds this character. */
const wildcard = "\0";

/** A pattern that matches more files than this is treated like one that matches none, to keep the start fast. */
const matchesMax = 200;

/**
 * Returns the specifiers that the import may have. `pieces` are its known parts, such as `["./plugins/", ".js"]`, and
 * `parent` is the importing file. Some of the results may lead to no file.
 */
export function matchPattern(pieces: string[], parent: string, resolver: Resolver): string[] {
  // Without a known folder at its start, the specifier could name anything.
  if (!pieces[0]!.includes("/")) return [];
  // These are absolute paths, with aliases such as tsconfig's `paths` applied.
  const candidates = resolver.candidatePaths(pieces.join(wildcard), parent);
  const files = candidates.flatMap((path) => (path.includes(wildcard) ? matchFiles("/", path.split("/"), []) : []));
  if (files.length > matchesMax) return [];
  // `String.raw` puts the matched parts between the known pieces.
  return [...new Set(files.flat().map((parts) => String.raw({ raw: pieces }, ...parts)))];
}

/** The values of a pattern's unknown parts, once for each way to spell a file's name. */
type PatternMatch = string[][];

/** Finds the files below `folder` that match the remaining segments. `parts` are the unknown parts found so far. */
function matchFiles(folder: string, [segment, ...rest]: string[], parts: string[]): PatternMatch[] {
  if (segment === undefined) return [[parts]];
  if (!existsSync(`${folder}/`)) return [];
  if (!segment.includes(wildcard)) return matchFiles(join(folder, segment), rest, parts);
  const literals = segment.split(wildcard).map((text) => text.replace(/\W/g, "\\$&"));
  const pattern = new RegExp(`^${literals.join("(.*)")}$`);
  const match = (names: string[]): PatternMatch =>
    names.flatMap((name) => {
      const found = pattern.exec(name);
      return found ? [[...parts, ...found.slice(1)]] : [];
    });
  return namesIn(folder).flatMap((name) => {
    const path = join(folder, name);
    if (rest.length > 0) return match([name]).flatMap((found) => matchFiles(path, rest, found));
    const found = match(spellingsOf(name));
    return found.length > 0 ? [found] : [];
  });
}

/** The ways in which an import may name the file. A name with no extension may be a folder with an index file. */
function spellingsOf(name: string): string[] {
  if (!name.includes(".")) return [name];
  if (!isCode(name) || /\.d\.[cm]?ts$/.test(name)) return [];
  return [name, name.replace(/\.([cm]?)[jt]sx?$/, ".$1js"), name.replace(/\.\w+$/, "")];
}

function namesIn(folder: string): string[] {
  try {
    const names = readdirSync(folder).sort();
    return names.filter((name) => name !== "node_modules" && !name.startsWith("."));
  } catch {
    // The import itself reports a folder that cannot be read.
    return [];
  }
}
