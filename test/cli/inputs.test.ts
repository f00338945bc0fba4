import { expect, test } from "vitest";
import { z } from "zod";
import { readRecords } from "../../src/cli/inputs/records.ts";
import { describeSchema } from "../../src/values/description/describe.ts";
import { project } from "../support/project.ts";

async function read(name, content, schema = undefined) {
  const values = [];
  for await (const { value } of readRecords(project().write(name, content), schema && describeSchema(schema)))
    values.push(value);
  return values;
}

const photo = z.object({ filePath: z.string(), width: z.number(), keep: z.boolean().optional() });
const photos = [
  { filePath: "a, é.png", width: 1.5, keep: true },
  { filePath: "007", width: 2000 },
];

test.each([
  ["clean", 'filePath,width,keep\n"a, é.png",1.5,true\n007,2000,\n'],
  ["from a spreadsheet", '\ufefffilePath,width,keep\r\n"a, é.png",1.5,TRUE\r\n007,"2,000.00",\r\n,,\r\n'],
  ["with semicolons", "sep=;\nfilePath;width;keep\na, é.png;1,5;yes\n007;2 000;\n"],
  ["with tabs and old line ends", "filePath\twidth\tkeep\ra, é.png\t1.5\t1\r007\t2000\t\r"],
  ["with a title and empty rows", 'Photos, March,\n\n,,\nFile Path, WIDTH ,Keep\n\n"a, é.png", 1.5, true\n\n007,2e3,'],
  [
    "with an empty first column, joined to another",
    ',filePath,width,keep\n,"a, é.png",1.5,true\n,filePath,width,keep\n,007,2000,\n',
  ],
])("CSV %s", async (_, content) => {
  expect(await read("list.csv", content, photo)).toEqual(photos);
});

test("without a schema cells stay text, and a mark inside one column's values is no delimiter", async () => {
  expect(await read("list.csv", "My list\nid;size\n01;2\n02;3\n")).toEqual([
    { id: "01", size: "2" },
    { id: "02", size: "3" },
  ]);
  expect(await read("list", "url\nhttp://a/x;y\nhttp://b/z\n")).toEqual([
    { url: "http://a/x;y" },
    { url: "http://b/z" },
  ]);
  expect(await read("list.csv", "id,note\n")).toEqual([]);
});

test("a row of marks is not taken for a header of other marks", async () => {
  expect(await read("list.csv", "#,%\n-,?\n#,%\n")).toEqual([{ "#": "-", "%": "?" }]);
});

test("cells become the dates, names and lists that the schema wants", async () => {
  const schema = z.object({
    at: z.date(),
    day: z.iso.date(),
    size: z.enum(["small", "large"]),
    tags: z.array(z.string()),
    id: z.bigint(),
    note: z.string().nullable(),
  });
  const content = 'at,day,size,tags,id,note\n31.12.2026 1:30 PM,"Dec 3, 2026",LARGE,"[""a""]",12345678901234567890,\n';
  expect(await read("list.csv", content, schema)).toEqual([
    {
      at: new Date("2026-12-31T13:30Z"),
      day: "2026-12-03",
      size: "large",
      tags: ["a"],
      id: 12345678901234567890n,
      note: null,
    },
  ]);
});

test.each([
  ["list.jsonl", '\ufeff{"a":1}\r\n\r\n  {"a":2}'],
  ["list.json", '[\n  {"a": 1},\n  {"a": 2}\n]\n'],
  ["list.json", '{"a":1}\n{"a":2}\n'],
  ["list.txt", '[{"a":1},{"a":2}]\n'],
])("JSON in %s: %j", async (name, content) => {
  expect(await read(name, content)).toEqual([{ a: 1 }, { a: 2 }]);
});

test("lines that are arrays are records, and an empty file has none", async () => {
  expect([await read("list", "[1]\n[2]\n"), await read("list.jsonl", "[1,2]\n"), await read("list", "\n")]).toEqual([
    [[1], [2]],
    [[1, 2]],
    [],
  ]);
});

