// Lays a graph out from left to right in time that grows with its size, where the usual libraries take seconds for a
// thousand nodes: ranks by longest path, an order by the mean of the neighbours, then heights as near to those as fit.

export const box = { width: 164, height: 56 };
/** The input takes only the right end of its box. */
export const inputWidth = 64;
const gap = { rank: 38, box: 18, lane: 12, grid: 8 };
const margin = 24;
/** A rank with more steps than this becomes a grid. */
const columnMax = 40;
/** Past this many, long edges go straight and get no lane between the boxes. */
const lanesMax = 5000;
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
  /** An edge as an SVG path. Unless `exact`, it ends at the frame of a grid. */
  route(from: number, to: number, exact?: boolean): string;
}

/** A step, or the place where the edges from one step cross a rank. `y` is its middle. */
interface Item extends Point {
  rank: number;
  isLane: boolean;
  left: Item[];
  right: Item[];
}

/** The heights nearest to the wanted ones that keep the order and the distances (isotonic regression). */
function spread(items: Item[], wanted: number[]): void {
  const room = ({ isLane }: Item): number => (isLane ? gap.lane : box.height + gap.box) / 2;
  let offset = 0;
  const offsets = items.map((item, index) => (offset += index === 0 ? 0 : room(items[index - 1]!) + room(item)));
  const blocks: { sum: number; weight: number; count: number }[] = [];
  for (const [index, y] of wanted.entries()) {
    // Lanes give way, so that a chain of steps stays straight.
    const weight = items[index]!.isLane ? 0.001 : 1;
    const block = { sum: weight * (y - offsets[index]!), weight, count: 1 };
    for (let last; (last = blocks.at(-1)) && last.sum / last.weight >= block.sum / block.weight; blocks.pop()) {
      block.sum += last.sum;
      block.weight += last.weight;
      block.count += last.count;
    }
    blocks.push(block);
  }
  const bases = blocks.flatMap(({ sum, weight, count }) => Array<number>(count).fill(sum / weight));
  items.forEach((item, index) => (item.y = bases[index]! + offsets[index]!));
}

function settle(items: Item[], side: "left" | "right"): void {
  const heightFor = (item: Item): number => {
    const steps = item[side].filter(({ isLane }) => !isLane);
    const guides = [steps, item[side], [item]].find(({ length }) => length > 0)!;
    return guides.reduce((sum, { y }) => sum + y, 0) / guides.length;
  };
  const wanted = new Map(items.map((item) => [item, heightFor(item)]));
  items.sort((a, b) => wanted.get(a)! - wanted.get(b)!);
  spread(
    items,
    items.map((item) => wanted.get(item)!),
  );
}

/** `lanes[step][n]` is where its edges cross the n-th rank after its own. */
function arrange(sources: readonly (readonly number[])[]): { steps: Item[]; lanes: Item[][]; ranks: Item[][] } {
  const ranks: Item[][] = [];
  const add = (rank: number, isLane: boolean): Item => {
    const item = { x: 0, y: 0, rank, isLane, left: [], right: [] };
    (ranks[rank] ??= []).push(item);
    return item;
  };
  const join = (from: Item, to: Item): Item => (from.right.push(to), to.left.push(from), to);
  const steps: Item[] = [];
  const lanes = sources.map((): Item[] => []);
  let laneCount = 0;
  for (const before of sources) {
    const step = add(Math.max(-1, ...before.map((source) => steps[source]!.rank)) + 1, false);
    steps.push(step);
    for (const source of before) {
      const [from, own] = [steps[source]!, lanes[source]!];
      const crossed = step.rank - from.rank - 1;
      for (; own.length < crossed && laneCount < lanesMax; laneCount++)
        own.push(join(own.at(-1) ?? from, add(from.rank + own.length + 1, true)));
      join(own[crossed - 1] ?? from, step);
    }
  }
  for (let sweep = 0; sweep < sweeps; sweep++) {
    if (sweep > 0) for (const items of ranks.toReversed()) settle(items, "right");
    for (const items of ranks) settle(items, "left");
  }
  return { steps, lanes, ranks };
}

/** Gives each rank its place from left to right. Says how wide each is. */
function place(ranks: Item[][]): { x: number; width: number; grid?: Item[] }[] {
  let x = margin + inputWidth - box.width;
  const places = ranks.map((items) => {
    const steps = items.filter(({ isLane }) => !isLane);
    const columns = steps.length > columnMax ? Math.ceil(Math.sqrt(steps.length / 2)) : 1;
    const own = { x, width: columns * (box.width + gap.grid) - gap.grid, grid: columns > 1 ? steps : undefined };
    for (const item of items) item.x = x;
    x += own.width + gap.rank;
    return own;
  });
  if (places.every(({ grid }) => !grid)) return places;
  // The heights were found for long columns, so all ranks are closed up around one middle.
  for (const [rank, { x: left, width, grid }] of places.entries()) {
    if (!grid) {
      spread(
        ranks[rank]!,
        ranks[rank]!.map(() => 0),
      );
      continue;
    }
    const columns = (width + gap.grid) / (box.width + gap.grid);
    const rows = Math.ceil(grid.length / columns);
    const heightOf = (row: number): number => (row - (rows - 1) / 2) * (box.height + gap.grid);
    for (const item of ranks[rank]!) item.y = heightOf(rows);
    for (const [index, item] of grid.entries())
      Object.assign(item, {
        x: left + (index % columns) * (box.width + gap.grid),
        y: heightOf(Math.floor(index / columns)),
      });
  }
  return places;
}

/** `sources` has, for each step, the earlier steps that it depends on. */
export function layOut(sources: readonly (readonly number[])[]): Layout {
  const { steps, lanes, ranks } = arrange(sources);
  const places = place(ranks);
  const all = ranks.flat();
  const reach = ({ isLane }: Item): number => (isLane ? 0 : box.height / 2);
  const top = all.reduce((least, item) => Math.min(least, item.y - reach(item)), Infinity) - margin;
  for (const item of all) item.y = Math.round(item.y - top);
  const frames = places.map(({ x, width, grid }) => {
    if (!grid) return undefined;
    const [y, bottom] = [grid[0]!.y - box.height / 2 - gap.grid, grid.at(-1)!.y + box.height / 2 + gap.grid];
    return { x: x - gap.grid, y, width: width + 2 * gap.grid, height: bottom - y, count: grid.length };
  });

  const port = (item: Item, side: 0 | 1, exact: boolean): Point => {
    const frame = !exact && frames[item.rank];
    return frame
      ? { x: frame.x + side * frame.width, y: frame.y + frame.height / 2 }
      : { x: item.x + side * box.width, y: item.y };
  };
  const route = (from: number, to: number, exact = false): string => {
    let at = port(steps[from]!, 1, exact);
    let path = `M${at.x} ${at.y}`;
    const bend = ({ x, y }: Point): string => `C${(at.x + x) / 2} ${at.y} ${(at.x + x) / 2} ${y} ${x} ${y}`;
    for (const lane of lanes[from]!.slice(0, steps[to]!.rank - steps[from]!.rank - 1)) {
      path += bend(lane);
      at = { x: lane.x + places[lane.rank]!.width, y: lane.y };
      path += `H${at.x}`;
    }
    return path + bend(port(steps[to]!, 0, exact));
  };
  return {
    width: places.at(-1)!.x + places.at(-1)!.width + margin,
    height: all.reduce((most, item) => Math.max(most, item.y + reach(item)), 0) + margin,
    boxes: steps.map(({ x, y }) => ({ x, y: y - box.height / 2 })),
    grids: frames.filter((frame) => frame !== undefined),
    route,
  };
}
