// Prints the same alerts with no engine, to compare with. If it is killed, it has to start from the first frame.
import { readCameras } from "./cameras.ts";
import { blur, subtractBackground, type Background } from "./pixels.ts";

const backgrounds = new Map<string, Background>();
const windows = new Map<string, { start: number; frames: number; peak: number }>();

for await (const { value } of readCameras()) {
  const { camera, at, pixels } = value;
  const { state, output: percent } = subtractBackground(backgrounds.get(camera) ?? null, blur(pixels, 2));
  backgrounds.set(camera, state);

  const start = at - (at % 2000);
  let window = windows.get(camera);
  if (window?.start !== start) {
    if (window?.frames) console.log(JSON.stringify({ camera, ...window }));
    windows.set(camera, (window = { start, frames: 0, peak: 0 }));
  }
  if (percent < 25) continue;
  window.frames++;
  window.peak = Math.max(window.peak, percent);
}
