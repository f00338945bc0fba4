// During a rolling upgrade, a navigator may meet a run that a newer version of Flyball has written to. The navigator
// must not guess what the unknown data means, so it throws this error, and the run is quarantined: it is set aside,
// unchanged, until a newer node can handle it.

const messageEnd = "which only a newer version of Flyball knows";

export class NeedsNewerVersion extends Error {
  /** `what` names the unknown data, such as `the task state "paused"`. */
  constructor(what: string) {
    super(`it has ${what}, ${messageEnd}`);
  }
}

/** Whether the stored reason for a run's quarantine is this error. */
export function mentionsNewerVersion(reason: string): boolean {
  return reason.endsWith(messageEnd);
}
