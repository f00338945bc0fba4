import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { height, width } from "./pixels.ts";

/** From Debian's python3-imageio. */
export const sampleVideo = "/usr/lib/python3/dist-packages/imageio/resources/images/cockatoo.mp4";

const frameBytes = 3 * width * height;

/** The video's frames as RGB bytes. ffmpeg decodes them no faster than they are taken. */
export async function* frames(path: string): AsyncGenerator<Uint8Array> {
  const output = ["-vf", `scale=${width}:${height}`, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"];
  const ffmpeg = spawn("ffmpeg", ["-v", "error", "-i", resolve(path), ...output], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  await once(ffmpeg, "spawn").catch(() => Promise.reject(new Error("this needs ffmpeg: sudo apt-get install ffmpeg")));
  const exited = once(ffmpeg, "exit");
  try {
    let [frame, filled] = [new Uint8Array(frameBytes), 0];
    for await (let chunk of ffmpeg.stdout as AsyncIterable<Buffer>) {
      while (chunk.length > 0) {
        const copied = chunk.copy(frame, filled);
        chunk = chunk.subarray(copied);
        if ((filled += copied) < frameBytes) continue;
        yield frame;
        [frame, filled] = [new Uint8Array(frameBytes), 0];
      }
    }
    if ((await exited)[0] !== 0) throw new Error(`ffmpeg could not read ${path}`);
  } finally {
    ffmpeg.kill("SIGKILL");
  }
}
