// Loads projects with the real loader, and prints the code key of each one's export `task`. The argument is a JSON file
// with a list of `{ file, env }`.
import { readFileSync } from "node:fs";
import { codeKeyOf } from "../../dist/worker/code-key/code-key.js";
import { installLoader } from "../../dist/worker/loader/loader.js";

const projects = JSON.parse(readFileSync(process.argv[2], "utf8"));
const loader = installLoader();
const loaded = [];
loader.add(projects.map(({ file }) => file));
for (const { file, env } of projects) {
  Object.assign(process.env, env);
  loaded.push(await loader.import(file));
}
const keys = [];
for (const [index, { file, env }] of projects.entries()) {
  Object.assign(process.env, env);
  const { task, isRun } = loaded[index];
  const key = codeKeyOf([task], file);
  if (isRun) await task();
  keys.push({ key, again: codeKeyOf([task], file) });
}
console.log(JSON.stringify(keys));
