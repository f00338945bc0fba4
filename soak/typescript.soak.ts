// Checks that the loader's test cases give the same values with the real `tsc` and Node, each in a process of its own.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { flavours, projectsOf } from "../test/loading/cases.ts";
import { project, root } from "../test/support/project.ts";

describe.each(Object.entries(flavours))("%s", (_, flavour) => {
  test.each(projectsOf(flavour))("$name", async ({ files, value, lenient }) => {
    const p = project();
    for (const [name, text] of Object.entries(files)) p.write(name, text);
    const env = { ...process.env, XDG_CACHE_HOME: p.path(".cache") };
    const node = async (...args) => (await promisify(execFile)(process.execPath, args, { cwd: p.dir, env })).stdout;
    expect(JSON.parse(await node(join(root, "test/loading/load-each.mjs"), p.path("main.ts")))).toEqual([value]);
    if (lenient) return;
    await node(join(root, "node_modules/typescript/bin/tsc"), "--noCheck", "--lib", "esnext");
    const print = `import("./main.js").then(async (main) => console.log(JSON.stringify(await (main.default ?? main).value)))`;
    expect(JSON.parse(await node(p.write("print.mjs", print)))).toEqual(value);
  });
});
