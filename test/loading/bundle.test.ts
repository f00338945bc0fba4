import { rmSync } from "node:fs";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { describeStores } from "../support/needs.ts";
import { project } from "../support/project.ts";

const program = `import { connect, open, workflow } from "flyball";
  const waiting = workflow("waiting", (flow) => flow.signal("go"));
  connect().then(async (engine) => {
    const run = await engine.start(waiting);
    await run.cancel();
    console.log((await run.status()).state);
    await engine.close();
    await open({ workflows: ["app.js"] }).catch((error) => console.log(error.message));
  });`;

describeStores("a bundle", (store) => {
  test.each(["cjs", "esm"] as const)("in the format %s can connect, and says why it cannot open", async (format) => {
    const p = project(undefined, { store: store() });
    const outfile = p.path(`out/app.${format === "esm" ? "mjs" : "cjs"}`);
    const entryPoints = [p.write("app.js", program)];
    buildSync({ entryPoints, outfile, format, bundle: true, platform: "node", logLevel: "error" });
    // Only SQLite's addon must be installed.
    if (p.store.startsWith("postgres")) rmSync(p.path("node_modules"), { recursive: true });
    expect(await p.cli([], { script: outfile })).toEqual({
      code: 0,
      stderr: "",
      stdout: expect.stringMatching(/^cancelled\nopen\(\) .* cannot be bundled/),
    });
  });
});
