// Finds edges by their two ends, which are task ids. The verifier, the charts and the readers of graph files use this.
import type { Edge, Graph } from "../types.ts";

type EdgeEnds = Pick<Edge, "from" | "to">;

export function edgeKey({ from, to }: EdgeEnds): string {
  return JSON.stringify([from, to]);
}

/** Returns a function that finds the graph's edge between two tasks. */
export function edgeFinder({ edges }: Graph): (ends: EdgeEnds) => Edge | undefined {
  const byEnds = new Map(edges.map((edge) => [edgeKey(edge), edge]));
  return (ends) => byEnds.get(edgeKey(ends));
}
