// The files that a cached task's function has read while it ran. Their paths are not known before that, so they cannot be in
// the key. The entry lists them with their states instead, and counts only while those are the same.
import { readdirSync } from "node:fs";
import { isAbsolute, normalize, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { excerpt } from "../../values/errors.ts";
import type { FileRead } from "../../workflow/cache.ts";
import type { TaskCall } from "../child/task-call.ts";
import { ownRoot } from "../loader/resolver.ts";
import { shortHash } from "./input-parts.ts";
import { folderEntriesMax, isInside, stampOf, statOf, type DiskView } from "./path-states.ts";
import type { UseListener } from "./read-log.ts";
import { projectOf, type NamedPath } from "./task-key.ts";

type ReadUse = FileRead["use"];

/** The states of a path that has no contents to compare. */
const [absent, present] = ["absent", "present"];
/** Packages count by their versions, and the system's own files change all the time. */
const ignored = /^\/(dev|proc|sys)(\/|$)|\/node_modules(\/|$)/;

function listingOf(path: string, use: ReadUse): string {
  try {
    return shortHash(
      readdirSync(path, { recursive: use === "walk", encoding: "utf8" })
        .sort()
        .join("\0"),
    );
  } catch {
    return absent;
  }
}

/** A file's state is its stamp here, which is quick to read. */
function quickStateOf(path: string, use: ReadUse): string {
  if (use === "list" || use === "walk") return listingOf(path, use);
  const stats = statOf(path);
  return !stats ? absent : use === "read" && stats.isFile() ? stampOf(stats) : present;
}

async function stateOf(path: string, use: ReadUse, disk: DiskView): Promise<string> {
  const stats = use === "read" ? statOf(path) : undefined;
  return stats?.isFile() ? disk.digestOf(path, stats) : quickStateOf(path, use);
}

function locate({ path, isInProject }: FileRead, call: Pick<TaskCall, "code">): string {
  return isInProject ? resolve(projectOf(call).path, path) : resolve(path);
}

/** Says which of the files has changed, if one has. */
export async function findReadChange(
  reads: readonly FileRead[],
  call: Pick<TaskCall, "code">,
  disk: DiskView,
): Promise<string | undefined> {
  for (const read of reads) {
    const now = await stateOf(locate(read, call), read.use, disk);
    if (now === read.state) continue;
    const verb = now === absent ? "is gone" : read.state === absent ? "is new" : "changed";
    return `the ${read.use === "list" || read.use === "walk" ? "folder" : "file"} \`${excerpt(read.path, 200)}\` ${verb}`;
  }
  return undefined;
}

/** The digests of the files, by their absolute paths. */
export function sourcesOfReads(reads: readonly FileRead[], call: Pick<TaskCall, "code">): Record<string, string> {
  const files = reads.filter(({ use, state }) => use === "read" && /^[\da-f]{64}$/.test(state));
  return Object.fromEntries(files.map((read) => [locate(read, call), read.state]));
}

export class ReadFiles {
  readonly #filesDir: string;
  /** The key holds these already. */
  readonly #named: readonly NamedPath[];
  #namedPaths: Set<string> | undefined;
  /** `given` is the path as the task wrote it, and `before` the quick state at its first use. */
  readonly #seen = new Map<string, { given: string; use: ReadUse; before: string }>();
  readonly #written = new Set<string>();

  constructor(filesDir: string, named: readonly NamedPath[]) {
    this.#filesDir = filesDir;
    this.#named = named;
  }

  readonly onUse: UseListener = (target, use) => {
    const given = normalize(target instanceof URL ? fileURLToPath(target) : String(target));
    const path = resolve(given);
    if (isInside(path, this.#filesDir) || path.startsWith(ownRoot) || ignored.test(path)) return;
    if (use === "write") return void this.#written.add(path);
    this.#namedPaths ??= new Set(this.#named.flatMap((one) => (one.digest ? one.path : [])));
    const id = `${use} ${given}`;
    if (this.#namedPaths.has(path) || this.#seen.has(id) || this.#seen.size > folderEntriesMax) return;
    this.#seen.set(id, { given, use, before: quickStateOf(path, use) });
  };

  /** Call this when the function has returned. Text says why the result must not be cached. */
  async finish(call: TaskCall, disk: DiskView): Promise<FileRead[] | string> {
    if (this.#seen.size > folderEntriesMax) return `it has used over ${folderEntriesMax} files, too many to check`;
    const reads: FileRead[] = [];
    for (const { given, use, before } of [...this.#seen.values()]) {
      const path = resolve(given);
      // What the task has written or deleted counts as the task has left it, and so does a path that it has waited for.
      let state = await stateOf(path, use, disk);
      const isOwn = state === absent || this.#written.has(path);
      if (use === "read" && !isOwn && state !== present && quickStateOf(path, use) !== before)
        return `the file ${path} changed while the task ran`;
      // A name that has appeared since the listing may be that of a new input.
      if ((use === "list" || use === "walk") && !isOwn) state = before;
      const project = projectOf(call);
      const inProject = isAbsolute(given) ? project.shorten(path) : path;
      if (inProject !== path) reads.push({ path: inProject, isInProject: true, use, state });
      // A path that comes from the input stays the same in a copy of the project.
      if (inProject === path || call.args.some((arg) => arg.includes(project.path)))
        reads.push({ path: given, use, state });
    }
    return reads;
  }
}