test.each([
  ["list.csv", 'filePath,width\na,"1,234"\n', '"width" in record 1 (line 2 of', "may mean 1234 or 1.234"],
  ["list.csv", "filePath,at,width\na,01/02/2026,1\n", '"at" in record 1', "the day may come first or the month"],
  ["list.csv", "filePath,at,width\na,45366,1\n", '"at" in record 1', "is no date"],
  ["list.csv", "filePath,width\na,1\nb,2,3\n", "record 2 (line 3 of", "has 3 cells, and the header has 2"],
  ["list.csv", "filePath,width\na,1\nfilePath\n", "record 2 (line 3 of", "has 1 cell, and the header has 2"],
  ["list.csv", `filePath,width${",".repeat(20_000)}\n`, "list.csv", "has more than 16,384 columns"],
  ["list.csv", `filePath,width\na,1${",".repeat(20_000)}\n`, "record 1", "has 16,385 cells"],
  ["list.csv", "x".repeat(2 ** 21), "the first row of", "is longer than 1 MiB"],
  ["list.csv", `filePath,at,width\na,1${" ".repeat(1e6)}2,1\n`, '"at" in record 1', '…", which is no date'],
  ["list.csv", "name,width\na,1\n", 'has no column "filePath"', 'its header row has "name", "width"'],
  ["list.csv", "filePath,width,Width\na,1,2\n", "two columns", '"width"'],
  ["list.csv", 'filePath,width\n"a,1\nb,2\n', "is not valid CSV", "Quote Not Closed"],
  ["list.csv", Buffer.from("filePath,width\n\xe9,1\n", "latin1"), "is not UTF-8 text", "save it as UTF-8"],
  ["list.csv", "filePath,width\na\0,1\n", "list.csv has a NUL byte", "remove it"],
  ["list.jsonl", '{"a":1}\n{"a":\n', "record 2 (line 2 of", "is not valid JSON"],
  [
    "list.jsonl",
    '{"text":"12345678901234567891","id":12345678901234567891}',
    "12345678901234567891",
    "would lose digits",
  ],
])("what is ambiguous or broken is refused by its place and cause: %#", async (name, content, place, cause) => {
  const error = await read(name, content, photo.extend({ at: z.date().optional() })).catch((error) => error);
  expect(error.name).toBe("InputError");
  expect(error.message).toContain(place);
  expect(error.message).toContain(cause);
});

test.each(["list.jsonl", "list.csv"])(
  "%s may be larger than the heap, and its last record is checked before any starts",
  async (name) => {
    const p = project(
      `import { z } from "zod"; export default workflow("w", { input: z.object({ text: z.string().min(2) }) }, (flow) => flow.task("t", {}, () => note("ran")));`,
    );
    const record = (text) => (name.endsWith("csv") ? `${text}\n` : `${JSON.stringify({ text })}\n`);
    p.write(name, (name.endsWith("csv") ? "text\n" : "") + record("x".repeat(10_000)).repeat(4500) + record("y"));
    const { code, stderr } = await p.cli(["run", "flow.ts", "--inputs", name], {
      via: ["sh", "-c", 'exec "$0" --max-old-space-size=40 "$@"'],
    });
    expect([code, p.journal()], stderr).toEqual([2, []]);
    expect(stderr).toContain("record 4501 (line");
  },
);

test.each(['"a" b,1\n', '"open,1'])("the rows of a CSV file before %j are read", async (bad) => {
  const records = readRecords(project().write("list.csv", `x,y\n${"1,2\n".repeat(100)}${bad}`));
  for (let row = 0; row < 100; row++) expect((await records.next()).value.value).toEqual({ x: "1", y: "2" });
  await expect(records.next()).rejects.toThrow("is not valid CSV");
});
