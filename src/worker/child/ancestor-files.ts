// Remembers which workflow files this process runs as a worker. `main.ts` sets the list, and node/load-files.ts reads
// it, so that `open()`, which starts a node, can refuse a file that a parent worker already runs. Such a file would
// start workers endlessly. The list is global, because a workflow may import another installed copy of Flyball. That
// copy may be an older version, so the key must not change.
const key = Symbol.for("flyball.slot");

/** The workflow files of this process, if it is a worker, and of the workers that it descends from. */
export function ancestorFiles(): string[] {
  return (globalThis as { [key]?: string[] })[key] ?? [];
}

export function setAncestorFiles(files: string[]): void {
  (globalThis as { [key]?: string[] })[key] = files;
}
