// Checks a value with the user's schema, from any library that follows Standard Schema, and writes the error message.
// Clients and workers call it for inputs, signals and the responses of `http` tasks.
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { excerpt, InputError } from "./errors.ts";
import { restoreFiles } from "./file.ts";
import { formatPath } from "./path.ts";

export type Schema = StandardSchemaV1;

/** One reason why a value does not fit its schema. `path` leads to the field at fault. */
export interface Issue {
  path: readonly PropertyKey[];
  message: string;
}

export function describeIssue(path: Issue["path"], message: string): string {
  return (path.length > 0 ? `${formatPath("", path)}: ` : "") + excerpt(message, 500);
}

/** Builds an error that shows the first five issues. `what` names the value in the message. */
export function issuesError(what: string, issues: readonly Issue[]): InputError & { issues: readonly Issue[] } {
  const shown = issues.slice(0, 5).map(({ path, message }) => describeIssue(path, message));
  const more = issues.length > shown.length ? `; and ${issues.length - shown.length} more` : "";
  return Object.assign(new InputError(`${what} does not fit its schema: ${shown.join("; ")}${more}`), { issues });
}

/** Returns the schema's output, which may differ from the value because of defaults and transforms. */
export async function validate(schema: Schema, value: unknown, what: string): Promise<unknown> {
  const result = await schema["~standard"].validate(value);
  if (!result.issues) return restoreFiles(value, result.value);
  const issues = result.issues.map(({ path = [], message }) => ({
    path: Array.from(path, (segment) => (typeof segment === "object" ? segment.key : segment)),
    message,
  }));
  throw issuesError(what, issues);
}
