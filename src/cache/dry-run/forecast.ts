// The values of a dry run. Each is known, or depends on a task that would have to run first.
import { decode, encode, type Encoded } from "../../values/codec.ts";
import type { Path } from "../../values/path.ts";
import { resolveRefs, valueAt, type Ref, type RefTree } from "../../workflow/graph.ts";

export interface Unknown {
  /** The label of the first step that keeps the value from being known. */
  cause: string;
  /** For a list or an object that the graph puts together: its parts, some of which may be known. */
  parts?: Forecast[] | Map<string, Forecast>;
}

export type Forecast = Encoded | Unknown;

export function isKnown(value: Forecast): value is Encoded {
  return Buffer.isBuffer(value);
}

export function firstUnknown(values: Iterable<Forecast>): Unknown | undefined {
  for (const value of values) if (!isKnown(value)) return value;
  return undefined;
}

export function forecastAt(value: Forecast, path: Path): Forecast {
  if (isKnown(value)) return valueAt(value, path);
  if (path.length === 0) return value;
  const { parts, cause } = value;
  const part = Array.isArray(parts) ? parts[Number(path[0])] : parts?.get(String(path[0]));
  return part ? forecastAt(part, path.slice(1)) : { cause };
}

export function resolveForecast(tree: RefTree, valueOf: (ref: Ref) => Forecast): Forecast {
  if ("ref" in tree) return valueOf(tree.ref);
  if (!("list" in tree || "fields" in tree)) return encode(resolveRefs(tree, () => undefined));
  const parts =
    "list" in tree
      ? tree.list.map((element) => resolveForecast(element, valueOf))
      : new Map(tree.fields.map(([name, field]) => [name, resolveForecast(field, valueOf)]));
  const unknown = firstUnknown(parts.values());
  return unknown
    ? { cause: unknown.cause, parts }
    : encode(resolveRefs(tree, (ref) => decode(valueOf(ref) as Encoded)));
}

/** All of the value that is known. */
export function knownParts(value: Forecast): Encoded[] {
  return isKnown(value) ? [value] : [...(value.parts?.values() ?? [])].flatMap(knownParts);
}
