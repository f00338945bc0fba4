/** Admission's only view of time, so that a simulator can replace it. */
export interface AdmissionClock {
  /** The time in milliseconds, on a clock that other nodes roughly share. */
  now(): number;
  after(delayMs: number, action: () => void): void;
}
