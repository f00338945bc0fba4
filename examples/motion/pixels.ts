// Plain functions on pixels. They know nothing of Flyball, so the workflow and the loop can share them.

export const width = 320;
export const height = 180;
const size = width * height;

/** One byte of brightness for each pixel, row by row. */
export type Plane = Uint8Array;

/** A running mean of a camera's frames, in 256ths. It is null before the first frame. */
export type Background = Uint16Array | null;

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

/** Returns the next background, and the percentage of the pixels that differ much from this one. */
export function subtractBackground(background: Background, smooth: Plane): { state: Background; output: number } {
  const state = background ?? Uint16Array.from(smooth, (level) => level << 8);
  let moving = 0;
  for (let at = 0; at < size; at++) {
    const difference = (smooth[at]! << 8) - state[at]!;
    if (Math.abs(difference) > 28 << 8) moving++;
    state[at]! += difference >> 3;
  }
  return { state, output: Math.round((100 * moving) / size) };
}
