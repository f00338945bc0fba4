// The messages that warn a user that the code of a workflow has changed since some of its results were stored. The
// client, the command line and streams use them.

/**
 * `what` names the work, as in "the run order-7". `code` is the hash of the code that began the work, `lastCode` of the
 * code that last served it, and `current` of the code now. `isFinal` says that no further task will run. Returns
 * undefined if the code is the same, or if a hash is unknown.
 */
export function describeCodeChange(
  what: string,
  { code, lastCode }: { code?: string; lastCode?: string },
  current: string | undefined,
  isFinal = false,
): string | undefined {
  const olderCode = [code, lastCode].find((digest) => digest !== undefined && digest !== current);
  if (!olderCode || !current) return undefined;
  const consequence = isFinal
    ? "Its stored results come from the older code. To run the new code, choose a new id"
    : mixedResultsMessage;
  return `the code has changed since ${what} began (from ${olderCode} to ${current}). ${consequence}`;
}

export const mixedResultsMessage =
  "Results that are stored stay as they are, and only the remaining tasks run the new code";

/** The line that `flyball show` prints. */
export function describeCode({ code, lastCode }: { code?: string; lastCode?: string }): string | undefined {
  return code && `Code: ${code}${lastCode ? ` at the start, and ${lastCode} later` : ""}`;
}
