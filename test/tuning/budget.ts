import { Admission } from "../../src/admission/admission.ts";
import { Budget } from "../../src/admission/budget.ts";

/** A node's budget on a machine that the test describes. `freeBytes` is a number, or a function that gives one. */
export function createBudget({
  freeBytes = 1e12,
  externalCores = 0,
  profiles,
  machine: extras,
  now = Date.now,
  ...caps
} = {}) {
  const readFree = typeof freeBytes === "function" ? freeBytes : () => freeBytes;
  const totalBytes = readFree();
  const machine = { externalCores, memory: () => ({ totalBytes, freeBytes: readFree() }), ...extras };
  return new Budget(
    new Admission(new Map(profiles), { now, after: (ms, action) => void setTimeout(action, ms) }),
    machine,
    { slots: 4, hasFixedSlots: false, ...caps },
  );
}
