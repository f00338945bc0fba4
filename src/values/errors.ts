// The classes of the errors that Flyball throws on purpose, and helpers that keep messages short. All folders use them.

/** An error whose message explains the problem fully, so it is shown without a stack trace. */
export class FlyballError extends Error {
  override name = "FlyballError";
}

/** Bad usage or bad input. The command line exits with 2. */
export class InputError extends FlyballError {
  override name = "InputError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Cuts text so that it fits into a message. */
export function excerpt(text: string, charsMax = 100): string {
  return text.length > charsMax ? `${text.slice(0, charsMax)}…` : text;
}

/** Like `excerpt`, but it keeps the text's start and its end. The result has at most `charsMax` characters. */
export function truncateMiddle(text: string, charsMax: number): string {
  if (text.length <= charsMax) return text;
  const half = Math.floor((charsMax - 1) / 2);
  return `${text.slice(0, half)}…${text.slice(text.length - half)}`;
}
