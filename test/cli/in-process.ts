// Runs the command line's commands in the test's own process, which saves the start of a process for each call.
// Use a project's `cli` for the commands that start a node, and to test exit codes and signals.
import { expect, vi } from "vitest";
import { buildProgram } from "../../dist/cli/program.js";
import { Store } from "../../dist/store/store.js";

/** Calls a command's function, and then closes the stores that it opened, since a command leaves that to its exit. */
export async function closingStores(command: () => Promise<unknown>) {
  // Each store calls this method while it is constructed.
  const spy = vi.spyOn(Store.prototype, "keyValues");
  try {
    return await command();
  } finally {
    const stores = new Set(spy.mock.contexts);
    spy.mockRestore();
    // Some commands have closed their store already.
    await Promise.allSettled([...stores].map(async (store) => store.close()));
  }
}

/**
 * Runs a command that must succeed on the project's store, and returns its stdout. If the command is refused, this
 * rejects with its error. Calls must not overlap, because they share stdout.
 */
export async function outputOf({ store }: { store: string }, args: string[]) {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  const { exitCode } = process;
  try {
    await closingStores(() => buildProgram().parseAsync([...args, "--store", store], { from: "user" }));
    expect(process.exitCode ?? 0).toBe(0);
    return write.mock.calls.join("");
  } finally {
    write.mockRestore();
    process.exitCode = exitCode;
  }
}

export async function jsonOf(project: { store: string }, args: string[]) {
  return JSON.parse(await outputOf(project, [...args, "--json"]));
}
