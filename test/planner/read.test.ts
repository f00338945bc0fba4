import { describe, expect, it } from "vitest";
import { LIMITS, readGraph } from "../../src/planner/index.ts";
import { InputError } from "../../src/values/errors.ts";

const json = JSON.stringify;
const read = (text: string): ReturnType<typeof readGraph> => readGraph(text, { bandwidth: 100 });

/** What each sample below describes. `log` is read by nobody, and `sum` is listed before its input. */
const EXPECTED = {
  tasks: [
    { id: "sum", time: 3 },
    { id: "cut", time: 2.5 },
  ],
  edges: [{ from: "cut", to: "sum", time: 3, bytes: 300 }],
};

function inline(schemaVersion: string, runtime: string, size: string): string {
  const file = (link: string, name: string, bytes: number): object => ({ link, name, [size]: bytes });
  const outputs = [file("output", "a", 100), file("output", "b", 200), file("output", "log", 7)];
  const tasks = [
    { name: "sum", id: "1", [runtime]: 3, parents: ["cut"], files: [file("input", "a", 999), file("input", "b", 1)] },
    { name: "cut", id: "2", [runtime]: 2.5, parents: [], children: ["sum"], files: outputs },
  ];
  return json({ schemaVersion, workflow: { tasks } });
}

const TABLES = json({
  schemaVersion: "1.5",
  workflow: {
    specification: {
      tasks: [
        { id: "sum", name: "same", parents: ["cut"], children: [], inputFiles: ["a", "b", "b"] },
        { id: "cut", name: "same", parents: [], children: ["sum"], outputFiles: ["a", "b", "log"] },
      ],
      files: [
        { id: "a", sizeInBytes: 100 },
        { id: "b", sizeInBytes: 200 },
        { id: "log", sizeInBytes: 7 },
      ],
    },
    execution: {
      tasks: [
        { id: "cut", runtimeInSeconds: 2.5 },
        { id: "sum", runtimeInSeconds: 3 },
      ],
    },
  },
});

it("refuses a WfFormat table that gives one id two values, and accepts an exact repeat", () => {
  const repeating = (table, entry) => {
    const document = JSON.parse(TABLES);
    table(document.workflow).push(entry);
    return () => read(json(document)).graph;
  };
  expect(repeating((w) => w.specification.files, { id: "a", sizeInBytes: 100 })()).toEqual(EXPECTED);
  expect(repeating((w) => w.specification.files, { id: "a", sizeInBytes: 5 })).toThrow("`a` twice, with 100 and 5");
  expect(repeating((w) => w.execution.tasks, { id: "sum", runtimeInSeconds: 1 })).toThrow("`sum` twice, with 3 and 1");
});

const DAX = `<?xml version="1.0" encoding="UTF-8"?>
<adag xmlns="http://pegasus.isi.edu/schema/DAX" jobCount="9">
  <job id="sum" runtime="3"><uses file="a" link="input" size="999"/><uses file="b" link="input"/></job>
  <job id="cut" runtime="2.5">
    <uses file="a" link="output" size="100"/><uses file="b" link="output" size="200"/>
    <uses file="log" link="output" size="7"/>
  </job>
  <child ref="sum"><parent ref="cut"/><parent ref="cut"/></child>
</adag>`;

/** The writer states the size of `a`, which overrules the catalog. Only the catalog has the size of `b`. */
const DAX_3_6 = `<adag version="3.6"><metadata key="size">1</metadata>
  <file name="a"><metadata key="size">5</metadata></file>
  <file name="b"><metadata key="owner">ann</metadata><metadata key="size">200</metadata></file>
  <job id="sum"><metadata key="time">3</metadata><uses name="a" link="input"/><uses name="b" link="input"/></job>
  <job id="cut">
    <argument>-o <file name="a"/></argument><profile namespace="pegasus" key="runtime">2.5</profile>
    <uses name="a" link="output"><metadata key="size">100</metadata></uses><uses name="b" link="output"/>
  </job>
  <child ref="sum"><parent ref="cut"/></child>
</adag>`;

const NATIVE = json({ tasks: EXPECTED.tasks, edges: [{ from: "cut", to: "sum", bytes: 300 }] });

describe.each([
  ["Flyball's JSON", NATIVE],
  ["WfFormat 1.3", inline("1.3", "runtime", "size")],
  ["WfFormat 1.4", inline("1.4", "runtimeInSeconds", "sizeInBytes")],
  ["WfFormat 1.5", TABLES],
  ["WfFormat 1.6", TABLES.replace('"1.5"', '"1.6"').replace('"files"', '"metrics":{"numberOfTasks":2},"files"')],
  ["DAX 2", DAX],
  ["DAX 3.6", DAX_3_6],
  ["DAX 3", DAX.replaceAll("file=", "name=").replace(' runtime="3">', '><profile key="runtime">3</profile>')],
])("%s", (_, text) => {
  it("is read, also with a byte order mark and Windows line ends", () => {
    expect(read(text)).toEqual({ graph: EXPECTED, warnings: [] });
    expect(read(`\uFEFF${text.replaceAll("\n", "\r\n")}\r\n`).graph).toEqual(EXPECTED);
  });

  it("needs a bandwidth", () => {
    expect(() => readGraph(text)).toThrow("--bandwidth");
  });

  it("counts negative figures as 0, with one warning", () => {
    const { graph, warnings } = read(text.replace("2.5", "-2.5").replace(/200|300/, "-1"));
    expect(graph.tasks[1]!.time).toBe(0);
    expect(warnings).toEqual(["1 negative time and 1 negative size counted as 0"]);
  });

  it("is refused when cut short", () => {
    expect(() => read(text.slice(0, -20))).toThrow(/not valid JSON|not well-formed XML/);
  });
});

