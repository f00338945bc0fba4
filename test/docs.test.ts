import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { project, root } from "./support/project.ts";
import { typeErrors } from "./support/typecheck.ts";

const pages = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(root, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const read = (page) => readFileSync(join(root, page), "utf8");

/** The blocks of TypeScript that are whole programs. */
const programs = (page) => [...read(page).matchAll(/^```ts\n(import [^]*?)^```/gm)].map(([, code]) => code);

test("the programs in the docs compile, and the library's and testRun's run", () => {
  const p = project();
  p.write("package.json", '{ "type": "module" }');
  p.write("words.ts", programs("docs/workflows.md")[0]);
  const own = ["README.md", "docs/workflows.md", "docs/long-lived.md", "docs/library.md"];
  const files = own.flatMap((page) =>
    programs(page).map((code, index) => p.write(`${page.replace(/.*\/|\.md/g, "")}${index}.ts`, code)),
  );
  expect(typeErrors(files)).toEqual([]);
  const run = (file) =>
    execFileSync(process.execPath, [join(root, "node_modules/.bin/jiti"), file], { cwd: p.dir, encoding: "utf8" });
  expect(Number(run("library0.ts"))).toBe(
    read("docs/workflows.md")
      .match(/```ts\n([^]*?)```/)[1]
      .trim()
      .split(/\s+/).length,
  );
  expect(run("long-lived1.ts")).toBe("");
});

test.each(pages)("the links of %s lead somewhere", (page) => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w\- ]/g, "")
      .replaceAll(" ", "-");
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    if (!existsSync(join(root, target))) return true;
    return anchor && ![...read(target).matchAll(/^#+ (.*)/gm)].some(([, heading]) => slug(heading) === anchor);
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
