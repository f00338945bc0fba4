// Checks an input or a signal for a sender that does not have the schema's code, against the schema's description (a
// JSON Schema) in the stored graph. Whatever passes here is checked again by a node that has the code.
import { createContext, Script, type Context } from "node:vm";
import { checkStorable } from "../values/storable.ts";
import type { JsonSchema } from "../values/description/json-schema.ts";
import { findMismatches } from "../values/description/mismatches.ts";
import { issuesError, type Issue } from "../values/schema.ts";

/** Long enough for a large value, and short enough that a server's other callers hardly notice. */
const timeLimitMs = 200;

/** Throws if the schema's code is certain to refuse the value. `what` names the value in the error. */
export function prevalidate(schema: JsonSchema, value: unknown, what: string): void {
  throwIfInvalid(value, what, () => findMismatches(schema, value));
}

/**
 * Like `prevalidate`, for values from untrusted senders. A regular expression in the schema can take exponential time
 * on hostile text, so the check has a time limit. The limit costs a thread for each call, which is too much for a file
 * of inputs.
 */
export function prevalidateWithTimeout(schema: JsonSchema, value: unknown, what: string): void {
  throwIfInvalid(value, what, () => withTimeLimit(() => findMismatches(schema, value)));
}

function throwIfInvalid(value: unknown, what: string, findIssues: () => Issue[]): void {
  // This refuses values that contain themselves or are nested too deeply for `findIssues` to walk through.
  checkStorable(value, what);
  let issues: Issue[];
  try {
    issues = findIssues();
  } catch {
    // The time ran out, or the check cannot interpret the description. A node will decide whether the value is valid.
    return;
  }
  if (issues.length > 0) throw issuesError(what, issues);
}

let sandbox: { script: Script; context: Context } | undefined;

/** Only `node:vm` can interrupt a regular expression that is running. */
function withTimeLimit<T>(work: () => T): T {
  const { script, context } = (sandbox ??= { script: new Script("work()"), context: createContext() });
  context.work = work;
  try {
    return script.runInContext(context, { timeout: timeLimitMs }) as T;
  } finally {
    context.work = undefined;
  }
}
