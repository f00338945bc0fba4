// The layout of the folder that holds each attempt's `ctx.dir`, for those who make and remove such folders:
//   RUN/TASK/ATTEMPT-RANDOM   and   stream-KEY/SESSION/ITEM-REPLAY/TASK/ATTEMPT-RANDOM
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { digest } from "../values/names.ts";
import { encodePart } from "./row-codec.ts";

/** Where a run keeps the folders of its attempts. */
export function runFolder(filesDir: string, runId: string, runKey = 0): string {
  return join(filesDir, digest(runId, runKey));
}

/** Where a stream keeps the folders of its items. */
export function streamFolder(filesDir: string, streamKey: number): string {
  return join(filesDir, `stream-${streamKey}`);
}

/** Each session of a stream has a folder of its own, so an owner that was cut off cannot touch its successor's files. */
export function sessionFolder(filesDir: string, streamKey: number, session: string): string {
  return join(streamFolder(filesDir, streamKey), session);
}

/** Names the session that takes over the stream. The salt keeps two stores apart that share a folder. */
export function sessionName({ sessions, salt = "" }: { sessions: number; salt?: string }): string {
  return `${sessions}-${salt}`;
}

/** The folder of one pass of an item. `replay` is how often the item has started again in this session. */
export function itemFolder(sessionDir: string, item: number, replay: number): string {
  return join(sessionDir, `${item}-${replay}`);
}

export interface TaskFolderKey {
  name: string;
  part: number | undefined;
  round: number;
  undo: boolean;
  /** The salt of the run keeps two stores apart that share a folder. */
  salt?: string;
}

/** The folder of one task's attempts. `copy` tells apart copies of the task that count their attempts separately. */
export function taskFolder(parent: string, { name, part, round, undo, salt = "" }: TaskFolderKey, copy = ""): string {
  const hash = digest(name, encodePart(part), round, undo, salt, copy).slice(0, 16);
  return join(parent, `${name.replace(/\W+/g, "-")}-${hash}`);
}

export function attemptFolders(taskDir: string): { attempt: number; path: string }[] {
  return listFolder(taskDir).map((name) => ({ attempt: parseInt(name, 10), path: join(taskDir, name) }));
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

/** Makes a folder that only its user can read and that git ignores. One that the user made is left as it is. */
export function makePrivateFolder(path: string): void {
  const isNew = mkdirSync(path, { recursive: true, mode: 0o700 }) !== undefined;
  // A kill between the two steps must not leave our own folder open to git for good.
  if (isNew || basename(path) === ".flyball") writeFileSync(join(path, ".gitignore"), "*\n");
}
