// The workflows of the stream benchmarks. Their tasks call the same functions as Piscina's threads do.
import { workflow, type Handle, type Workflow } from "flyball";
import { block, compute, forkJoin, graphCount, randomCase, type TaskShape } from "./graphs.ts";

/** The workflow's input is the index of a task that then takes three times as long, or -1 for none. */
function blocking(name: string, tasks: TaskShape[]): Workflow<number> {
  return workflow(name, (flow, slow: Handle<number>) => {
    const handles: Handle<number>[] = [];
    for (const [index, { ms, after }] of tasks.entries()) {
      const needs = after.length > 0 ? after.map((one) => handles[one]!) : [slow];
      const work = (values: Record<string, number>): number => {
        block(values[0] === index ? 3 * ms : ms);
        return values[0]!;
      };
      handles.push(flow.task(`t${index}`, Object.fromEntries(needs.entries()), work));
    }
    return handles.at(-1)!;
  });
}

export const fork = blocking("fork", forkJoin);

/** The graphs after the first `graphCount` check the results on other seeds: run `graphs 20 40`. */
export const graphs = Array.from({ length: 2 * graphCount }, (_, seed) =>
  blocking(`graph-${seed}`, randomCase(seed).tasks),
);

export const crunch = workflow("crunch", (flow, input: Handle<{ seed: number; rounds: number }>) => {
  const rounds = input.get("rounds");
  let seed = input.get("seed");
  for (const name of ["first", "second", "third"])
    seed = flow.task(name, { seed, rounds }, ({ seed, rounds }) => compute(seed, rounds));
  return seed;
});

export const chain = workflow("chain", (flow, input: Handle<number>) => {
  let last = input;
  for (let index = 0; index < 10; index++) last = flow.task(`t${index}`, { last }, ({ last }) => last);
  return last;
});

export default { ...graphs };
