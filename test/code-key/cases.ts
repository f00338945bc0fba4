// Small projects, each with edits and what they must do to the code key of the export `task` of main.ts.
//
// An edit is written in place as «before|after|part». It must change exactly the part whose name has that text, or no
// part if the text is empty. A part of "*" may be any. Each edit is tried alone, in a folder of its own.

export interface Case {
  files: Record<string, string>;
  /** The value of the variable DEPTH, which may hold an edit too. */
  depth?: string;
  /** Symbolic links, with their targets. */
  links?: Record<string, string>;
  unknown?: string;
  /** The files that the task reads by a fixed path. */
  reads?: string[];
}

const main = (text: string, files: Record<string, string> = {}): Case => ({ files: { "main.ts": text, ...files } });
const commonJs = { "package.json": "{}", "tsconfig.json": `{ "compilerOptions": { "module": "commonjs" } }` };
const manifest = (name: string, version: string, more = "") =>
  `{ "name": "${name}", "version": "${version}", "main": "index.js" ${more} }`;

export const cases: Record<string, Case> = {
  "comments, formatting and types": main(`
    «|// A comment.\n\n|» interface Row { depth: «number|string|» }
    export const task = «(row: Row)|row|» => {
      «|/* this.#x */|» const names = { «depth|"depth"|»: «"a"|'a'|», size: «16|0x10|»«|,|» }«;||»
      if (row.depth) «return 1;|{ return (1 as number); }|»
      return [names, «1|2|its code», /«a|b|its code»/, /a/«g|i|its code», «1n|1|its code», \`«x|y|its code»\`];
    };`),
  "helpers of helpers, and code that is not reached": main(`
    const unused = () => «1|2|»; «|const other = () => base + shadowed;|»
    const base = «1|2|"base"», shadowed = «1|2|», fallback = «1|2|"fallback"»;
    function inner(n = fallback) { return n «+|-|"inner"» base; }
    const outer = (n) => (n > 0 ? outer(n - 1) : inner());
    export const task = () => { const shadowed = 3; try { var late = shadowed; } catch (unused) { return unused; } return outer(late); };`),
  "properties of a constant": main(`
    const config = { filter: { depth: «1|2|config.filter.depth», other: «1|2|» }, size: «1|2|config.size», unused: «1|2|» };
    const list = [1, «2|3|"list"»], table = { a: «1|2|"table"» };
    const tool = { factor: «1|2|"tool"», scale(n) { return n * this.factor; } };
    const tools = { unused: «1|2|», double: (n) => n * «2|3|"double"» };
    export const task = (key) => { const { size } = config; return [config?.filter["depth"], size, list.map(String), table[key], tool.scale(1), tools.double(1)]; };`),
  "a factory's arguments and a loop's variable": main(`
    const make = (factor, unused, fn) => () => fn(factor);
    const tasks = [];
    for (const size of [«1|2|"size"», «3|4|»]) tasks.push(make(«1|2|"factor"», «1|2|», (n) => n «+|*|"fn"» size));
    export const task = tasks[0];`),
  "variables that a scope hides or does not hide": main(`
    const a = «1|2|"a"», b = «1|2|"b"», c = «1|2|"c"», d = «1|2|», e = «1|2|"e"», f = «1|2|», g = «1|2|"g"»;
    export const keep = () => [d, f];
    function make() {
      return (first = a, { [e]: d } = {}) => {
        var a; { const b = 0; } for (const c of []) c;
        f: for (;;) break f;
        return [a, b, c, d, { f: 1 }.f, arguments[0], class { size = g; }];
      };
    }
    export const task = make(«1|2|arguments»);`),
  "a file and the environment": {
    ...main(
      `import { readFileSync } from "node:fs";
      const text = readFileSync(new URL("./limits.txt", import.meta.url), "utf8");
      export const task = () => text + process.env.DEPTH + process.pid;`,
      { "limits.txt": `«1|2|"text"»` },
    ),
    depth: `«1|2|variable "DEPTH"»`,
  },
  "the environment at load": {
    ...main(`const { DEPTH } = process.env; export const task = () => DEPTH;`),
    depth: `«1|2|constant "DEPTH"»`,
  },
  "the environment by a computed name": {
    ...main(`import { env } from "node:process"; export const task = (name) => env[name];`),
    depth: `«1|2|the environment»`,
  },
  "paths in the project": main(`
    import { join } from "node:path"; import { fileURLToPath } from "node:url";
    const here = fileURLToPath(new URL(".", import.meta.url)), url = new URL("./«a|b|"url"».txt", import.meta.url);
    const paths = { data: join(here, "«a|b|"paths"»"), command: "cat " + here + "x" };
    export const task = () => [paths, url, import.meta.url, import.meta.dirname, __dirname];`),
  "kinds of values": main(`
    const cycle = { size: «1|2|*» }; cycle.self = cycle;
    const secrets = new WeakMap([[cycle, «1|2|*»], [{}, 0]].slice(0, 1));
    const values = [cycle, secrets, new Map([[1, «1|2|*»]]), new Set([«1|"1"|*»]), /«a|b|*»/, new Date(«1|2|*»), «0|-0|*»,
      Buffer.from("«a|b|*»"), new «Int8Array|Uint8Array|*»(300), Symbol("«a|b|*»"), new Error("«a|b|*»"), «null|undefined|*»,
      Promise.resolve(«1|2|*»), new Proxy({}, { get: () => «1|2|*» }), new Intl.NumberFormat("«en|de|*»"), Math.«min|max|*»,
      new TextDecoder("«utf-8|utf-16le|*»"), "«\\ud800|\\ud801|*»", { get size() { return «1|2|*»; } }, [«1||*», 2]];
    «|\n\n|» export const task = () => values;`),
  "classes and bound functions": main(`
    const unit = «1|2|"unit"», start = «1|2|*»;
    class Base { static count = start; describe() { return «1|2|*»; } }
    class Shape extends Base {
      #size; static #made = «1|2|*»; area = () => this.#size * this.#unit();
      constructor(size) { super(); this.#size = size; }
      #unit() { return unit * Shape.#made; }
      get size() { return super.describe(); }
    }
    «|const other = () => Base;|»
    function Old() {} Old.prototype.run = () => «1|2|*»;
    const shape = new Shape(«1|2|"shape"»);
    const bound = function (n) { return this.a «+|-|*» n; }.bind({ a: «1|2|"bound"» }, «1|2|"bound"»);
    export const task = () => [shape.area(), bound(), new Old()];`),
  "state that tasks change": main(`
    const memo = new Map(); let calls = 0, client;
    export const isRun = true;
    export const task = () => { memo.set(calls++, (client ??= { at: Math.random() })); return «1|2|its code»; };`),
  "the standard library": main(`
    export const task = () => [«setTimeout|setInterval|*», Math.«min|max|*», globalThis.fetch];`),
  "modules of Node": main(`
    import * as fs from "node:fs"; import os, { «hostname|homedir|*» as read } from "node:os";
    import { exec, execFile } from "node:child_process"; import { promisify } from "node:util";
    const run = promisify(«exec|execFile|"run"»), later = promisify((done) => done(null, «1|2|"later"»));
    export const task = () => [fs.readFileSync, fs.promises.readFile, fs, os.EOL, read, run, later, console.log];`),
  actions: main(`
    import { command } from "flyball";
    const flag = "«-a|-b|"flag"»";
    export const task = command(() => ({ argv: ["«ls|du|*»", flag] }), { stdout: "«text|json|its code»" });`),
  schemas: main(`
    import { z } from "zod";
    const Other = z.string().min(«1|2|»);
    const Row = z.object({ name: z.string().min(«1|2|"Row"»).describe("«a|b|"Row"»"), size: z.«number|bigint|*»().default(«1|2|"Row"») })
      .refine((row) => row.size > «1|2|"Row"»).superRefine(() => «1|2|"Row"»).transform(() => «1|2|"Row"»);
    export const task = (row) => Row.parse(row) && z.string();`),
  ...importCases("ES modules", {}),
  ...importCases("CommonJS", commonJs),
  "hand-written CommonJS": main(`import lib from "./lib.cjs"; export const task = () => lib.load();`, {
    "lib.cjs": `const { size } = require("./size.cjs"); exports.unused = «1|2|»; exports.load = () => size + require("./late.cjs");`,
    "size.cjs": `module.exports = { size: «1|2|"size"», unused: «1|2|» };`,
    "late.cjs": `«|// A comment.|»\nmodule.exports = «1|2|late.cjs»;`,
  }),
  packages: main(
    `import { «sum|max|*» as fold, wrap } from "tool"; import old from "old"; import "unused";
    const wrapped = wrap(() => «1|2|"wrapped"», { size: «1|2|"wrapped"» });
    export const task = async () => [fold, wrapped, old.run(), await import("late")];`,
    {
      "node_modules/tool/package.json": manifest(
        "tool",
        `«1|2|package "tool"»`,
        `, "type": "module", "dependencies": { "deep": "*" }`,
      ),
      "node_modules/tool/index.js": `let id = Math.random(); export const sum = () => id, max = () => 2;
        export const wrap = (fn, options) => () => fn(options.size, id);`,
      "node_modules/deep/package.json": manifest("deep", `«1|2|package "deep"»`),
      "node_modules/old/package.json": manifest("old", `«1|2|package "old"»`),
      "node_modules/old/index.js": `(function () { var id = Math.random(); exports.run = function () { return id; }; })();`,
      "node_modules/late/package.json": manifest("late", `«1|2|package "late"»`),
      "node_modules/late/index.js": "",
      "node_modules/unused/package.json": manifest("unused", `«1|2|»`),
      "node_modules/unused/index.js": "",
    },
  ),
  "a linked package": {
    ...main(`import { size } from "linked"; export const task = () => size();`, {
      "packages/linked/package.json": manifest("linked", "1", `, "type": "module"`),
      "packages/linked/index.js": `export const size = () => «1|2|"size"», unused = «1|2|»;`,
    }),
    links: { "node_modules/linked": "../packages/linked" },
  },

  ...unknown(
    `const run = (text) => eval(text); export const task = () => run("1");`,
    `the function "run" runs text as code`,
  ),
  ...unknown(`export const task = (name) => import(name);`, "its code imports a module whose name it computes"),
  ...unknown(`export const task = () => import("./missing.js");`, `imports "./missing.js", which was not there`),
  ...unknown(`export const task = () => import("./late.js");`, `the module "late.ts" reads a file`, {
    "late.ts": `import fs from "node:fs"; const read = () => fs.readFileSync("a.txt"); export const text = read();`,
  }),
  ...unknown(`const ready = new Promise(() => {}); export const task = () => ready;`, `"ready" holds a promise`),
  ...unknown(`const ids = [1].values(); export const task = () => ids.next();`, `"ids" holds an iterator`),
  ...unknown(
    `const big = new Array(3e6).fill(0); export const task = (n) => big[n];`,
    `"big" holds more than 2,000,000`,
  ),
  ...unknown(
    `const memory = new WebAssembly.Memory({ initial: 1 }); export const task = () => memory;`,
    "a native Memory",
  ),
  ...unknown(
    `export const task = { size: 1, make() { return () => this.size; } }.make();`,
    `uses "this" in an arrow function`,
  ),
  ...unknown(
    `import { createRequire } from "node:module"; const load = createRequire(import.meta.url); export const task = () => load("x");`,
    "uses require under another name",
  ),
};

