// Identifies an installed package by its version and those of all that it depends on. A package whose version says
// nothing about its code, because it is linked or patched, is identified by its files.
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { memoize } from "../../values/memoize.ts";
import { digest } from "../../values/names.ts";
import { isCode } from "../loader/resolver.ts";
import type { Link, Piece } from "./piece.ts";

interface Manifest {
  name?: string;
  version?: string;
  dependencies?: object;
  optionalDependencies?: object;
  peerDependencies?: object;
  os?: unknown;
  cpu?: unknown;
}

const manifestOf = memoize((folder: string): Manifest => {
  const path = join(folder, "package.json");
  return existsSync(path) ? (JSON.parse(new TextDecoder().decode(readFileSync(path))) as Manifest) : {};
});

/** `folder` is a real path. */
export const packagePiece = memoize((folder: string): Piece => {
  const { name, version, dependencies, optionalDependencies = {}, peerDependencies } = manifestOf(folder);
  const names = Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies }).sort();
  const links = names.flatMap((dependency): Link[] => {
    const found = findPackage(dependency, folder);
    if (!found) return [];
    // A build for one platform has its parent's version, and would make the key differ between machines.
    const { os, cpu } = manifestOf(found);
    return dependency in optionalDependencies && (os ?? cpu) ? [] : [{ target: () => packagePiece(found) }];
  });
  // pnpm copies a local or patched package into a folder whose name says so.
  const isReleased = folder.includes("/node_modules/") && !/\/\.pnpm\/[^/]*(@file\+|patch_hash)/.test(folder);
  return {
    name: `the package "${name ?? folder.split("/node_modules/").at(-1)}"`,
    digest: digest(name, version, version && isReleased ? "" : codeFilesIn(folder)),
    links,
  };
});

const findIn = memoize((path: string) => (existsSync(path) ? realpathSync.native(path) : undefined));

/** Finds a package as Node does, in the `node_modules` of the folder and of each folder above it. */
export function findPackage(name: string, folder: string): string | undefined {
  const found = findIn(join(folder, "node_modules", name));
  return found ?? (dirname(folder) === folder ? undefined : findPackage(name, dirname(folder)));
}

/** The names and hashes of the code files in a folder and below it. */
function codeFilesIn(folder: string): unknown[] {
  const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  return entries.flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.name === "node_modules" || entry.name.startsWith(".")) return [];
    if (entry.isDirectory()) return [[entry.name, codeFilesIn(path)]];
    const isRun = entry.isFile() && (isCode(path) || /\.(node|wasm)$/.test(path));
    return isRun ? [[entry.name, createHash("sha256").update(readFileSync(path)).digest("hex")]] : [];
  });
}
