// Lays out a graph from left to right for GraphView, by the layered (Sugiyama) method: ranks by longest path, an order
// by barycentres, and then heights as near to those as fit. It takes about 60 ms for a thousand steps, where dagre took
// from 1 to 23 s.

export const box = { width: 164, height: 56 };
/** The input takes only the right end of its box. */
export const inputWidth = 64;
const gap = { rank: 38, box: 18, dummy: 12, grid: 8 };
const margin = 24;
/** A rank with more steps than this becomes a grid. */
const columnMax = 40;
/**
 * With more dummy vertices than this, further long edges are drawn straight and may cross boxes. That bounds the time.
 */
const dummiesMax = 5000;
/** More sweeps remove more crossings and take longer. */
const sweeps = 4;

export interface Point {
  x: number;
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  /** The top left corner of each step's box. */
  boxes: Point[];
  /** The frames around ranks that became grids. */
  grids: (Point & { width: number; height: number; count: number })[];
  /** Returns an edge as an SVG path. Unless `exact` is set, an edge into a grid ends at the grid's frame. */
  route(from: number, to: number, exact?: boolean): string;
}

/** A step, or a dummy vertex where the edges from one step cross a rank. `y` is its middle. */
interface Vertex extends Point {
  rank: number;
  isDummy: boolean;
  left: Vertex[];
  right: Vertex[];
}

/** Moves the vertices as near to the wanted heights as their order and spacing allow (isotonic regression). */
function separate(vertices: Vertex[], wanted: number[]): void {
  const halfSpace = ({ isDummy }: Vertex): number => (isDummy ? gap.dummy : box.height + gap.box) / 2;
  let offset = 0;
  const offsets = vertices.map(
    (vertex, index) => (offset += index === 0 ? 0 : halfSpace(vertices[index - 1]!) + halfSpace(vertex)),
  );
  const blocks: { sum: number; weight: number; count: number }[] = [];
  for (const [index, y] of wanted.entries()) {
    // Dummy vertices give way to steps, so that a chain of steps stays straight.
    const weight = vertices[index]!.isDummy ? 0.001 : 1;
    const block = { sum: weight * (y - offsets[index]!), weight, count: 1 };
    for (let last; (last = blocks.at(-1)) && last.sum / last.weight >= block.sum / block.weight; blocks.pop()) {
      block.sum += last.sum;
      block.weight += last.weight;
      block.count += last.count;
    }
    blocks.push(block);
  }
  const bases = blocks.flatMap(({ sum, weight, count }) => Array<number>(count).fill(sum / weight));
  vertices.forEach((vertex, index) => (vertex.y = bases[index]! + offsets[index]!));
}

function orderRank(vertices: Vertex[], side: "left" | "right"): void {
  const barycentre = (vertex: Vertex): number => {
    const steps = vertex[side].filter(({ isDummy }) => !isDummy);
    const guides = [steps, vertex[side], [vertex]].find(({ length }) => length > 0)!;
    return guides.reduce((sum, { y }) => sum + y, 0) / guides.length;
  };
  const wanted = new Map(vertices.map((vertex) => [vertex, barycentre(vertex)]));
  vertices.sort((a, b) => wanted.get(a)! - wanted.get(b)!);
  separate(
    vertices,
    vertices.map((vertex) => wanted.get(vertex)!),
  );
}

/** `dummies[step][n]` is where the step's edges cross the n-th rank after its own. */
function buildRanks(sources: readonly (readonly number[])[]): {
  steps: Vertex[];
  dummies: Vertex[][];
  ranks: Vertex[][];
} {
  const ranks: Vertex[][] = [];
  const add = (rank: number, isDummy: boolean): Vertex => {
    const vertex = { x: 0, y: 0, rank, isDummy, left: [], right: [] };
    (ranks[rank] ??= []).push(vertex);
    return vertex;
  };
  const join = (from: Vertex, to: Vertex): Vertex => (from.right.push(to), to.left.push(from), to);
  const steps: Vertex[] = [];
  const dummies = sources.map((): Vertex[] => []);
  let dummyCount = 0;
  for (const before of sources) {
    const step = add(Math.max(-1, ...before.map((source) => steps[source]!.rank)) + 1, false);
    steps.push(step);
    for (const source of before) {
      const [from, own] = [steps[source]!, dummies[source]!];
      const crossed = step.rank - from.rank - 1;
      for (; own.length < crossed && dummyCount < dummiesMax; dummyCount++)
        own.push(join(own.at(-1) ?? from, add(from.rank + own.length + 1, true)));
      join(own[crossed - 1] ?? from, step);
    }
  }
  for (let sweep = 0; sweep < sweeps; sweep++) {
    if (sweep > 0) for (const vertices of ranks.toReversed()) orderRank(vertices, "right");
    for (const vertices of ranks) orderRank(vertices, "left");
  }
  return { steps, dummies, ranks };
}

