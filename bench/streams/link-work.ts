// The workflows of links.ts. A task that blocks its thread uses no CPU, and so stands for a processor beyond the cores.
import { workflow, type Handle, type Workflow } from "flyball";
import { block } from "./graphs.ts";

/** A chain of scans, which no plan can replicate. `megabytes` has the size of each one's value. */
function stages(name: string, ms: number, megabytes: number[]): Workflow<unknown> {
  return workflow(name, (flow, input: Handle<unknown>) => {
    let last = input;
    for (const [index, size] of megabytes.entries()) {
      last = flow.scan(`s${index}`, { last }, 0, (count) => {
        block(ms);
        return { state: count + 1, output: new Uint8Array(size * 1e6) };
      });
    }
    return last;
  });
}

const chainOf = (count: number, megabytes: number): number[] => [...Array<number>(count - 1).fill(megabytes), 0];

export const eight = stages("eight", 1000, chainOf(8, 10));
export const twelve = stages("twelve", 400, chainOf(12, 1));
export const small = stages("1MB", 100, chainOf(6, 1));
export const medium = stages("3MB", 200, chainOf(6, 3));
export const large = stages("10MB", 400, chainOf(6, 10));
/** Only two edges are small enough for a link, and they are not where filling one node after another would cut. */
export const uneven = stages("uneven", 200, [5, 5, 0.1, 5, 5, 5, 0.1, 5, 0]);

/** One task that any number of processors can run, with a large input. */
export const replicated = workflow("replicated", (flow, input: Handle<Uint8Array>) =>
  flow.task("work", { input }, ({ input }) => (block(400), input.length)),
);

/** Each element of the input says for how many milliseconds it blocks. */
export const mapped = workflow("map", (flow, list: Handle<number[]>) =>
  flow.map("work", list, {}, (ms) => (ms > 0 && block(ms), ms)),
);

export const each = workflow("each", (flow, list: Handle<number[]>) =>
  flow.each("elements", list, (flow, ms) => {
    const first = flow.task("first", { ms }, ({ ms }) => (block(ms / 2), ms));
    return flow.task("second", { first }, ({ first }) => (block(first / 2), first));
  }),
);
