// Reads Flyball's own JSON format for `readGraph`. It has `tasks` and `edges` as in the `Graph` type, except that an
// edge may give `bytes` in place of `time`. `context` checks numbers and collects warnings.
import { checkSize, edgeName } from "../graph/check.ts";
import type { Edge, Graph, Task } from "../types.ts";
import { quote } from "../format.ts";
import { type RawObject, asObject, asBoolean, isAbsent, asList, asName, type ReadContext } from "./fields.ts";

export function readNative(document: RawObject, context: ReadContext): Graph {
  const tasks = asList(document.tasks, "`tasks`");
  // If `edges` is missing, another key may be a misspelling of it.
  const { tasks: _tasks, edges: rawEdges, ...rest } = document;
  if (isAbsent(rawEdges)) context.noteUnknownKeys(rest);
  const edges = asList(rawEdges ?? [], "`edges`");
  checkSize(tasks.length, "task");
  checkSize(edges.length, "edge");
  return {
    tasks: tasks.map((task, i) => readTask(task, `tasks[${i}]`, context)),
    edges: edges.map((edge, i) => readEdge(edge, `edges[${i}]`, context)),
  };
}

/**
 * A task keeps a processor busy for `time`, and its result is ready after a further `wait`. An `ordered` task takes
 * items one at a time and in order. A `duplicable` task may run in several clusters.
 */
function readTask(entry: unknown, path: string, context: ReadContext): Task {
  const { id: rawId, time, wait, duplicable, ordered, ...rest } = asObject(entry, path);
  const id = asName(rawId, `the id of ${path}`);
  const task = `task ${quote(id)}`;
  context.noteUnknownKeys(rest);
  return {
    id,
    time: context.readNumber("time", time, `the time of ${task}`),
    ...(!isAbsent(wait) && { wait: context.readNumber("time", wait, `the wait of ${task}`) }),
    ...(!isAbsent(duplicable) && { duplicable: asBoolean(duplicable, `\`duplicable\` of ${task}`) }),
    ...(!isAbsent(ordered) && { ordered: asBoolean(ordered, `\`ordered\` of ${task}`) }),
  };
}

/**
 * An edge's `time` is the length of its transfer, of which `send` and `receive` are the encoding and decoding. Edges
 * from one task that name the same `value` share one transfer.
 */
function readEdge(entry: unknown, path: string, context: ReadContext): Edge {
  const { from, to, time, bytes: size, send, receive, value, ...rest } = asObject(entry, path);
  const ends = { from: asName(from, `\`from\` of ${path}`), to: asName(to, `\`to\` of ${path}`) };
  const edge = edgeName(ends);
  const bytes = isAbsent(size) ? undefined : context.readNumber("size", size, `the bytes of ${edge}`);
  context.noteUnknownKeys(rest);
  return {
    ...ends,
    time:
      isAbsent(time) && bytes !== undefined
        ? context.transferTime(bytes)
        : context.readNumber("time", time, `the time of ${edge}`),
    ...(bytes !== undefined && { bytes }),
    ...(!isAbsent(send) && { send: context.readNumber("time", send, `the send of ${edge}`) }),
    ...(!isAbsent(receive) && { receive: context.readNumber("time", receive, `the receive of ${edge}`) }),
    ...(!isAbsent(value) && {
      value: typeof value === "number" || value === "" ? value : asName(value, `the value of ${edge}`),
    }),
  };
}
