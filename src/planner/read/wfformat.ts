import { InputError } from "../../values/errors.ts";
import { checkSize } from "../graph/check.ts";
import type { Graph } from "../types.ts";
import { quote, shown } from "../words.ts";
import { type Fields, fields, isAbsent, list, name, type Reading } from "./fields.ts";
import { graphOfJobs, type Job } from "./jobs.ts";

const VERSIONS = ["1.3", "1.4", "1.5", "1.6"];

/** WfCommons' format. Up to 1.4 a task holds its own figures; later versions have tables of files and runs. */
export function readWfFormat(document: Fields, reading: Reading): Graph {
  const version = document.schemaVersion;
  if (!isAbsent(version) && !VERSIONS.includes(name(version, "`schemaVersion`")))
    throw new InputError(`WfFormat ${VERSIONS.join(", ")} can be read, and this is version ${shown(version)}`);
  const workflow = fields(document.workflow, "`workflow`");
  return isAbsent(workflow.specification) ? readInline(workflow, reading) : readTables(workflow, reading);
}

function readTables(workflow: Fields, reading: Reading): Graph {
  const specification = fields(workflow.specification, "`workflow.specification`");
  const tasks = entries(specification.tasks, "workflow.specification.tasks");
  checkSize(tasks.length, "task");
  const execution = fields(workflow.execution ?? {}, "`workflow.execution`");
  const times = table(execution.tasks, "workflow.execution.tasks", (run) => run.runtimeInSeconds);
  const sizes = table(specification.files, "workflow.specification.files", (file, id) =>
    sizeOf(file.sizeInBytes, id, reading),
  );
  const jobs = tasks.map((task, i): Job => {
    const id = name(task.id, `the id of task ${i}`);
    return {
      id,
      time: reading.figure("time", times.get(id), `the run time of task ${quote(id)}`),
      reads: new Set(names(task, "inputFiles", id)),
      writes: new Map(names(task, "outputFiles", id).map((file) => [file, sizes.get(file)])),
    };
  });
  return graphOfJobs(jobs, linksOf(tasks, jobs), reading);
}

/** One figure of each entry, by its id. An id may be repeated only with the same figure. */
function table<T>(value: unknown, path: string, figureOf: (entry: Fields, id: string) => T): Map<string, T> {
  const figures = new Map<string, T>();
  for (const [i, entry] of entries(value ?? [], path).entries()) {
    const id = name(entry.id, `the id of \`${path}[${i}]\``);
    const figure = figureOf(entry, id);
    if (figures.has(id) && figures.get(id) !== figure)
      throw new InputError(`\`${path}\` has ${quote(id)} twice, with ${shown(figures.get(id))} and ${shown(figure)}`);
    figures.set(id, figure);
  }
  return figures;
}

function readInline(workflow: Fields, reading: Reading): Graph {
  const tasks = entries(workflow.tasks, "workflow.tasks");
  checkSize(tasks.length, "task");
  const labels = tasks.map((task, i) => name(task.name, `the name of task ${i}`));
  const [seen, repeated] = [new Set<string>(), new Set<string>()];
  for (const label of labels) (seen.has(label) ? repeated : seen).add(label);
  const jobs = tasks.map((task, i): Job => {
    // Links go by name, but Nextflow runs repeat names and tell such tasks apart by id.
    const label = labels[i]!;
    const id = repeated.has(label) && !isAbsent(task.id) ? `${label} ${name(task.id, `the id of task ${i}`)}` : label;
    const time = reading.figure("time", task.runtimeInSeconds ?? task.runtime, `the run time of task ${quote(id)}`);
    const job: Job = { id, time, reads: new Set(), writes: new Map() };
    for (const file of entries(task.files ?? [], `workflow.tasks[${i}].files`)) {
      const folder = typeof file.path === "string" ? file.path : "";
      const path = folder + name(file.name, `the name of a file of task ${quote(id)}`);
      // The 1.3 schema says kilobytes, but real files hold bytes.
      const size = sizeOf(file.sizeInBytes ?? file.size, path, reading);
      if (file.link === "input") job.reads.add(path);
      else if (file.link === "output") job.writes.set(path, size);
      else throw new InputError(`the link of ${quote(path)} must be "input" or "output", got ${shown(file.link)}`);
    }
    return job;
  });
  const links = linksOf(tasks, jobs);
  const unclear = links.flat().find((label) => repeated.has(label));
  if (unclear !== undefined)
    throw new InputError(`several tasks are named ${quote(unclear)}, so a link to it is unclear`);
  return graphOfJobs(jobs, links, reading);
}

function linksOf(tasks: readonly Fields[], jobs: readonly Job[]): [string, string][] {
  return jobs.flatMap(({ id }, i) => [
    ...names(tasks[i]!, "parents", id).map((parent): [string, string] => [parent, id]),
    ...names(tasks[i]!, "children", id).map((child): [string, string] => [id, child]),
  ]);
}

function entries(value: unknown, path: string): Fields[] {
  return list(value, `\`${path}\``).map((entry, i) => fields(entry, `\`${path}[${i}]\``));
}

function names(task: Fields, key: string, id: string): string[] {
  const what = `\`${key}\` of task ${quote(id)}`;
  return list(task[key] ?? [], what).map((entry) => name(entry, `an entry in ${what}`));
}

function sizeOf(value: unknown, file: string, reading: Reading): number | undefined {
  return isAbsent(value) ? undefined : reading.figure("size", value, `the size of ${quote(file)}`);
}
