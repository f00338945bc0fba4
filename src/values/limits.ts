const KiB = 1024;
const MiB = 1024 * KiB;

/** Every size that a user can run into. docs/limits.md lists the same figures. */
export const limits = {
  valueBytes: 64 * MiB,
  valueDepth: 200,
  /** Of the inputs, values and results that one stream has under way. */
  streamBytes: 256 * MiB,
  signalBytes: MiB,
  idChars: 200,
  nameChars: 100,
  graphSteps: 10_000,
  mapElements: 1_000_000,
  callDepth: 16,
  logLineChars: 8 * KiB,
  logStartChars: 768 * KiB,
  logEndChars: 256 * KiB,
  stderrTailChars: 4 * KiB,
  /** Of the start and of the end of a failed command's stdout, in its log. */
  stdoutExcerptBytes: 32 * KiB,
  errorChars: 16 * KiB,
  /** Of all causes of one error together. */
  causeChars: 12 * KiB,
  causeDepth: 20,
  /** Crashes of a task that ran alone in its slot. */
  crashes: 3,
  /** Attempts that were lost with their node or a neighbour, which is seldom the task's own doing. */
  lostAttempts: 100,
  /** At-most-once tasks that one node holds at a time, unless `maxInDoubt` says otherwise. */
  inDoubt: 16,
  overloadedMs: 15 * 60_000,
} as const;
