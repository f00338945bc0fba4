// Checks a message before it is stored: its options, its size, its name and its value. message.ts and `testRun` call
// it, so that a test refuses what a real run would.
import type { NewMessage } from "../store/mailbox-writer.ts";
import { decode, encode, type Encoded } from "../values/codec.ts";
import { InputError, NotFoundError } from "../values/errors.ts";
import { limits } from "../values/limits.ts";
import { checkId, checkKey, checkName, suggestName } from "../values/names.ts";
import { validate } from "../values/schema.ts";
import { formatBytes } from "../values/units.ts";
import { schemaOfStep, type WorkflowDefinition } from "../workflow/definition.ts";
import { resolveRefs, type Step, type WorkflowGraph } from "../workflow/graph.ts";
import { checkKeys, optional } from "../workflow/options.ts";
import { prevalidateWithTimeout } from "./prevalidate.ts";

/** Makes the checks that need no workflow. The value is encoded at once, so the caller may change it afterwards. */
export function newMessage(givenName: unknown, givenValue: unknown, options: unknown = {}): NewMessage {
  const name = checkName(givenName, "the name of a message");
  const { key, id } = checkKeys(options, ["key", "id", "tx"], "send");
  const value = encode(givenValue, `the message "${name}"`);
  if (value.length > limits.messageBytes)
    throw new InputError(`the message "${name}" is larger than ${formatBytes(limits.messageBytes)}`);
  return { name, key: optional(key, (key) => checkKey(key, "the key of a message")), id: optional(id, checkId), value };
}

/** The receives that take messages of this name. Throws if there is none. */
export function findReceives({ name: workflow, steps }: WorkflowGraph, name: string): Step[] {
  const receives = steps.filter(({ message }) => message === name);
  if (receives.length > 0) return receives;
  if (steps.some((step) => step.verb === "signal" && step.name === name))
    throw new NotFoundError(
      `"${workflow}" receives no message "${name}", but has a signal of that name; use signal instead of send`,
    );
  const known = [...new Set(steps.flatMap(({ message }) => message ?? []))];
  throw new NotFoundError(`"${workflow}" receives no message "${name}"; ${suggestName(name, known)}`);
}

/** A receive's `argument` is its key: fixed text, or a handle whose value is not known here. */
function mayTakeKey({ argument }: Step, key: string | undefined): boolean {
  if (!argument) return true;
  return key !== undefined && (!("value" in argument) || resolveRefs(argument, () => undefined) === key);
}

function untakenKeyError(name: string, key: string | undefined, receives: Step[]): InputError {
  const subject = `no step could take the message "${name}"`;
  if (key === undefined)
    return new InputError(`${subject} without a key, because every receive of that name has a key; send it with one`);
  const keys = new Set(receives.map(({ argument }) => resolveRefs(argument!, () => undefined) as string));
  return new InputError(`${subject} with the key "${key}"; its receives have the keys: ${[...keys].join(", ")}`);
}

/**
 * Throws unless the message fits the schema of a receive that may take it, and returns those receives. Without the
 * workflow's `definition`, the schemas' descriptions (JSON Schemas in the stored graph) check the value.
 */
export async function checkMessage(
  graph: WorkflowGraph,
  { name, key, value }: NewMessage,
  definition?: WorkflowDefinition,
): Promise<Step[]> {
  const named = findReceives(graph, name);
  const receives = named.filter((step) => mayTakeKey(step, key));
  if (receives.length === 0) throw untakenKeyError(name, key, named);
  const errors: unknown[] = [];
  for (const step of receives) {
    try {
      await checkValue(step, value, definition);
      return receives;
    } catch (error) {
      errors.push(error);
    }
  }
  throw errors[0];
}

async function checkValue(step: Step, value: Encoded, definition: WorkflowDefinition | undefined): Promise<void> {
  if (!step.schema) return;
  const what = `the message "${step.message}"`;
  const validator = schemaOfStep(definition, step);
  if (validator) await validate(validator, decode(value), what);
  else prevalidateWithTimeout(step.schema, decode(value), what);
}
