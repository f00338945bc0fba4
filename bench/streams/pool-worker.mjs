// The code of a Piscina thread, which streams are compared with. A thread runs the whole graph for each item.
import { createJiti } from "jiti";

const { block, compute } = await createJiti(import.meta.url).import("./graphs.ts");

export function whole(times) {
  for (const ms of times) block(ms);
}

export function crunch(items) {
  return items.map(({ seed, rounds }) => compute(compute(compute(seed, rounds), rounds), rounds));
}
