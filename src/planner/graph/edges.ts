import type { Edge, Graph } from "../types.ts";

type EdgeEnds = Pick<Edge, "from" | "to">;

export function edgeKey({ from, to }: EdgeEnds): string {
  return JSON.stringify([from, to]);
}

/** Gives a function that finds the graph's edge between two tasks. */
export function edgeFinder({ edges }: Graph): (ends: EdgeEnds) => Edge | undefined {
  const byEnds = new Map(edges.map((edge) => [edgeKey(edge), edge]));
  return (ends) => byEnds.get(edgeKey(ends));
}