it("keeps every field of the model, and warns of others", () => {
  const tasks = [
    { id: "__proto__", time: 1, wait: 2, ordered: true },
    { id: "b", time: 1, duplicable: false },
  ];
  const edges = [{ from: "__proto__", to: "b", time: 3, send: 1, receive: 2, value: "v" }];
  expect(readGraph(json({ tasks, edges }))).toEqual({ graph: { tasks, edges }, warnings: [] });
  expect(readGraph(json({ tasks: [{ id: "a", time: 1, orderd: true }], egdes: [] })).warnings[0]).toContain(
    "`egdes`, `orderd`",
  );
});

it("tells Nextflow's tasks of one name apart, and decodes XML's references", () => {
  const tasks = ["7", "8"].map((id) => ({ name: "align", id, runtimeInSeconds: 1 }));
  expect(read(json({ workflow: { tasks } })).graph.tasks.map(({ id }) => id)).toEqual(["align 7", "align 8"]);
  expect(read('<adag><job id="caf&#233; &amp; 007" runtime="1e1"/></adag>').graph.tasks).toEqual([
    { id: "café & 007", time: 10 },
  ]);
});

const tasks = ["a", "b", "c"].map((id) => ({ id, time: 1 }));
const linked = (...pairs: string[]): string =>
  json({ tasks, edges: pairs.map(([from, to]) => ({ from, to, time: 1 })) });
const longCycle = [..."abcdefghijklm"].map((from, i, ids) => ({ from, to: ids[(i + 1) % ids.length], time: 1 }));
const namesakes = ["1", "2"].map((id) => ({ name: "a", id, runtime: 1, parents: ["a"] }));

it.each([
  ["the graph has a cycle: `a` -> `b` -> `c` -> `a`", linked("ab", "bc", "ca")],
  ["a cycle: `b` -> `b`", linked("ab", "bb")],
  ["the edge `a` -> `z` names the unknown task `z`", linked("az")],
  ["names the unknown task `cat`", DAX.replace('ref="cut"', 'ref="cat"')],
  ["is listed twice", linked("ab", "ab")],
  ["two tasks have the id `a`", json({ tasks: [tasks[0], tasks[0]] })],
  ["the time of task `a` is missing", json({ tasks: [{ id: "a" }] })],
  ["the run time of task `cut` is missing", TABLES.replace('{"id":"cut","runtimeInSeconds":2.5},', "")],
  ["the run time of task `sum` is missing", DAX.replace(' runtime="3"', "")],
  ["must be a number, not '2,5'", DAX.replace("2.5", "2,5")],
  ["the size of `a`, which `cut` writes, is missing", DAX.replace(' size="100"', "")],
  ["`ordered` of task `a` must be true or false, not 'no'", json({ tasks: [{ id: "a", time: 1, ordered: "no" }] })],
  ["more than its whole time", json({ tasks, edges: [{ from: "a", to: "b", time: 1, send: 2 }] })],
  ["task `\uFFFD[31m` is missing", json({ tasks: [{ id: "\u001b[31m" }] })],
  [
    "the version of a WfFormat file must be one of 1.3, 1.4, 1.5, 1.6, not '1.2'",
    json({ schemaVersion: "1.2", workflow: {} }),
  ],
  ["`tasks` must be a list, not 7", json({ tasks: 7 })],
  ["the id of tasks[0] must be a name, not ''", json({ tasks: [{ id: "", time: 1 }] })],
  ["must be a number, not '\uFFFD1'", json({ tasks: [{ id: "a", time: "\u202e1" }] })],
  ["the wait of task `a` must be a number from 0 to 1e+18", json({ tasks: [{ id: "a", time: 1, wait: 1e19 }] })],
  [
    "the time of the edge `a` -> `b` must be a number from 0",
    json({ tasks, edges: [{ from: "a", to: "b", time: 1e19 }] }),
  ],
  [
    "`i` -> `j` -> (3 more) -> `a`",
    json({ tasks: [..."abcdefghijklm"].map((id) => ({ id, time: 1 })), edges: longCycle }),
  ],
  ['the link of `a` must be "input" or "output", not \'out\'', DAX.replace('link="output"', 'link="out"')],
  [
    'the link of `a` must be "input" or "output", not \'in\'',
    inline("1.4", "runtime", "size").replace('"input"', '"in"'),
  ],
  ["several tasks are named `a`, so a link to it is unclear", json({ workflow: { tasks: namesakes } })],
  ["sub-workflows (<dax> and <dag>) have no run time", '<adag><dax id="inner"/></adag>'],
  ["no tasks", "<adag/>"],
  ["not a Pegasus DAX", "<html/>"],
  ["not a graph", "{}"],
  ["the file is empty", " \n"],
  ["not valid JSON at line 2", '{"tasks": [],\n}'],
  ["not well-formed XML at line 4", "\n\n<adag>\n</job>"],
  ["declares entities", `<!DOCTYPE adag [<!ENTITY e "x">]><adag><job id="&e;" runtime="1"/></adag>`],
  ["nested", `<adag>${"<a>".repeat(500)}${"</a>".repeat(500)}</adag>`],
  ["tasks[0] must be an object", `{"tasks":${"[".repeat(20_000)}${"]".repeat(20_000)}}`],
  ["more than 50,000 tasks", json({ tasks: new Array(LIMITS.tasks + 1).fill(0) })],
])("refuses with: %s", (message, text) => {
  expect(() => read(text)).toThrow(InputError);
  expect(() => read(text)).toThrow(message);
});

it("counts the size of a text in bytes", () => {
  // Each of these characters is one UTF-16 unit and three bytes.
  expect(() => read("€".repeat(LIMITS.fileBytes / 3 + 1))).toThrow("larger than 64 MiB");
});
