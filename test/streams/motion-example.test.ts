import { realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readCameras, video } from "../../examples/motion/cameras.ts";
import { statusWhen, take } from "../services/support.ts";
import { describeWith, slow } from "../support/needs.ts";
import { jsonLines, project, root } from "../support/project.ts";
import { until } from "../support/until.ts";

const example = (name) => join(root, "examples/motion", name);

describeWith({ ffmpeg: "ffmpeg", [video]: "python3-imageio" }, "examples/motion", () => {
  test("continues its cameras after a position, also into the next round of the video", slow, async () => {
    const first = await take(readCameras(), 12);
    expect(await take(readCameras(first[5].position), 6)).toEqual(first.slice(6));
    // The video has 140 pictures at the cameras' rate.
    const [last, next] = await take(readCameras({ total: 559, offset: 559 }), 2);
    expect(last.value).toMatchObject({ camera: "bottom right", at: 13_900 });
    expect(next).toEqual({ value: { ...first[0].value, at: 14_000 }, position: { total: 561, offset: 1 } });
  });

  test("goes on by itself after its owner is killed, with the alerts of a plain loop", slow, async () => {
    const user = project();
    const run = (name) => user.spawn([example(name)], { script: realpathSync(join(root, "node_modules/.bin/jiti")) });
    const node = () => user.node([example("motion.ts"), "--slots", "2"]);
    const loop = run("loop.ts");
    const owner = await node();
    const engine = await user.connect();
    await statusWhen(engine, "motion", "the first frame", ({ items }) => items.committed > 0);
    const service = run("alerts.ts");
    await node();
    // A window has 80 frames of all cameras, so the kill leaves open windows that have counted some.
    const isMidWindow = ({ items }) => items.committed > 80 && items.committed % 80 >= 20 && items.committed % 80 < 60;
    const { items } = await statusWhen(engine, "motion", "the middle of a window", isMidWindow);
    await owner.kill();

    const endMs = 25 * items.committed + 4000;
    const alertsOf = async (script) => {
      await until("the later alerts", () => jsonLines(script.stdout).some(({ start }) => start >= endMs));
      return jsonLines(script.stdout).filter(({ start }) => start < endMs);
    };
    const alerts = await alertsOf(service);
    expect(alerts).toEqual(await alertsOf(loop));
    expect(new Set(alerts.map(({ camera }) => camera)).size).toBe(4);
    expect(service.stderr).toBe("");
  });
});
