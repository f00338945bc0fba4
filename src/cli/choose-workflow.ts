// Chooses which of a file's workflows `flyball run`, `flyball stream` and `flyball plan` use.
import type { Catalog } from "../worker/protocol.ts";
import { InputError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import type { StoredGraph } from "../workflow/graph.ts";
import { newestVersions } from "../workflow/versions.ts";

/**
 * Returns the newest version of the workflow with the name. Without a name it returns the default export, or else the
 * only export. The `Catalog` lists the file's `exports`, and the `graphs` of those and of the workflows that they call.
 */
export function chooseWorkflow({ graphs, exports }: Catalog, name: string | undefined, file: string): StoredGraph {
  const names = graphs.map(({ graph }) => graph.name);
  const exported = new Set(exports.map(({ hash }) => hash));
  const defaultHash =
    exports.find(({ isDefault }) => isDefault)?.hash ?? (exported.size === 1 ? exports[0]!.hash : undefined);
  const chosen =
    name === undefined
      ? graphs.findLast(({ hash }) => hash === defaultHash)
      : newestVersions(graphs).find(({ graph }) => graph.name === name);
  if (chosen) return chosen;
  if (name !== undefined) throw new InputError(`${file} has no workflow "${name}"; ${suggestName(name, names)}`);
  throw new InputError(`${file} has no default export; choose with --workflow among: ${names.join(", ")}`);
}
