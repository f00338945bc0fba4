// Reads DAX, the XML format of the Pegasus workflow system, for `readGraph`. Each `<job>` is a task. It has a run time
// and the files that it `<uses>`, and each `<child>` lists its `<parent>` elements. In the parsed XML, a key that
// starts with "@" is an attribute. `context` checks numbers and collects warnings.
import { XMLParser, XMLValidator } from "fast-xml-parser";
import { InputError, messageOf } from "../../values/errors.ts";
import { checkSize } from "../graph/check.ts";
import type { Graph } from "../types.ts";
import { invalid, printable, quote } from "../format.ts";
import { type RawObject, asName, type ReadContext } from "./fields.ts";
import { graphOfFileTasks, type FileTask } from "./file-tasks.ts";

const NESTING_MAX = 100;
/** The values of a `<uses>` element's `link`, which says whether the task reads or writes the file. */
const LINK_TYPES = ["input", "output", "inout", "none", "checkpoint"];

type DaxFileSizes = ReadonlyMap<string, number | undefined>;

export function readDax(text: string, context: ReadContext): Graph {
  const [adag] = children(parseXml(text), "adag");
  if (!adag) throw new InputError("this XML is not a Pegasus DAX: its root is not <adag>");
  if (adag.dax ?? adag.dag) throw new InputError("sub-workflows (<dax> and <dag>) have no run time to plan with");
  const elements = children(adag, "job");
  checkSize(elements.length, "task");
  // The edges of the graph, as pairs of parent and child.
  const links = children(adag, "child").flatMap((child) => {
    const to = asName(child["@ref"], "the ref of a <child>");
    const what = `the ref of a <parent> of ${quote(to)}`;
    return children(child, "parent").map((parent): [string, string] => [asName(parent["@ref"], what), to]);
  });
  const catalog = new Map(
    children(adag, "file").map((element) => {
      const file = asName(element["@name"], "the name of a <file>");
      return [file, sizeOf(element, file, context)];
    }),
  );
  const tasks = elements.map((element, i) => readTask(element, i, catalog, context));
  return graphOfFileTasks(tasks, links, context);
}

function parseXml(source: string): RawObject {
  // The validator allows nothing before the declaration, not even a blank line.
  const text = source.trimStart();
  // Entities can expand without bound or name other files, and no DAX needs them.
  if (text.includes("<!ENTITY")) throw new InputError("XML that declares entities is not read");
  const validity = XMLValidator.validate(text);
  if (validity !== true) {
    // Add the lines that were trimmed from the start.
    const line = validity.err.line + source.slice(0, -text.length).split("\n").length - 1;
    throw new InputError(`not well-formed XML at line ${line}: ${printable(validity.err.msg, 160)}`);
  }
  const parser = new XMLParser({
    ignoreAttributes: false,
    attributeNamePrefix: "@",
    removeNSPrefix: true,
    parseTagValue: false,
    alwaysCreateTextNode: true,
    // This option turns on numeric character references, such as &#233;.
    htmlEntities: true,
    maxNestedTags: NESTING_MAX,
  });
  try {
    return parser.parse(text) as RawObject;
  } catch (error) {
    throw new InputError(`can't read this XML: ${printable(messageOf(error), 160)}`);
  }
}

/** `catalog` has the sizes that the `<file>` elements at the top of a DAX 3.6 state, by file name. */
function readTask(element: RawObject, index: number, catalog: DaxFileSizes, context: ReadContext): FileTask {
  const id = asName(element["@id"], `the id of <job> number ${index + 1}`);
  // DAX 2 has an attribute for the run time, and DAX 3 has a `<profile>` element. Pegasus's examples of DAX 3.6 use
  // metadata.
  const runtime = toNumber(
    element["@runtime"] ??
      textByKey(element, "profile", "runtime") ??
      textByKey(element, "metadata", "runtime") ??
      textByKey(element, "metadata", "time"),
  );
  const time = context.readNumber("time", runtime, `the run time of task ${quote(id)}`);
  const task: FileTask = { id, time, reads: new Set(), writes: new Map() };
  for (const uses of children(element, "uses")) {
    const file = asName(uses["@file"] ?? uses["@name"], `the file of a <uses> of task ${quote(id)}`);
    const size = sizeOf(uses, file, context);
    const link = String(uses["@link"]);
    if (!LINK_TYPES.includes(link)) throw invalid(`the link of ${quote(file)}`, '"input" or "output"', uses["@link"]);
    if (link === "input" || link === "inout") task.reads.add(file);
    if (link === "output" || link === "inout") task.writes.set(file, size ?? catalog.get(file));
  }
  return task;
}

/** Up to DAX 3.5 a size is an attribute, and in 3.6 it is metadata. */
function sizeOf(element: RawObject, file: string, context: ReadContext): number | undefined {
  return context.readSize(toNumber(element["@size"] ?? textByKey(element, "metadata", "size")), file);
}

function children(element: RawObject, tag: string): RawObject[] {
  return [element[tag] ?? []].flat() as RawObject[];
}

/** The text of a child such as `<metadata key="size">`. */
function textByKey(element: RawObject, tag: string, key: string): unknown {
  return children(element, tag).find((child) => child["@key"] === key)?.["#text"];
}

/** Text that isn't a plain decimal number is left as it is, for the error to show. */
function toNumber(text: unknown): unknown {
  return typeof text === "string" && /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : text;
}
