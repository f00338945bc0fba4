// The messages which tell a user that stored results come from other code than the workflow has now. Runs and streams,
// the command line and the library all use them.

/** `what` names the work, as in "the run a". Gives nothing if the code is the same, or if either digest is unknown. */
export function describeCodeChange(
  what: string,
  { code, lastCode }: { code?: string; lastCode?: string },
  current: string | undefined,
  isFinal = false,
): string | undefined {
  const other = [code, lastCode].find((digest) => digest !== undefined && digest !== current);
  if (!other || !current) return undefined;
  const consequence = isFinal
    ? "Its stored results come from the older code. To run the new code, choose a new id"
    : mixedResultsMessage;
  return `the code has changed since ${what} began (from ${other} to ${current}). ${consequence}`;
}

export const mixedResultsMessage =
  "Results that are stored stay as they are, and only the remaining tasks run the new code";

/** The line that `flyball show` prints. */
export function describeCode({ code, lastCode }: { code?: string; lastCode?: string }): string | undefined {
  return code && `Code: ${code}${lastCode ? ` at the start, and ${lastCode} later` : ""}`;
}
