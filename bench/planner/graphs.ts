// Generates the graphs that the planner's benchmarks and some of its tests plan. The same seed gives the same graph.
import type { Edge, Graph, Task } from "flyball/planner";
import { Random } from "../../src/planner/random.ts";

export type Shape = "layers" | "narrow" | "fan" | "pipelines";

/** Task times are uniform from 1 to 59, and the mean transfer is `ratio` times the mean task. */
export function randomGraph(size: number, ratio: number, seed: number, shape: Shape = "layers"): Graph {
  const random = new Random(seed);
  const tasks = Array.from({ length: size }, (_, i): Task => ({ id: `t${i}`, time: 1 + 58 * random.next() }));
  const width = shape === "narrow" ? 10 : Math.round(Math.sqrt(size));
  const inputsOf = (i: number): number[] => {
    if (shape === "fan" || shape === "pipelines") {
      const length = shape === "fan" ? 1 : 4;
      if (i === size - 1) return [...Array(i).keys()].filter((j) => j > 0 && (j % length === 0 || j === i - 1));
      return i === 0 ? [] : [(i - 1) % length === 0 ? 0 : i - 1];
    }
    const layerBefore = (Math.floor(i / width) - 1) * width;
    if (layerBefore < 0) return [];
    return [...new Set(Array.from({ length: 1 + random.below(3) }, () => layerBefore + random.below(width)))];
  };
  const edges = tasks.flatMap((task, i) =>
    inputsOf(i).map((j): Edge => ({ from: `t${j}`, to: task.id, time: 60 * ratio * random.next() })),
  );
  return { tasks, edges };
}

/**
 * The shape of an MPEG encoder, in milliseconds, with weights of our own. A frame is cut into four slices; each is
 * predicted, transformed and coded, and decoded again as the next frame's reference. Every task is ordered.
 */
export function mpegEncoder(): Graph {
  const tasks: Task[] = [];
  const edges: Edge[] = [];
  const add = (id: string, time: number, inputs: Record<string, number> = {}): string => {
    tasks.push({ id, time, ordered: true });
    for (const [from, transfer] of Object.entries(inputs)) edges.push({ from, to: id, time: transfer });
    return id;
  };
  const frame = add("convert", 9, { [add("capture", 4)]: 6 });
  const slices = [40, 34, 37, 29].map((search, i) => {
    const motion = add(`motion${i}`, search, { [frame]: 2 });
    const predicted = add(`predict${i}`, 7, { [frame]: 2, [motion]: 0.5 });
    const quantised = add(`quantise${i}`, 5, { [add(`dct${i}`, 12, { [predicted]: 3 })]: 4 });
    const decoded = add(`idct${i}`, 11, { [add(`dequantise${i}`, 4, { [quantised]: 3 })]: 4 });
    return {
      coded: add(`code${i}`, 14, { [quantised]: 3, [motion]: 0.5 }),
      rebuilt: add(`rebuild${i}`, 3, { [decoded]: 3, [predicted]: 3 }),
    };
  });
  add("reference", 5, Object.fromEntries(slices.map(({ rebuilt }) => [rebuilt, 2])));
  add("write", 3, { [add("multiplex", 6, Object.fromEntries(slices.map(({ coded }) => [coded, 1])))]: 2 });
  return { tasks, edges };
}

export function workOf({ tasks }: Graph): number {
  return tasks.reduce((work, task) => work + task.time, 0);
}
