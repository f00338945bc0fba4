// Helpers for the tests of the cache. Their tasks call `note`, so the journal says which of them have run.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { project } from "../support/project.ts";

export function cacheProject(source: string, store?: string) {
  const withFile = (text: string) => `import { file } from "flyball"; ${text}`;
  const p = project(withFile(source), { store });
  /** Returns the sorted notes since the last call. */
  const ran = () => {
    const lines = p.journal().sort();
    rmSync(p.path("journal"), { force: true });
    return lines;
  };
  const sets = (prefix: string) =>
    existsSync(p.path("files/sets")) ? readdirSync(p.path("files/sets")).filter((set) => set.startsWith(prefix)) : [];
  return {
    ...p,
    ran,
    sets,
    edit: (text: string) => p.flow(withFile(text)),
    /** Runs the default export with the command line, in the folder of files that `open` uses too. */
    async run(input: unknown, ...flags: string[]) {
      const output = await p.json(["run", "flow.ts", "--files", "files", "--input", JSON.stringify(input), ...flags]);
      return { output, ran: ran() };
    },
  };
}

export async function collect<T>(results: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const result of results) all.push(result);
  return all;
}
