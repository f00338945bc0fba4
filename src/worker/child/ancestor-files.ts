const key = Symbol.for("flyball.slot");

/** The workflow files of this process, if it is a slot, and of the slots that it descends from. */
export function ancestorFiles(): string[] {
  return (globalThis as { [key]?: string[] })[key] ?? [];
}

export function setAncestorFiles(files: string[]): void {
  (globalThis as { [key]?: string[] })[key] = files;
}
