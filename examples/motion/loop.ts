// The same work with no engine, to compare with: npx jiti examples/motion/loop.ts [VIDEO]
import { blur, describe, findEdges, findRegions, findSaturation, subtractBackground, toGrey } from "./pixels.ts";
import { frames, sampleVideo } from "./video.ts";

let background: Uint16Array | null = null;
let item = 0;
for await (const frame of frames(process.argv[2] ?? sampleVideo)) {
  const grey = toGrey(frame);
  const { state, output: moving } = subtractBackground(background, blur(grey, 4));
  background = state;
  const boxes = describe(findRegions(moving), findEdges(grey), findSaturation(frame));
  console.log(JSON.stringify({ frame: item++, boxes }));
}
