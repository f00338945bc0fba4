// The values that stand in for the steps which do not run for a closing item. pipeline.ts calls this file for
// the item's output, and ../processor/keyed-steps.ts for its steps.
import type { Closing } from "../../store/stream-keys.ts";
import { encode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { formatPath, type Path } from "../../values/path.ts";
import { ValueError } from "../../values/storable.ts";
import { describeLack, holdsKey, isKey, type ClosingRole } from "../../workflow/closing-steps.ts";
import { refsOf, type Ref, type Step, type WorkflowGraph } from "../../workflow/graph.ts";
import { fromKey, optionRef } from "../../workflow/keyed.ts";
import type { KeyedState } from "./keyed-state.ts";

/** Sets the parts of a closing item's output whose steps do not run. */
export function fillClosingOutputs(
  graph: WorkflowGraph,
  keyed: KeyedState,
  { step, key }: Closing,
  outputs: (Encoded | undefined)[],
): void {
  const { index: window, closingRoles: roles } = keyed.steps.find(({ name }) => name === step)!;
  refsOf(graph.output).forEach((ref, index) => {
    if (roles![ref.step] !== "runs") outputs[index] = standInAt(ref, roles!, graph.steps[window]!, key);
  });
}

function standInAt(ref: Ref, roles: readonly ClosingRole[], window: Step, key: string): Encoded {
  if (isKey(ref, optionRef(window, "key"))) return encode(fromKey(key));
  return roles[ref.step] === "empty" && ref.path.length === 0 ? encode([]) : UNDEFINED;
}

/** The whole value of a step that does not run. The step that gives the window its key has nothing but the key. */
export function standInOf(step: number, roles: readonly ClosingRole[], window: Step, key: string): Encoded {
  const ref = optionRef(window, "key");
  if (ref?.step !== step) return standInAt({ step, path: [] }, roles, window, key);
  return encode(ref.path.reduceRight<unknown>((inner, name) => ({ [name]: inner }), fromKey(key)));
}

/** Makes a need that has nothing but the key throw when the function reads more of it, instead of giving undefined. */
export function guardNeeds(window: Step, step: Step, values: Record<string, unknown>): void {
  const key = optionRef(window, "key");
  const guard = (value: unknown, name: string, at: Path, rest: Path): unknown => {
    if (rest.length === 0) return value;
    const fail = (path: Path): never => {
      throw new ValueError(`"${step.name}" needs ${formatPath(name, path)}, ${describeLack(window.name)}`);
    };
    const next = String(rest[0]);
    return new Proxy(value as Record<string, unknown>, {
      get: (target, field) => {
        if (field === next) return guard(target[next], name, [...at, next], rest.slice(1));
        // A promise looks for `then` in the value with which it resolves.
        return field === "then" ? undefined : fail(typeof field === "string" ? [...at, field] : at);
      },
      has: (_, field) => field === next || fail(at),
      ownKeys: () => fail(at),
    });
  };
  for (const [name, ref] of step.needs)
    if (holdsKey(ref, key)) values[name] = guard(values[name], name, [], key!.path.slice(ref.path.length));
}
