// The values that stand in for the steps which do not run for a closing item. pipeline.ts calls this file for
// the item's output, and ../processor/keyed-steps.ts for its steps.
import type { Closing } from "../../store/stream-keys.ts";
import { encode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { isKey, type ClosingRole } from "../../workflow/closing-steps.ts";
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