function unknown(text: string, reason: string, files = {}): Record<string, Case> {
  return { [`unknown: ${reason}`]: { ...main(text, files), unknown: reason } };
}

function importCases(format: string, settings: Record<string, string>): Record<string, Case> {
  return {
    [`imports in ${format}`]: main(
      `«|// A comment moves the imports.|»
      import { trim } from "./index.js"; import * as all from "./index.js"; import first from "./lib.js"; import data from "./data.json";
      export const unused = «1|2|», size = «1|2|"size"»;
      export const task = () => [trim(), all.cut(), first(), data.depth, size];`,
      {
        ...settings,
        "index.ts": `export { trim } from "./lib.js"; export * from "./more.js";`,
        "lib.ts": `export const trim = () => «1|2|"trim"», unused = «1|2|»; export default function first() { return «1|2|"first"»; }`,
        "more.ts": `enum Size { Small = «1|2|Size.Small», Large = «5|6|» } export function cut() { return Size.Small; }`,
        "data.json": `{ "depth": «1|2|depth», "unused": «1|2|» }`,
      },
    ),
    [`a package that is configured at load, in ${format}`]: main(
      `«|// A comment.|»\nimport tool from "tool"; import "./configure.js"; export const task = () => tool.run();`,
      {
        ...settings,
        "configure.ts": `«|// A comment.|»
          import tool, { use } from "tool"; import "tool/«de|fr|set-up».js";
          const size = «1|2|set-up», unused = «1|2|»;
          function setUp() { use(«1|2|set-up»); }
          tool.use({ size }); if (size) setUp();
          export default [tool.run(), «1|2|»];`,
        "node_modules/tool/package.json": manifest("tool", "1"),
        "node_modules/tool/index.js": `let all = []; exports.use = (one) => all.push(one); exports.run = () => all;`,
        "node_modules/tool/de.js": "",
        "node_modules/tool/fr.js": "",
      },
    ),
    [`files that are read by a fixed path, in ${format}`]: {
      ...main(
        `import fs, { readFileSync } from "node:fs"; import { join } from "node:path"; import { file } from "flyball";
        import { paths } from "./paths.js";
        const given = file(join(__dirname, "given.txt"));
        const count = () => fs.writeFileSync(paths.count, readFileSync(paths.count) + "1");
        const unused = () => readFileSync(join(__dirname, "unused.txt"));
        export const task = async (name) => {
          const local = \`\${__dirname}/local.txt\`;
          count();
          return [readFileSync(paths.genes), await fs.promises.readFile(local), given.path, readFileSync(join(__dirname, name))];
        };`,
        {
          ...settings,
          "paths.ts": `export const paths = { genes: new URL("file://" + __dirname + "/data/genes.txt"), count: __dirname + "/count" };`,
        },
      ),
      reads: ["data/genes.txt", "given.txt", "local.txt"],
    },
    [`import() in ${format}`]: {
      ...main(`export const task = async () => (await import("./late.js")).size;`, {
        ...settings,
        "late.ts": `«|// A comment.|»\nimport { base } from "./base.js"; export const size«|: number|» = base + «1|2|"late.ts"»;`,
        "base.ts": `export const base = «1|2|"base.ts"» + process.env.DEPTH;`,
      }),
      depth: `«1|2|variable "DEPTH"»`,
    },
  };
}
