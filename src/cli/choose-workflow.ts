import type { Catalog } from "../worker/protocol.ts";
import { InputError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import { newestVersions } from "../workflow/versions.ts";

/** The one that is named, or else the default export, or else the only one. */
export function chooseWorkflow(
  { graphs, exports }: Catalog,
  name: string | undefined,
  file: string,
): Catalog["graphs"][number] {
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
