// Says whose code a file is, and makes the paths in a key independent of where the project is.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { packageFolderOf } from "../loader/project.ts";
import { ownRoot } from "../loader/resolver.ts";

export type Origin = { kind: "project" | "flyball" | "node" } | { kind: "package"; folder: string };

export class ProjectFolder {
  readonly path: string;
  /** Matches the folder in a path or a URL, but not a neighbour whose name starts with the folder's name. */
  readonly #pattern: RegExp;

  constructor(path: string) {
    this.path = path;
    const spellings = [path, pathToFileURL(path).pathname].map((text) => text.replace(/\W/g, "\\$&"));
    this.#pattern = new RegExp(`(?<![\\w.-])(?:${spellings.join("|")})(?![\\w.-])`, "g");
  }

  /** A linked or workspace package has its real path outside `node_modules`, so it counts as the project's code. */
  originOf(script: string): Origin {
    if (script.startsWith("node:")) return { kind: "node" };
    if (script.startsWith(ownRoot)) return { kind: "flyball" };
    const folder = packageFolderOf(script);
    return folder && folder !== this.path ? { kind: "package", folder } : { kind: "project" };
  }

  /** A path in the project starts at its folder, and any other stays absolute. */
  shorten(path: string): string {
    return path.startsWith(`${this.path}/`) ? path.slice(this.path.length + 1) : path;
  }

  /** Replaces the folder's path wherever the text has it. */
  hideIn(text: string): string {
    return this.path === "/" || !text.includes("/") ? text : text.replace(this.#pattern, "\0project");
  }
}

/**
 * The folder that moves when the project of a workflow file moves: the nearest with a package.json or a git repository,
 * or else the current folder if the file is in it, or else the file's own.
 */
export function projectFolderOf(file: string): string {
  for (let folder = dirname(file); folder !== "/"; folder = dirname(folder))
    if (existsSync(join(folder, "package.json")) || existsSync(join(folder, ".git"))) return folder;
  return file.startsWith(`${process.cwd()}/`) ? process.cwd() : dirname(file);
}
