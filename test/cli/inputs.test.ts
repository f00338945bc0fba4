import { afterAll, expect, test } from "vitest";
import { z } from "zod";
import { readRecords } from "../../src/cli/inputs/records.ts";
import { describeSchema } from "../../src/values/description/describe.ts";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { outputOf } from "./in-process.ts";

const folder = project(undefined, { atEnd: afterAll });

/** The records' values and where each was found, and the warnings, with the file's folder left out of all text. */
async function readAll(name, content, schema = undefined, header = undefined) {
  const short = (text) => text.replaceAll(`${folder.dir}/`, "");
  const [values, places, warnings] = [[], [], []];
  const options = { header, warn: (message) => warnings.push(short(message)) };
  try {
    for await (const { value, where } of readRecords(
      folder.write(name, content),
      schema && describeSchema(schema),
      options,
    )) {
      values.push(value);
      places.push(short(where));
    }
  } catch (error) {
    throw Object.assign(error, { message: short(error.message) });
  }
  return { values, places, warnings };
}

const read = async (...args) => (await readAll(...args)).values;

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

test("without a schema cells stay text, and a semicolon inside the only column is not taken for a delimiter", async () => {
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

test("a row of punctuation is data, even under a header of other punctuation", async () => {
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
  ["list.csv", "filePath,at,width\na,45366,1\n", '"at" in record 1', "is not a date"],
  ["list.csv", "filePath,width\na,1\nb,2,3\n", "record 2 (line 3 of", "has 3 cells, and the header has 2"],
  ["list.csv", "filePath,width\na,1\nfilePath\n", "record 2 (line 3 of", "has 1 cell, and the header has 2"],
  ["list.csv", `filePath,width${",".repeat(20_000)}\n`, "list.csv", "has more than 16,384 columns"],
  ["list.csv", `filePath,width\na,1${",".repeat(20_000)}\n`, "record 1", "has 16,385 cells"],
  ["list.csv", "x".repeat(2 ** 21), "the first row of", "is longer than 1 MiB"],
  ["list.csv", `filePath,at,width\na,1${" ".repeat(1e6)}2,1\n`, '"at" in record 1', '…", which is not a date'],
  ["list.csv", "name,width\na,1\n", 'has no column "filePath"', 'its header row has "name", "width"'],
  ["list.csv", "filePath,width,Width\na,1,2\n", "two columns", '"width"'],
  ["list.csv", 'filePath,width\n"a,1\nb,2\n', "the row on line 2", "opens a quote that is never closed"],
  ["list.csv", Buffer.from("filePath,width\n\xe9,1\n", "latin1"), "is not UTF-8 text", "save it as UTF-8"],
  ["list.csv", "filePath,width\na\0,1\n", "list.csv has a NUL byte", "remove it"],
  ["list.xlsx", "PK\x03\x04\0", "list.xlsx is a spreadsheet", 'save it as "CSV UTF-8"'],
  ["list.csv.gz", Buffer.from([0x1f, 0x8b]), "list.csv.gz is compressed", "unpack it"],
  ["list.tsv", '"filePath"\t"width"\n"1"\t"a"\t5\n', "record 1 (line 2 of", "row.names = FALSE"],
  ["list.txt", '"filePath" "width"\n"1" "a" 5\n', "list.txt are separated by spaces", "write.csv"],
  ["list.jsonl", '{"a":1}\n{"a":\n', "record 2 (line 2 of", "is not valid JSON"],
  [
    "list.jsonl",
    '{"text":"12345678901234567891","id":12345678901234567891}',
    "12345678901234567891",
    "would lose digits",
  ],
])("an ambiguous or broken file is refused, with the place and the cause: %#", async (name, content, place, cause) => {
  const error = await read(name, content, photo.extend({ at: z.date().optional() })).catch((error) => error);
  expect(error.name).toBe("InputError");
  expect(error.message).toContain(place);
  expect(error.message).toContain(cause);
});

const people = [
  { name: "ann", size: "1" },
  { name: "bob", size: "2" },
];
const sheet = `[Header],,\nDate,2026-03-01,\nName,Run 7,\n,,\n[Data],,\nname,size,\nann,1,\nbob,2,\n\n[Settings],,\nAdapter,CTGT,\n`;
const person = z.object({ name: z.string(), size: z.string() });

test.each([
  ["pandas", ",name,size\n0,ann,1\n1,bob,2\n", ["left out the first column of list.csv: no name in the header"]],
  [
    "R",
    '"";"name";"size"\n"1";"ann";1\n"2";"bob";2\n',
    ["left out the first column of list.csv: no name in the header"],
  ],
  ["Excel", "\ufeffsep=;\r\nname;size\r\nann;1\r\nbob;2\r\n;\r\n;\r\n", ["skipped lines 5 to 6 of list.csv: empty"]],
  [
    "a person",
    "People, March\n\nname|size\nann|1\n  \nbob|2\n\n",
    [
      "skipped lines 1 to 2 of list.csv: above the header",
      "skipped line 5 of list.csv: empty",
      "skipped line 7 of list.csv: empty",
    ],
  ],
  ["cat", "name,size\nann,1\n\ufeffName,Size\nbob,2", ["skipped line 3 of list.csv: the header again"]],
])(
  "a file from %s gives the same records with a schema and without, and the skipped lines are reported",
  async (_, content, warnings) => {
    expect(await readAll("list.csv", content, person)).toMatchObject({ values: people, warnings });
    expect(await readAll("list.csv", content)).toMatchObject({
      values: people,
      warnings: [expect.stringMatching(/^treated "name.size" on line \d of list.csv as a header/), ...warnings],
    });
  },
);

test("in a file with several tables, only the table that the schema or --header picks is read", async () => {
  const warnings = [
    "skipped lines 1 to 5 of list.csv: above the header",
    "skipped line 9 of list.csv: empty",
    "skipped lines 10 to 11 of list.csv: in another section",
  ];
  expect(await readAll("list.csv", sheet, person)).toMatchObject({ values: people, warnings });
  expect(await readAll("list.csv", sheet, undefined, "6")).toMatchObject({ values: people, warnings });
});

test.each([
  ["list.csv", ",name\n0,ann\n1,bob\n", undefined, undefined, [{ name: "ann" }, { name: "bob" }]],
  ["list.csv", "# From the CRM\nname,city\nann,Bern\n", undefined, undefined, [{ name: "ann", city: "Bern" }]],
  ["list.csv", "RUN001\nRUN002\n", z.string(), undefined, ["RUN001", "RUN002"]],
  ["list.txt", "1\n007\n", z.string(), undefined, ["1", "007"]],
  ["list.txt", "ann\nbob\n", z.string(), undefined, ["ann", "bob"]],
  ["list.txt", "2026-03-01\n", z.date(), undefined, [new Date("2026-03-01")]],
  ["list.csv", "size\n1.5\n", z.number(), "1", [1.5]],
  ["list.csv", "-1.5\n2\n3\n", z.number(), undefined, [-1.5, 2, 3]],
  ["list.csv", 'size\n1.0\n""\n \n3.0\n', z.number().nullable(), "1", [1, null, 3]],
  ["list.csv", 'n\n""\n3\n', z.object({ n: z.number().nullable() }), undefined, [{ n: null }, { n: 3 }]],
  ["list.csv", 'name,size\n"[blank]",\nann,1\n', person, "1", [{ name: "[blank]", size: "" }, people[0]]],
  ["list.txt", "S1\n[ctrl]\nS3\n", z.string(), undefined, ["S1", "[ctrl]", "S3"]],
  ["list.xls", "name\tsize\nann\t1\nbob\t2\n", person, undefined, people],
  ["list.csv", "North Road\n12 Main St, Leeds\n", undefined, "none", ["North Road", "12 Main St, Leeds"]],
  ["list.csv", "text\nhello\na, b\ntext\n", undefined, "1", [{ text: "hello" }, { text: "a, b" }, { text: "text" }]],
  ["list.txt", '"name"\n"ann"\n', z.object({ name: z.string() }), undefined, [{ name: "ann" }]],
  ["list.csv", "country,2020\nCH,5\n", undefined, "1", [{ country: "CH", 2020: "5" }]],
  [
    "list.tsv",
    'a\tb\n"x\ny"\t5" disk\n"""q""\tr"\t"1,2"\n',
    undefined,
    undefined,
    [
      { a: "x\ny", b: '5" disk' },
      { a: '"q"\tr', b: "1,2" },
    ],
  ],
])("%s with %j gives a record for each row", async (name, content, schema, header, values) => {
  expect(await read(name, content, schema, header)).toEqual(values);
});

const tookHeader = (row) =>
  `treated "${row}" on line 1 of list.txt as a header; if it is a record, add a header row above it`;
const tookBlank =
  "treated [blank] on line 2 of list.txt as a record; if it starts another section, put a line such as [Data] above the header";
const unmatched = 'no field of the input schema matches "szie" in the header of list.txt';

test.each([
  ["ann\nbob\n", z.string(), 2, ['treated "ann" on line 1 of list.txt as a value; if it is a header, give --header 1']],
  ["ann,paris\nbob,rome\n", undefined, 1, [tookHeader("ann,paris")]],
  ["ann,NA\nbob,5\n", undefined, 1, [tookHeader("ann,NA")]],
  ["name,size\n[blank],\nann,1\n[A],\n", person, 3, [tookBlank]],
  ["name,size\n[blank],\nann,1\n", undefined, 2, [tookHeader("name,size"), tookBlank]],
  ["name,szie\nann,1\n", person.partial(), 1, [`${unmatched}; the file has no column for "size"`]],
  ["name,szie\nann,1\n", person.partial().loose(), 1, [`${unmatched}; the file has no column for "size"`]],
  ["Name,size,szie\nann,1,2\n", person, 1, [unmatched]],
  ["name,size,note\nann,1,2\n", person.loose(), 1, []],
])("the user is told of a choice that may be wrong: %j", async (content, schema, count, warnings) => {
  expect(await readAll("list.txt", content, schema)).toMatchObject({ values: { length: count }, warnings });
});

test.each([
  ["list.txt", "fastq_1\na.fq\nb.fq\n", z.string(), '"fastq_1" on line 1 of list.txt may be a header'],
  ["list.csv", '"V1"\n"S1"\n"S2"\n', z.string(), '"V1" on line 1 of list.csv may be a header'],
  ["list.csv", "0\nS1\nS2\n", z.string(), '"0" on line 1 of list.csv may be a header'],
  ["list.txt", "a,b.fq\nc.fq\n", z.string(), '"a,b.fq" on line 1'],
  ["list.csv", "RUN001\nRUN002\n", undefined, '"RUN001" on line 1 of list.csv may be a header or the first value'],
  ["list.txt", "ann\nbob\n", undefined, "--header none for a list of values"],
  ["list.txt", "id\nRUN001\n", z.string(), '"id" on line 1 of list.txt may be a header or the first value'],
  ["list.csv", "name\nann\n", z.string(), "may be a header or the first value"],
  [
    "list.csv",
    "address\nNorth Road\n12 Main St, Leeds\n3 Elm Rd, York\n9 Oak Ln, Hull\n",
    undefined,
    '"address" on line 1',
  ],
  ["list.csv", "text\nhello\na; b\nc; d\ne; f\n", undefined, '"text" on line 1'],
  ["list.csv", "name,,\nann,x,y\nbob,x,z\n", undefined, '"name" on line 1'],
  ["list.csv", "name,email\nann,a@x\ncy,c@x,vip\ndi,d@x,vip\n", undefined, "record 2 (line 3 of list.csv) has 3 cells"],
  ["list.csv", "name,size,\nann,1,5\n", undefined, "has a value in column 3, which has no name"],
  [
    "list.csv",
    "ann,a@x.org\nbob,b@x.org\n",
    undefined,
    'line 1 of list.csv must be a header, but "a@x.org" looks like data',
  ],
  ["list.csv", "S1,a.fq\nS2,b.fq\n", undefined, '"S1" looks like data'],
  ["list.csv", "a;b,c\n1;2,3\n", undefined, 'may be separated by "," or by ";"'],
  [
    "list.csv",
    "name,size\nann,1\nsize,name\n2,bob\n",
    person,
    "line 3 of list.csv repeats the header with its columns in another order",
  ],
  [
    "list.csv",
    "name\nann\nname\n",
    person.pick({ name: true }),
    "line 3 of list.csv may be the header again or a value",
  ],
  ["list.csv", "name\n12 Main St, Leeds\n", person.pick({ name: true }), "put it in quotes or give --header 1"],
  ["list.csv", "7,8\n", z.string(), "has 2 cells, and the workflow takes a single value"],
  [
    "list.tsv",
    'name\tsize\n"big\t1\nx\t2\nsmall"\t3\n',
    person,
    "lines 2 to 4 of list.tsv may be one row with a quoted cell",
  ],
  ["list.csv", 'name,size\nann,"1\nbob,2\ncy,"3"\n', person, "the row on line 2 has a cell that starts with a quote"],
  ["list.txt", sheet, undefined, "has sections ([Header] on line 1, [Data] on line 5, [Settings] on line 10)"],
  ["list.csv", `${sheet}name,size,\ncy,3,\n`, person, "lines 6 and 12 of list.csv could each be the header"],
  [
    "list.csv",
    "name\nann\n\nname,size\nbob,2\n",
    person.partial(),
    "lines 1 and 4 of list.csv could each be the header",
  ],
  ["list.csv", "ann,1\nname,size\nzoe,2\n", person, "line 1 of list.csv looks like a record, but is above the header"],
  [
    "list.csv",
    "name,size\nann,1\n,\n[Settings],\nAdapter,CTGT\n",
    person,
    "[Settings] on line 4 of list.csv follows an empty line",
  ],
  ["list.csv", `,${"\n".repeat(140_000)}name\nann\n`, undefined, "has no header row in its first 64 KiB"],
])("a file is refused if reading it could lose or invent a record: %#", async (name, content, schema, cause) => {
  await expect(read(name, content, schema)).rejects.toThrow(cause);
});

test("line numbers stay correct after line breaks in quotes, and the report of skipped lines is bounded", async () => {
  const content = 'name,size\r\n"a\r\nb\r\n",1\r\n\r\nc,2\r\n';
  expect((await readAll("list.csv", content)).places).toEqual([
    "record 1 (line 2 of list.csv)",
    "record 2 (line 6 of list.csv)",
  ]);
  await expect(read("list.csv", `${content}\r\n"d" e,3`)).rejects.toThrow("the row on line 8 has");

  const { values, warnings } = await readAll("list.jsonl", "1\n\n".repeat(500));
  expect([values.length, warnings.length, warnings[0], warnings[10]]).toEqual([
    500,
    11,
    "skipped line 2 of list.jsonl: empty",
    "skipped 490 more lines of list.jsonl: empty",
  ]);
});

test.each([
  ["list.csv", ""],
  ["list.csv", "name,size\n"],
  ["list.jsonl", ""],
  ["list.json", "[]"],
  ["list", ""],
])("%s with %j gets a warning", async (name, content) => {
  expect(await readAll(name, content, person)).toMatchObject({ values: [], warnings: [`${name} has no records`] });
});

test.each([
  [z.date(), "2026-03-01 10:00:00.123456+00", new Date("2026-03-01T10:00:00.123Z")],
  [z.coerce.date(), "Sun, 01 Mar 2026 10:00:00 GMT", new Date("2026-03-01T10:00Z")],
  [z.iso.datetime(), "2026-03-01 10:00:00.123456+05:30", "2026-03-01T04:30:00.123456Z"],
  [z.iso.datetime({ offset: true }), "2026-03-01 10:00:00-08", "2026-03-01T10:00:00-08:00"],
  [z.iso.datetime({ local: true }), "2026-03-01 10:00:00", "2026-03-01T10:00:00"],
  [z.boolean(), "f", false],
  [z.number().meta({ id: "Quantity" }).optional(), "5", 5],
  [z.number().catch(0), "5", 5],
  [z.number().catch(0), "many", 0],
  [z.date().catch(new Date(0)), "soon", new Date(0)],
  [z.number().optional(), "NA", undefined],
  [z.date().nullable(), "\\N", null],
  [z.preprocess((text) => text === "yes", z.boolean()), "yes", true],
  [z.preprocess((text) => JSON.parse(text || "[]"), z.array(z.number())), "", []],
  [z.union([z.email(), z.number()]), "5", 5],
  [z.union([z.literal("all"), z.string()]), "ALL", "ALL"],
  [z.literal([1, 2]), "2.0", 2],
])("a cell is converted to the type that its schema wants: %#", async (field, cell, value) => {
  const schema = z.object({ id: z.int(), field }).meta({ id: "Row" });
  const [record] = await read("list.csv", `id,field\n1,"${cell}"\n`, schema);
  expect(schema.parse(record)).toEqual({ id: 1, field: value });
});

test("rows are read for a union, an intersection or a record, and a column with a fallback may be absent", async () => {
  const union = z.discriminatedUnion("kind", [
    z.strictObject({ kind: z.literal("text"), value: z.string() }),
    z.strictObject({ kind: z.literal("count"), value: z.number(), unit: z.string() }),
  ]);
  expect(await read("list.csv", "kind,value,unit\ntext,7,\ncount,7,kg\n", union)).toEqual([
    { kind: "text", value: "7" },
    { kind: "count", value: 7, unit: "kg" },
  ]);
  const both = z
    .object({ a: z.number() })
    .meta({ id: "First" })
    .and(z.object({ b: z.number(), c: z.number().catch(0) }));
  for (const schema of [both, z.record(z.string(), z.number())])
    expect(await read("list.csv", "a,b\n1,2\n", schema)).toEqual([{ a: 1, b: 2 }]);
});

test(
  "run, stream and start read a file alike, and start, which lacks the code, refuses only what the code would refuse",
  slow,
  async () => {
    const p = project(`import { z } from "zod";
    const input = z.object({ code: z.string().trim().regex(/^[a-z]{2}$/i), list: z.preprocess((text) => text.split("+"), z.array(z.string())) });
    export default workflow("w", { input }, (flow, input) => flow.task("t", { input }, ({ input }) => input));`);
    p.write("list.csv", 'code,list\nno,no\ncode,list\n"CH ",a+b\n');
    const bad = p.write("bad.csv", "code,list\nCH,a\nSwiss,b\n");
    await p.open({ slots: 1 });
    for (const command of [
      ["run", "flow.ts", "--slots", "1"],
      ["stream", "flow.ts", "--slots", "1"],
      ["start", "w", "--wait"],
    ]) {
      const { code, stdout, stderr } = await p.cli([...command, "--inputs", "list.csv", "--header", "3"]);
      expect([code, stdout], stderr).toEqual([0, '{"item":0,"output":{"code":"CH","list":["a","b"]}}\n']);
      expect(stderr).toContain("flyball: skipped lines 1 to 2 of list.csv: above the header");
    }
    await expect(outputOf(p, ["start", "w", "--inputs", bad])).rejects.toMatchObject({
      name: "InputError",
      message: `record 2 (line 3 of ${bad}) does not fit its schema: code: does not match the pattern /^[a-z]{2}$/i`,
    });
  },
);

test.each(["list.jsonl", "list.csv"])(
  "%s may be larger than the heap, and its last record is checked before any run starts",
  slow,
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
  const records = readRecords(project().write("list.csv", `x,y\n${"1,2\n".repeat(100)}${bad}`), undefined, {
    warn() {},
  });
  for (let row = 0; row < 100; row++) expect((await records.next()).value.value).toEqual({ x: "1", y: "2" });
  await expect(records.next()).rejects.toThrow("is not valid CSV");
});
