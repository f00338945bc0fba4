import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { frames, sampleVideo } from "../../examples/motion/video.ts";
import { describeWith, slow } from "../support/needs.ts";
import { jsonLines, project, root } from "../support/project.ts";
import { startNats } from "../support/servers.ts";
import { until } from "../support/until.ts";
import { follow } from "./support.ts";

const example = (name) => join(root, "examples/motion", name);
const run = promisify(execFile);
const needs = { ffmpeg: "ffmpeg", [sampleVideo]: "python3-imageio", "nats-server": "nats-server" };

describeWith(needs, "examples/motion", () => {
  test("finds what a plain loop finds, on one node and across two", slow, async () => {
    const user = project();
    const clip = user.path("clip.avi");
    await run("ffmpeg", [
      "-v",
      "error",
      "-i",
      sampleVideo,
      "-frames:v",
      "24",
      "-s",
      "640x360",
      "-c:v",
      "rawvideo",
      clip,
    ]);
    const script = async (name, ...args) => {
      const options = { cwd: user.dir, env: { ...process.env, FLYBALL_STORE: "" } };
      return jsonLines(
        (await run(join(root, "node_modules/.bin/jiti"), [example(name), clip, ...args], options)).stdout,
      );
    };
    const [expected, streamed] = await Promise.all([script("loop.ts"), script("main.ts", "--slots", "2")]);
    expect(expected.filter(({ boxes }) => boxes.length > 0).length).toBeGreaterThan(15);
    expect(streamed).toEqual(expected);

    // The last stream's measurements let this one be planned before its first frame, for a rate that takes both nodes.
    const nats = await startNats();
    onTestFinished(nats.remove);
    const [engine] = await Promise.all([
      user.open({ workflows: [example("motion.ts")], slots: 1, nats: nats.url }),
      user.node([example("motion.ts"), "--slots", "2", "--nats", nats.url]),
    ]);
    const whenPlanned = async function* () {
      await until("a plan on two nodes", () => new Set(stream.status().planned?.nodes.flat()).size === 2);
      yield* frames(clip);
    };
    const { stream, results } = follow(engine.stream("motion", whenPlanned(), { throughput: "1000/s" }));
    await until("every frame", () => results.length === expected.length);
    expect(results.map(({ item, output }) => ({ frame: item, boxes: output }))).toEqual(expected);
  });
});
