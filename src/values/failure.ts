import { inspect } from "node:util";
import { excerpt } from "./errors.ts";
import { limits } from "./limits.ts";

/** What a task threw, as plain data. */
export interface Failure {
  name: string;
  message: string;
  /** The user's own frames, and those of any causes. */
  stack?: string;
  /** The error's own simple fields, such as `code`, `status` or `exitCode`. */
  fields?: Record<string, string | number | boolean>;
}

const ownRoot = new URL("..", import.meta.url).pathname;

function userFrames(error: Error): string[] {
  return String(error.stack)
    .split("\n")
    .filter((line) => /^\s+at /.test(line) && !/\(?node:|\(<anonymous>\)|data:text\/javascript/.test(line))
    .filter((line) => !line.includes(ownRoot) && !line.includes(decodeURI(ownRoot)));
}

function cut(text: string): string {
  return excerpt(text, limits.errorChars);
}

export function toFailure(thrown: unknown): Failure {
  if (!(thrown instanceof Error)) {
    return { name: "Error", message: cut(typeof thrown === "string" ? thrown : inspect(thrown)) };
  }
  const frames = userFrames(thrown);
  let cause: unknown = thrown.cause ?? (thrown instanceof AggregateError ? thrown.errors[0] : undefined);
  for (let depth = 0; cause instanceof Error && depth < 5; depth++, cause = cause.cause) {
    frames.push(`  caused by ${cause.name}: ${cause.message}`, ...userFrames(cause));
  }
  // fetch says only "fetch failed", and keeps the code in the cause.
  const code = (thrown.cause as NodeJS.ErrnoException | undefined)?.code;
  const fields = Object.entries({ code, ...thrown })
    .filter(([key, value]) => !["name", "message", "stack"].includes(key) && /string|number|boolean/.test(typeof value))
    .slice(0, 20)
    .map(([key, value]) => [key, typeof value === "string" ? cut(value) : (value as number)] as const);
  return {
    name: cut(String(thrown.name)),
    message: cut(String(thrown.message)),
    ...(frames.length > 0 && { stack: cut(frames.join("\n")) }),
    ...(fields.length > 0 && { fields: Object.fromEntries(fields) }),
  };
}

export function fromFailure({ name, message, stack, fields }: Failure): Error {
  return Object.assign(new Error(message), fields, { name, stack: `${name}: ${message}${stack ? `\n${stack}` : ""}` });
}
