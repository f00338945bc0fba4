// Reads WfFormat, the JSON format of the WfCommons project, for `readGraph`. Up to version 1.4 each task holds its own
// run time and files. Later versions have separate tables for those. `context` checks numbers and collects warnings. A
// `FileTask` is a task with the files that it reads and writes.
import { inspect } from "node:util";
import { InputError } from "../../values/errors.ts";
import { checkSize } from "../graph/check.ts";
import type { Graph } from "../types.ts";
import { invalid, printable, quote } from "../format.ts";
import { type RawObject, asObject, isAbsent, asList, asName, type ReadContext } from "./fields.ts";
import { graphOfFileTasks, type FileTask } from "./file-tasks.ts";

const VERSIONS = ["1.3", "1.4", "1.5", "1.6"];

export function readWfFormat(document: RawObject, context: ReadContext): Graph {
  const version = document.schemaVersion;
  if (!isAbsent(version) && !VERSIONS.includes(asName(version, "`schemaVersion`")))
    throw invalid("the version of a WfFormat file", `one of ${VERSIONS.join(", ")}`, version);
  const workflow = asObject(document.workflow, "`workflow`");
  return isAbsent(workflow.specification) ? readInline(workflow, context) : readTables(workflow, context);
}

function readTables(workflow: RawObject, context: ReadContext): Graph {
  const specification = asObject(workflow.specification, "`workflow.specification`");
  const tasks = readObjects(specification.tasks, "workflow.specification.tasks");
  checkSize(tasks.length, "task");
  const execution = asObject(workflow.execution ?? {}, "`workflow.execution`");
  const times = valuesById(execution.tasks, "workflow.execution.tasks", (run) => run.runtimeInSeconds);
  const sizes = valuesById(specification.files, "workflow.specification.files", (file, id) =>
    context.readSize(file.sizeInBytes, id),
  );
  const fileTasks = tasks.map((task, i): FileTask => {
    const id = asName(task.id, `the id of task ${i}`);
    return {
      id,
      time: context.readNumber("time", times.get(id), `the run time of task ${quote(id)}`),
      reads: new Set(readNames(task, "inputFiles", id)),
      writes: new Map(readNames(task, "outputFiles", id).map((file) => [file, sizes.get(file)])),
    };
  });
  return graphOfFileTasks(fileTasks, linksOf(tasks, fileTasks), context);
}

/** Maps the id of each entry of a table to one of its values. An id may be repeated only with the same value. */
function valuesById<T>(raw: unknown, path: string, valueOf: (entry: RawObject, id: string) => T): Map<string, T> {
  const values = new Map<string, T>();
  for (const [i, entry] of readObjects(raw ?? [], path).entries()) {
    const id = asName(entry.id, `the id of \`${path}[${i}]\``);
    const value = valueOf(entry, id);
    if (values.has(id) && values.get(id) !== value) {
      const both = [values.get(id), value].map((each) => printable(inspect(each, { depth: 0 }), 40));
      throw new InputError(`\`${path}\` has ${quote(id)} twice, with ${both.join(" and ")}`);
    }
    values.set(id, value);
  }
  return values;
}

function readInline(workflow: RawObject, context: ReadContext): Graph {
  const tasks = readObjects(workflow.tasks, "workflow.tasks");
  checkSize(tasks.length, "task");
  const names = tasks.map((task, i) => asName(task.name, `the name of task ${i}`));
  const [seen, repeated] = [new Set<string>(), new Set<string>()];
  for (const name of names) (seen.has(name) ? repeated : seen).add(name);
  const fileTasks = tasks.map((task, i): FileTask => {
    // Parents and children are given by name, but the workflow system Nextflow repeats names and tells such tasks apart
    // by id.
    const name = names[i]!;
    const id = repeated.has(name) && !isAbsent(task.id) ? `${name} ${asName(task.id, `the id of task ${i}`)}` : name;
    const time = context.readNumber("time", task.runtimeInSeconds ?? task.runtime, `the run time of task ${quote(id)}`);
    const fileTask: FileTask = { id, time, reads: new Set(), writes: new Map() };
    for (const file of readObjects(task.files ?? [], `workflow.tasks[${i}].files`)) {
      const folder = typeof file.path === "string" ? file.path : "";
      const path = folder + asName(file.name, `the name of a file of task ${quote(id)}`);
      // The 1.3 schema says kilobytes, but real files hold bytes.
      const size = context.readSize(file.sizeInBytes ?? file.size, path);
      if (file.link === "input") fileTask.reads.add(path);
      else if (file.link === "output") fileTask.writes.set(path, size);
      else throw invalid(`the link of ${quote(path)}`, '"input" or "output"', file.link);
    }
    return fileTask;
  });
  const links = linksOf(tasks, fileTasks);
  const ambiguous = links.flat().find((name) => repeated.has(name));
  if (ambiguous !== undefined)
    throw new InputError(`several tasks are named ${quote(ambiguous)}, so a link to it is unclear`);
  return graphOfFileTasks(fileTasks, links, context);
}

/** The edges of the graph, as pairs of parent and child. */
function linksOf(tasks: readonly RawObject[], fileTasks: readonly FileTask[]): [string, string][] {
  return fileTasks.flatMap(({ id }, i) => [
    ...readNames(tasks[i]!, "parents", id).map((parent): [string, string] => [parent, id]),
    ...readNames(tasks[i]!, "children", id).map((child): [string, string] => [id, child]),
  ]);
}

function readObjects(value: unknown, path: string): RawObject[] {
  return asList(value, `\`${path}\``).map((entry, i) => asObject(entry, `\`${path}[${i}]\``));
}

function readNames(task: RawObject, key: string, id: string): string[] {
  const what = `\`${key}\` of task ${quote(id)}`;
  return asList(task[key] ?? [], what).map((entry) => asName(entry, `an entry in ${what}`));
}
