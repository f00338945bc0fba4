// Valid files, for the fuzzer to damage.

export const csv = [
  'name,size,at,keep\n"a, é",1.5,2026-12-31,true\nb,"2,000.00",31.12.2026 1:30 PM,no\n',
  "Photos\r\n\r\nName;Size;Day;Id;Kind\r\na;1 000,5;Dec 3, 2026;12345678901234567890;LARGE\r\nb;2e3;20261231;7;small\r\n",
  'name\tsize\ttags\tat\na\t-1\t["x"]\t2026-12-31T23:59:59.5+01:00\nname\tsize\ttags\tat\nb\t2\t[]\t\n',
  'sep=;\n"name";"size";"at"\n"a";1,5;2026-03-01 10:00:00.123456+00\n',
];

export const sheet =
  '[Header],,\nDate,2026-03-01,\n[Data],,\n,name,size\n0,"a\r\n""b""",1\n1,c,NA\n[Settings],,\nname,x,\n';

export const lists = ["RUN001\nRUN002\n\n007\n", 'Pages\nurl\nhttp://a/x;y\n"http://b/1,2"\n'];

export const json = [
  '{"name":"a","size":1.5}\n\n{"name":"b\\n\\"","id":1234567890123456}\r\n[1,2]\n',
  '[\n  {"name": "a", "tags": ["x", {"y": null}]},\n  {"name": "12345678901234567891", "size": -2e3}\n]\n',
];

const native = {
  tasks: [
    { id: "a", time: 1, duplicable: false },
    { id: "b", time: 2, wait: 3 },
    { id: "c", time: 0.5, ordered: true },
  ],
  edges: [
    { from: "a", to: "b", time: 2, send: 1, receive: 0.5, value: "v" },
    { from: "a", to: "c", bytes: 1000 },
    { from: "b", to: "c", time: 1 },
  ],
};
const inline = {
  schemaVersion: "1.4",
  workflow: {
    tasks: [
      {
        name: "a",
        id: "1",
        runtimeInSeconds: 1,
        children: ["b"],
        files: [{ name: "f", link: "output", sizeInBytes: 9 }],
      },
      { name: "b", runtime: 2, parents: ["a"], files: [{ path: "", name: "f", link: "input", size: 9 }] },
    ],
  },
};
const tables = {
  schemaVersion: "1.6",
  workflow: {
    specification: {
      tasks: [
        { id: "a", children: ["b"], outputFiles: ["f"] },
        { id: "b", parents: ["a"], inputFiles: ["f"] },
      ],
      files: [{ id: "f", sizeInBytes: 9 }],
    },
    execution: { tasks: ["a", "b"].map((id) => ({ id, runtimeInSeconds: 1 })) },
  },
};

export const graphs = [native, inline, tables].map((graph) => JSON.stringify(graph));

export const dax = `<?xml version="1.0"?>
<adag xmlns="urn:dax"><!-- a note -->
  <file name="g"><metadata key="size">4</metadata></file>
  <job id="a" runtime="1.5"><uses file="f&#233;" link="output" size="9"/><uses name="g" link="output"/></job>
  <job id="c"><metadata key="time">1</metadata><uses name="g" link="input"><metadata key="size">4</metadata></uses></job>
  <job id="b"><profile key="runtime">2</profile><uses name="f&#233;" link="input"/></job>
  <child ref="b"><parent ref="a"/></child><child ref="c"><parent ref="a"/></child>
</adag>`;

export const taskOptions = JSON.stringify({
  effect: "none",
  retries: { count: 2, delay: 10, factor: 2, maxDelay: "1m" },
  timeout: 3000,
  limit: { name: "api", concurrency: 2, rate: "5/s", key: "k", cost: 1 },
  resources: { cpus: 2, memory: 1000 },
  on: ["gpu"],
  batch: 2,
});
