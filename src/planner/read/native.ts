import { checkSize, edgeName } from "../graph/check.ts";
import type { Edge, Graph, Task } from "../types.ts";
import { quote } from "../words.ts";
import { type Fields, fields, flag, isAbsent, list, name, type Reading } from "./fields.ts";

/** Flyball's own JSON: `tasks` and `edges`, as in the `Graph` type, where `bytes` may stand for an edge's time. */
export function readNative(document: Fields, reading: Reading): Graph {
  const tasks = list(document.tasks, "`tasks`");
  // With no `edges`, another key may be a misspelling of it.
  const { tasks: _tasks, edges: listed, ...rest } = document;
  if (isAbsent(listed)) reading.noteStrays(rest);
  const edges = list(listed ?? [], "`edges`");
  checkSize(tasks.length, "task");
  checkSize(edges.length, "edge");
  return {
    tasks: tasks.map((task, i) => readTask(task, `tasks[${i}]`, reading)),
    edges: edges.map((edge, i) => readEdge(edge, `edges[${i}]`, reading)),
  };
}

function readTask(entry: unknown, place: string, reading: Reading): Task {
  const { id: given, time, wait, duplicable, ordered, ...rest } = fields(entry, place);
  const id = name(given, `the id of ${place}`);
  const task = `task ${quote(id)}`;
  reading.noteStrays(rest);
  return {
    id,
    time: reading.figure("time", time, `the time of ${task}`),
    ...(!isAbsent(wait) && { wait: reading.figure("time", wait, `the wait of ${task}`) }),
    ...(!isAbsent(duplicable) && { duplicable: flag(duplicable, `\`duplicable\` of ${task}`) }),
    ...(!isAbsent(ordered) && { ordered: flag(ordered, `\`ordered\` of ${task}`) }),
  };
}

function readEdge(entry: unknown, place: string, reading: Reading): Edge {
  const { from, to, time, bytes: size, send, receive, value, ...rest } = fields(entry, place);
  const ends = { from: name(from, `\`from\` of ${place}`), to: name(to, `\`to\` of ${place}`) };
  const edge = edgeName(ends);
  const bytes = isAbsent(size) ? undefined : reading.figure("size", size, `the bytes of ${edge}`);
  reading.noteStrays(rest);
  return {
    ...ends,
    time:
      isAbsent(time) && bytes !== undefined
        ? reading.transferTime(bytes)
        : reading.figure("time", time, `the time of ${edge}`),
    ...(bytes !== undefined && { bytes }),
    ...(!isAbsent(send) && { send: reading.figure("time", send, `the send of ${edge}`) }),
    ...(!isAbsent(receive) && { receive: reading.figure("time", receive, `the receive of ${edge}`) }),
    ...(!isAbsent(value) && {
      value: typeof value === "number" || value === "" ? value : name(value, `the value of ${edge}`),
    }),
  };
}