/** Gives each rank its position from left to right, and returns the positions and widths. */
function placeRanks(ranks: Vertex[][]): { x: number; width: number; grid?: Vertex[] }[] {
  let x = margin + inputWidth - box.width;
  const places = ranks.map((vertices) => {
    const steps = vertices.filter(({ isDummy }) => !isDummy);
    const columns = steps.length > columnMax ? Math.ceil(Math.sqrt(steps.length / 2)) : 1;
    const own = { x, width: columns * (box.width + gap.grid) - gap.grid, grid: columns > 1 ? steps : undefined };
    for (const vertex of vertices) vertex.x = x;
    x += own.width + gap.rank;
    return own;
  });
  if (places.every(({ grid }) => !grid)) return places;
  // The heights were computed for tall columns, which are now grids, so all ranks are centred again on one line.
  for (const [rank, { x: left, width, grid }] of places.entries()) {
    if (!grid) {
      separate(
        ranks[rank]!,
        ranks[rank]!.map(() => 0),
      );
      continue;
    }
    const columns = (width + gap.grid) / (box.width + gap.grid);
    const rows = Math.ceil(grid.length / columns);
    const heightOf = (row: number): number => (row - (rows - 1) / 2) * (box.height + gap.grid);
    for (const vertex of ranks[rank]!) vertex.y = heightOf(rows);
    for (const [index, vertex] of grid.entries())
      Object.assign(vertex, {
        x: left + (index % columns) * (box.width + gap.grid),
        y: heightOf(Math.floor(index / columns)),
      });
  }
  return places;
}

/** `sources` has, for each step, the earlier steps that it depends on. */
export function layoutGraph(sources: readonly (readonly number[])[]): Layout {
  const { steps, dummies, ranks } = buildRanks(sources);
  const places = placeRanks(ranks);
  const all = ranks.flat();
  const halfHeight = ({ isDummy }: Vertex): number => (isDummy ? 0 : box.height / 2);
  const top = all.reduce((least, vertex) => Math.min(least, vertex.y - halfHeight(vertex)), Infinity) - margin;
  for (const vertex of all) vertex.y = Math.round(vertex.y - top);
  const frames = places.map(({ x, width, grid }) => {
    if (!grid) return undefined;
    const [y, bottom] = [grid[0]!.y - box.height / 2 - gap.grid, grid.at(-1)!.y + box.height / 2 + gap.grid];
    return { x: x - gap.grid, y, width: width + 2 * gap.grid, height: bottom - y, count: grid.length };
  });

  const port = (vertex: Vertex, side: 0 | 1, exact: boolean): Point => {
    const frame = !exact && frames[vertex.rank];
    return frame
      ? { x: frame.x + side * frame.width, y: frame.y + frame.height / 2 }
      : { x: vertex.x + side * box.width, y: vertex.y };
  };
  const route = (from: number, to: number, exact = false): string => {
    let at = port(steps[from]!, 1, exact);
    let path = `M${at.x} ${at.y}`;
    const bend = ({ x, y }: Point): string => `C${(at.x + x) / 2} ${at.y} ${(at.x + x) / 2} ${y} ${x} ${y}`;
    for (const dummy of dummies[from]!.slice(0, steps[to]!.rank - steps[from]!.rank - 1)) {
      path += bend(dummy);
      at = { x: dummy.x + places[dummy.rank]!.width, y: dummy.y };
      path += `H${at.x}`;
    }
    return path + bend(port(steps[to]!, 0, exact));
  };
  return {
    width: places.at(-1)!.x + places.at(-1)!.width + margin,
    height: all.reduce((most, vertex) => Math.max(most, vertex.y + halfHeight(vertex)), 0) + margin,
    boxes: steps.map(({ x, y }) => ({ x, y: y - box.height / 2 })),
    grids: frames.filter((frame) => frame !== undefined),
    route,
  };
}
