// Four cameras, made from the four quarters of a video that plays over and over. Replace this file to watch real ones.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import type { SourceItem } from "flyball";
import { height, width, type Plane } from "./pixels.ts";

/** The default is from Debian's python3-imageio. */
export const video = process.env.VIDEO ?? "/usr/lib/python3/dist-packages/imageio/resources/images/cockatoo.mp4";

const cameras = ["top left", "top right", "bottom left", "bottom right"];
const framesPerSecond = 10;

export interface Frame {
  camera: string;
  /** When the frame was taken, in milliseconds from the start. */
  at: number;
  pixels: Plane;
}

/** How many frames have been read: in all, and since the video last began. */
interface Position {
  total: number;
  offset: number;
}

/** The service's source. After a crash, `after` is the position of the last frame that has a stored result. */
export async function* readCameras(after?: Position): AsyncGenerator<SourceItem<Frame, Position>> {
  let { total, offset } = after ?? { total: 0, offset: 0 };
  for (; ; offset = 0) {
    for await (const pixels of playQuarters(offset)) {
      const camera = cameras[total % cameras.length]!;
      const at = (Math.floor(total / cameras.length) * 1000) / framesPerSecond;
      yield { value: { camera, at, pixels }, position: { total: ++total, offset: ++offset } };
    }
  }
}

/** Plays the video once in real time, and yields each picture's quarters in turn, except for the first `skip`. */
async function* playQuarters(skip: number): AsyncGenerator<Plane> {
  const split = `fps=${framesPerSecond},scale=${2 * width}:${2 * height},format=gray,untile=2x2`;
  const filters = `${split},trim=start_frame=${skip},setpts=PTS-STARTPTS,realtime`;
  const args = ["-v", "error", "-i", resolve(video), "-vf", filters, "-vsync", "passthrough", "-f", "rawvideo", "-"];
  const ffmpeg = spawn("ffmpeg", args, { stdio: ["ignore", "pipe", "inherit"] });
  await once(ffmpeg, "spawn").catch(() => Promise.reject(new Error("this needs ffmpeg: sudo apt-get install ffmpeg")));
  const exited = once(ffmpeg, "exit");
  try {
    const size = width * height;
    let unread = Buffer.alloc(0);
    for await (const chunk of ffmpeg.stdout as AsyncIterable<Buffer>) {
      unread = Buffer.concat([unread, chunk]);
      for (; unread.length >= size; unread = unread.subarray(size)) yield unread.subarray(0, size);
    }
    if ((await exited)[0] !== 0) throw new Error(`ffmpeg could not read ${video}`);
  } finally {
    ffmpeg.kill("SIGKILL");
  }
}
