// Chooses the body that a branch runs. The navigator uses this rule for runs, and processors use it for streams.
import { excerpt, InputError } from "../values/errors.ts";
import { badValue } from "../values/units.ts";
import type { Step, WorkflowGraph } from "../workflow/graph.ts";

/**
 * Returns an index into the branch's `bodies`, or undefined if the selector is a boolean with no case. A missing value,
 * such as an optional field or the result of a skipped task, counts as false if the branch is on a boolean, and
 * otherwise needs a default.
 */
export function chooseCase({ steps }: WorkflowGraph, branch: Step, selector: unknown): number | undefined {
  const names = branch.bodies!.map((body) => steps[body]!.case!);
  const isMissing = selector === undefined || selector === null;
  if (isMissing && (names.includes("true") || names.includes("false"))) selector = false;
  else if (isMissing && names.includes("default")) selector = "default";
  else if (isMissing)
    throw new InputError(
      `the selector of "${branch.name}" is ${String(selector)}, and the branch has no default to take for that; its cases are: ${names.join(", ")}`,
    );
  if (typeof selector !== "string" && typeof selector !== "boolean")
    throw badValue(`the selector of "${branch.name}"`, "text or a boolean", selector);

  const index = names.indexOf(names.includes(String(selector)) ? String(selector) : "default");
  if (index >= 0) return index;
  if (typeof selector === "boolean") return undefined;
  throw new InputError(
    `the branch "${branch.name}" has no case "${excerpt(selector)}" and no default; its cases are: ${names.join(", ")}`,
  );
}
