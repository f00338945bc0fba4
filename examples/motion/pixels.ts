// Plain functions on pixels. They know nothing of Flyball, so the workflow and the loop can share them.

export const width = 640;
export const height = 360;
const size = width * height;

/** One byte for each pixel, row by row. */
export type Plane = Uint8Array;

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
  /** How many of its pixels move. */
  pixels: number;
}

export function toGrey(rgb: Uint8Array): Plane {
  const grey = new Uint8Array(size);
  for (let at = 0; at < size; at++)
    grey[at] = (77 * rgb[3 * at]! + 150 * rgb[3 * at + 1]! + 29 * rgb[3 * at + 2]!) >> 8;
  return grey;
}

/** The mean of the square around each pixel, as a sliding sum along the rows and then down the columns. */
export function blur(plane: Plane, radius: number): Plane {
  const pass = (from: Plane, lines: number, length: number, lineStride: number, stride: number): Plane => {
    const to = new Uint8Array(size);
    for (let line = 0; line < lines; line++) {
      const start = line * lineStride;
      let sum = radius * from[start]!;
      for (let at = 0; at <= radius; at++) sum += from[start + at * stride]!;
      for (let at = 0; at < length; at++) {
        to[start + at * stride] = sum / (2 * radius + 1);
        sum +=
          from[start + Math.min(at + radius + 1, length - 1) * stride]! -
          from[start + Math.max(at - radius, 0) * stride]!;
      }
    }
    return to;
  };
  return pass(pass(plane, height, width, width, 1), width, height, 1, width);
}

/** The strength of the Sobel gradient. */
export function findEdges(grey: Plane): Plane {
  const edges = new Uint8Array(size);
  for (let y = 1; y < height - 1; y++) {
    for (let at = y * width + 1; at < (y + 1) * width - 1; at++) {
      const [up, down] = [at - width, at + width];
      const across =
        grey[up + 1]! + 2 * grey[at + 1]! + grey[down + 1]! - grey[up - 1]! - 2 * grey[at - 1]! - grey[down - 1]!;
      const along = grey[down - 1]! + 2 * grey[down]! + grey[down + 1]! - grey[up - 1]! - 2 * grey[up]! - grey[up + 1]!;
      edges[at] = Math.min(255, Math.sqrt(across * across + along * along));
    }
  }
  return edges;
}

export function findSaturation(rgb: Uint8Array): Plane {
  const saturation = new Uint8Array(size);
  for (let at = 0; at < size; at++) {
    const most = Math.max(rgb[3 * at]!, rgb[3 * at + 1]!, rgb[3 * at + 2]!);
    const least = Math.min(rgb[3 * at]!, rgb[3 * at + 1]!, rgb[3 * at + 2]!);
    saturation[at] = most === 0 ? 0 : (255 * (most - least)) / most;
  }
  return saturation;
}

/** The background is a running mean of the frames, in 256ths. What differs from it by much is moving. */
export function subtractBackground(
  background: Uint16Array | null,
  smooth: Plane,
): { state: Uint16Array; output: Plane } {
  const state = background ?? Uint16Array.from(smooth, (level) => level << 8);
  const moving = new Uint8Array(size);
  for (let at = 0; at < size; at++) {
    const difference = (smooth[at]! << 8) - state[at]!;
    moving[at] = Math.abs(difference) > 28 << 8 ? 255 : 0;
    state[at]! += difference >> 3;
  }
  return { state, output: moving };
}

/** The boxes around the five largest patches of motion. Specks are blurred away first. */
export function findRegions(moving: Plane): Box[] {
  const mask = blur(moving, 3);
  const stack = new Int32Array(size);
  const boxes: Box[] = [];
  let top = 0;
  const visit = (at: number): void => {
    if (!(mask[at]! > 127)) return;
    mask[at] = 0;
    stack[top++] = at;
  };
  for (let seed = 0; seed < size; seed++) {
    visit(seed);
    if (top === 0) continue;
    let [left, right, upper, lower, pixels] = [width, 0, height, 0, 0];
    for (; top > 0; pixels++) {
      const at = stack[--top]!;
      const x = at % width;
      const y = (at - x) / width;
      left = Math.min(left, x);
      right = Math.max(right, x);
      upper = Math.min(upper, y);
      lower = Math.max(lower, y);
      if (x > 0) visit(at - 1);
      if (x < width - 1) visit(at + 1);
      if (y > 0) visit(at - width);
      if (y < height - 1) visit(at + width);
    }
    if (pixels >= 200) boxes.push({ x: left, y: upper, width: right - left + 1, height: lower - upper + 1, pixels });
  }
  return boxes.sort((a, b) => b.pixels - a.pixels).slice(0, 5);
}

function meanIn(plane: Plane, box: Box): number {
  let sum = 0;
  for (let y = box.y; y < box.y + box.height; y++)
    for (let x = box.x; x < box.x + box.width; x++) sum += plane[y * width + x]!;
  return Math.round(sum / (box.width * box.height));
}

export function describe(
  regions: Box[],
  edges: Plane,
  saturation: Plane,
): (Box & { detail: number; colour: number })[] {
  return regions.map((box) => ({ ...box, detail: meanIn(edges, box), colour: meanIn(saturation, box) }));
}
