// Names the folders that attempts get as `ctx.dir`. Workers create them, and nodes and prunes remove them. The layout
// is: RUN/TASK/ATTEMPT-RANDOM,   RUN/scope.NUMBER/TASK/ATTEMPT-RANDOM inside a loop or an `each`,
// and   stream-KEY/SESSION/ITEM-REPLAY/TASK/ATTEMPT-RANDOM
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { digest } from "../values/names.ts";
import { encodePart } from "./row-codec.ts";

/** Where a run keeps the folders of its attempts. */
export function runFolder(filesDir: string, runId: string, runKey = 0): string {
  return join(filesDir, digest(runId, runKey));
}

/** Records which task has published to which path, for a run and all its descendants. */
export function publishClaimsFolder(filesDir: string, rootRunId: string): string {
  return join(filesDir, "published", digest(rootRunId));
}

/** The same for all runs that were started together. */
export function groupClaimsFolder(filesDir: string, groupId: string): string {
  return join(filesDir, "published", `group-${digest(groupId)}`);
}

/** The same for a stream, whose own folder is `streamDir`. */
export function streamClaimsFolder(streamDir: string): string {
  return join(streamDir, "published");
}

/** Where a stream keeps the folders of its items. */
export function streamFolder(filesDir: string, streamKey: number): string {
  return join(filesDir, `stream-${streamKey}`);
}

/**
 * Each session of a stream has a folder of its own, so an owner that was cut off cannot touch its successor's files.
 */
export function sessionFolder(filesDir: string, streamKey: number, session: string): string {
  return join(streamFolder(filesDir, streamKey), session);
}

/**
 * Names a stream's session from the count of its sessions. `salt` is a random text that is stored with the stream, and
 * prevents a clash when two stores share a folder.
 */
export function sessionName({ sessions, salt = "" }: { sessions: number; salt?: string }): string {
  return `${sessions}-${salt}`;
}

/** The folder of one execution of an item. `replay` is how often the item has started again in this session. */
export function itemFolder(sessionDir: string, item: number, replay: number, closingId?: number): string {
  // A closing item's folder begins with the number of the input before it.
  return join(sessionDir, `${Math.floor(item)}-${closingId === undefined ? "" : `closing-${closingId}-`}${replay}`);
}

export interface TaskFolderKey {
  name: string;
  part: number | undefined;
  /** Goes up each time that the task is undone, so that a retry of the run gives the task a new folder. */
  round: number;
  undo: boolean;
  /** The run's random salt prevents a clash when two stores share a folder. */
  salt?: string;
  /** The elements and iterations that hold the task, outermost first. */
  indexes?: readonly number[];
  /** For a run's task that has `indexes`: the number of its scope, by which a loop's `keep` finds the folder. */
  scope?: number;
}

/**
 * The folder of one task's attempts. In a stream, several workers may run the same task as duplicates, and each numbers
 * its own attempts. There `copy` is the worker's id, which keeps their folders apart.
 */
export function taskFolder(parent: string, key: TaskFolderKey, copy = ""): string {
  const { name, part, round, undo, salt = "", indexes = [], scope } = key;
  const hash = digest(name, encodePart(part), round, undo, salt, copy, ...indexes).slice(0, 16);
  return join(parent, scope ? `scope.${scope}` : "", `${name.replace(/\W+/g, "-")}-${hash}`);
}

/** The number of the scope whose tasks have their folders under this name, if it is such a name. */
export function scopeOfFolder(name: string): number | undefined {
  return name.startsWith("scope.") ? Number(name.slice("scope.".length)) : undefined;
}

/** Holds the brief folders of a run or of a stream's session, whose own folder is `root`. */
export function workFolder(root: string): string {
  return join(root, "work");
}

/**
 * The start of the paths of a task's brief folders: those that go when their attempt succeeds, such as the folder of its
 * input files. They share one parent, because making and removing parents for each would cost more than a small task does.
 */
export function briefFolderPrefix(root: string, taskDir: string): string {
  return `${workFolder(root)}/${taskDir.slice(root.length + 1).replaceAll("/", ".")}.`;
}

/** `root` is the folder of the run, or of the stream's session. */
export function attemptFolders(root: string, taskDir: string): { attempt: number; path: string }[] {
  const prefix = basename(briefFolderPrefix(root, taskDir));
  const brief = listFolder(workFolder(root)).filter((name) => name.startsWith(prefix));
  return [
    ...listFolder(taskDir).map((name) => ({ attempt: parseInt(name, 10), path: join(taskDir, name) })),
    ...brief.map((name) => ({ attempt: parseInt(name.slice(prefix.length), 10), path: join(workFolder(root), name) })),
  ];
}

/** The entries of a folder that another process may remove at any moment. */
export function listFolder(folder: string): string[] {
  try {
    // Most tasks have no folder, and an error costs far more than this check.
    return existsSync(folder) ? readdirSync(folder) : [];
  } catch {
    return [];
  }
}

/** Makes a folder with its parents, although another attempt may remove one of them at any moment while it is empty. */
export function makeAttemptFolder(path: string): void {
  for (let triesLeft = 5; ; triesLeft--) {
    try {
      return void mkdirSync(path, { recursive: true, mode: 0o700 });
    } catch (error) {
      if (triesLeft === 0 || (error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
  }
}

/** Makes a folder that only its user can read and that git ignores. A folder that the user made is not changed. */
export function makePrivateFolder(path: string): void {
  const isNew = mkdirSync(path, { recursive: true, mode: 0o700 }) !== undefined;
  // An earlier process may have been killed before it wrote this file, so Flyball's own folder always gets it.
  if (isNew || basename(path) === ".flyball") writeFileSync(join(path, ".gitignore"), "*\n");
}
