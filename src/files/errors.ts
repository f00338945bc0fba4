// The errors of the file store. Each names the file that it is about.
import { FlyballError, InputError, messageOf } from "../values/errors.ts";

/** A stored file is missing, or no longer has the contents that its value names. */
export class DamagedFileError extends FlyballError {
  override name = "DamagedFileError";

  constructor(message: string) {
    super(message, { code: "STORE_ERROR" });
  }
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** `action` ends with the file's name, as in `store the file "a.txt"`. */
export function fileError(action: string, cause: unknown): Error {
  if (cause instanceof FlyballError || (cause as Error | undefined)?.name === "AbortError") return cause as Error;
  const code = codeOf(cause);
  if (code === "ENOSPC" || code === "EDQUOT")
    return new FlyballError(`cannot ${action}: the disk is full`, { code: "DISK_FULL", cause });
  return new FlyballError(`cannot ${action}: ${messageOf(cause)}`, { cause });
}

export function missingFileError(path: string): InputError {
  // Node puts this character in place of bytes that it cannot decode.
  if (path.includes("\uFFFD"))
    return new InputError(`the name of the file ${path} is not valid UTF-8; rename the file`);
  return new InputError(`the file ${path} does not exist`);
}

/** Runs `work`, and explains its error with `fileError`. */
export async function naming<T>(action: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw fileError(action, error);
  }
}
