// Notes the files that a cached task's function uses through `node:fs`, however it has worked out their paths. read-files.ts
// turns the notes into conditions of the task's entry.
import { AsyncLocalStorage } from "node:async_hooks";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import type { FileRead } from "../../workflow/cache.ts";

type FileUse = FileRead["use"] | "write";
export type UseListener = (path: string | URL | Buffer, use: FileUse) => void;

/** By the name of a function of `node:fs`: what it does with its first arguments. */
const usesByFunction: Record<string, (second: unknown) => FileUse[]> = {
  exists: () => ["probe"],
  access: () => ["probe"],
  stat: () => ["read"],
  lstat: () => ["read"],
  readFile: () => ["read"],
  createReadStream: () => ["read"],
  openAsBlob: () => ["read"],
  open: usesOfOpen,
  readdir: usesOfListing,
  opendir: usesOfListing,
  copyFile: () => ["read", "write"],
  rename: () => ["read", "write"],
  writeFile: () => ["write"],
  appendFile: () => ["write"],
  createWriteStream: () => ["write"],
  truncate: () => ["write"],
};

function usesOfOpen(flags: unknown): FileUse[] {
  const { O_WRONLY, O_RDWR } = fs.constants;
  const writes =
    typeof flags === "number" ? flags & (O_WRONLY | O_RDWR) : typeof flags === "string" && /[wa]/.test(flags);
  return [writes ? "write" : "read"];
}

function usesOfListing(options: unknown): FileUse[] {
  return [(options as { recursive?: boolean } | null | undefined)?.recursive ? "walk" : "list"];
}

/** The thread tracker cannot say whose call it is, because it does not follow brief tasks across their awaits. */
const listeners = new AsyncLocalStorage<UseListener>();
let watchedCount = 0;
/** A listener uses `node:fs` itself. */
let isListening = false;

function report(args: unknown[], usesOf: (second: unknown) => FileUse[]): void {
  const listener = listeners.getStore();
  if (!listener) return;
  isListening = true;
  try {
    usesOf(args[1]).forEach((use, index) => {
      const path = args[index];
      if (typeof path === "string" || path instanceof URL || Buffer.isBuffer(path)) listener(path, use);
    });
  } catch {
    // The path is not valid, and Node's function will say so.
  } finally {
    isListening = false;
  }
}

/** Call this once before users' code loads, because a module may keep the functions in variables of its own. */
export function hookFileSystem(): void {
  for (const [name, usesOf] of Object.entries(usesByFunction)) {
    for (const [owner, key] of [
      [fs, name],
      [fs, `${name}Sync`],
      [fs.promises, name],
    ] as const) {
      const original = Reflect.get(owner, key) as ((...args: unknown[]) => unknown) | undefined;
      if (!original) continue;
      const hooked = (...args: unknown[]): unknown => {
        if (watchedCount > 0 && !isListening) report(args, usesOf);
        return original.apply(owner, args);
      };
      Reflect.set(owner, key, Object.defineProperties(hooked, Object.getOwnPropertyDescriptors(original)));
    }
  }
  syncBuiltinESMExports();
}

/** `listener` is called before each use of a path by `action`, and by the callbacks that it leads to. */
export function watchFiles<T>(listener: UseListener, action: () => T | Promise<T>): T | Promise<T> {
  // Following the context slows every await of the worker, so it is on only while it is needed.
  const end = (): void => void (--watchedCount === 0 && listeners.disable());
  let result: T | Promise<T> | undefined;
  watchedCount++;
  try {
    result = listeners.run(listener, action);
    return result instanceof Promise ? result.finally(end) : result;
  } finally {
    if (!(result instanceof Promise)) end();
  }
}
