// The workflows of the benchmarks of keyed scans.
import { workflow, type Handle, type Workflow } from "flyball";
import { block, compute } from "./graphs.ts";

export interface KeyedInput {
  key: string;
  /** With `blocks`, the scan holds its worker without using a core, which stands for processors beyond the cores. */
  ms: number;
  blocks: boolean;
}

function work(state: number, { input }: { input: KeyedInput }): { state: number; output: number } {
  if (input.blocks) block(input.ms);
  return { state: input.blocks ? state + 1 : compute(state + 1, 300_000 * input.ms), output: state };
}

function busyScan(name: string, isKeyInInput: boolean): Workflow<KeyedInput, number> {
  return workflow(name, (flow, input: Handle<KeyedInput>) => {
    const key = isKeyInInput ? input.get("key") : flow.task("key", { input }, ({ input }) => input.key);
    return flow.scan("work", { input }, 0 as number, work, { key });
  });
}

export const keyInInput = busyScan("key-in-input", true);
export const keyFromTask = busyScan("key-from-task", false);

function counting(name: string, options: { expire?: string }): Workflow<{ key: string }, number> {
  return workflow(name, (flow, input: Handle<{ key: string }>) =>
    flow.scan("count", { input }, 0, (count) => ({ state: count + 1, output: count + 1 }), {
      key: input.get("key"),
      ...options,
    }),
  );
}

export const counter = counting("scan", {});
export const expiringCounter = counting("expiring-scan", { expire: "1h" });
export const windowCounter = workflow("window", (flow, input: Handle<{ key: string; at: number }>) =>
  flow.window("count", { input }, 0, (count) => count + 1, {
    key: input.get("key"),
    time: input.get("at"),
    size: "1h",
    idle: "1h",
  }),
);
