import { workflow, type Handle } from "flyball";
import { readCameras, type Frame } from "./cameras.ts";
import { blur, subtractBackground, type Background } from "./pixels.ts";

export default workflow(
  "motion",
  { stream: { source: readCameras, latency: "500ms", retain: "1h" } },
  (flow, frame: Handle<Frame>) => {
    const camera = frame.get("camera");
    const smooth = flow.task("smooth", { frame }, ({ frame }) => blur(frame.pixels, 2), { effect: "none" });

    // Each camera has its own background. One camera's frames go through in order, and the cameras in parallel.
    const percent = flow.scan(
      "background",
      { smooth },
      null as Background,
      (background, { smooth }) => subtractBackground(background, smooth),
      { key: camera, effect: "none" },
    );
    const moving = flow.filter("moving", percent, (percent) => percent >= 25);

    // A camera's next frame closes its window, even a still one. `idle` closes it if the camera sends no more.
    const closed = flow.window(
      "activity",
      { moving },
      { frames: 0, peak: 0 },
      ({ frames, peak }, { moving }) => ({ frames: frames + 1, peak: Math.max(peak, moving) }),
      { key: camera, time: frame.get("at"), size: "2s", idle: "30s", effect: "none" },
    );

    // To page someone, send the alert here with `ctx.idempotencyKey`, which is the same if a crash repeats the task.
    return flow.map("alert", closed, {}, ({ key, start, value }) => ({ camera: key, start, ...value }), { retries: 5 });
  },
);
