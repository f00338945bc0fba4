import type { StandardSchemaV1 } from "@standard-schema/spec";
import { excerpt, InputError } from "./errors.ts";
import { formatPath } from "./path.ts";

export type Schema = StandardSchemaV1;

export interface Issue {
  path: readonly PropertyKey[];
  message: string;
}

export function issuesError(what: string, issues: readonly Issue[]): InputError & { issues: readonly Issue[] } {
  const shown = issues
    .slice(0, 5)
    .map(({ path, message }) => (path.length ? `${formatPath("", path)}: ` : "") + excerpt(message, 500));
  const more = issues.length > shown.length ? `; and ${issues.length - shown.length} more` : "";
  return Object.assign(new InputError(`${what} does not fit its schema: ${shown.join("; ")}${more}`), { issues });
}

/** The schema's output for the value, which may differ from it by defaults and transforms. */
export async function validate(schema: Schema, value: unknown, what: string): Promise<unknown> {
  const result = await schema["~standard"].validate(value);
  if (!result.issues) return result.value;
  const issues = result.issues.map(({ path = [], message }) => ({
    path: Array.from(path, (segment) => (typeof segment === "object" ? segment.key : segment)),
    message,
  }));
  throw issuesError(what, issues);
}
