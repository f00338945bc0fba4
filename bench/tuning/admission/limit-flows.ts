// The workflows of the workloads in which too many tasks at once cause failures. No task has retries, so a single
// failure that the engine does not absorb fails the run.
import { openSync, writeSync } from "node:fs";
import { open } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { http, workflow, type Flow, type Handle, type Workflow } from "flyball";
import pg from "pg";
import { compute } from "./compute.ts";

interface Input {
  tasks: number;
  /** The address of the service or the database. */
  url: string;
  slowUrl: string;
  /** The file in which tasks count the refusals that no server can count. */
  refusalsFile: string;
}

/** Defines a workflow that maps over the numbers below `input.tasks`. */
function mapping(
  name: string,
  map: (flow: Flow, indexes: Handle<number[]>, needs: { input: Handle<Input> }) => unknown,
): Workflow<unknown, unknown> {
  return workflow(name, (flow, given) => {
    const input = given as Handle<Input>;
    const indexes = flow.task("indexes", { input }, ({ input }) => [...Array(input.tasks).keys()]);
    map(flow, indexes, { input });
    return input;
  });
}

let refusals: number | undefined;

/** Adds a byte to the file if `acquire` fails. The file is opened beforehand, while there are descriptors left. */
function countingRefusals<T>({ refusalsFile }: Input, acquire: () => Promise<T>): Promise<T> {
  const file = (refusals ??= openSync(refusalsFile, "a"));
  return acquire().catch((error: unknown) => {
    writeSync(file, "x");
    throw error;
  });
}

export const calls = mapping("calls", (flow, indexes, needs) =>
  flow.map(
    "call",
    indexes,
    needs,
    http((_, { input }) => ({ url: input.url })),
  ),
);

/** One item of a stream. */
export const call = workflow("call", (flow, input) =>
  flow.task(
    "call",
    { input: input as Handle<Input> },
    http(({ input }) => ({ url: input.url })),
  ),
);

/** A shorter query would make opening the connections, and not their number, the bottleneck on two cores. */
export const database = mapping("database", (flow, indexes, needs) =>
  flow.map("query", indexes, needs, async (_, { input }) => {
    const client = new pg.Client(input.url);
    await countingRefusals(input, () => client.connect());
    await client.query("SELECT pg_sleep(0.6)").finally(() => client.end());
  }),
);

export const descriptors = mapping("descriptors", (flow, indexes, needs) =>
  flow.map("hold", indexes, needs, async (_, { input }) => {
    const file = await countingRefusals(input, () => open(input.refusalsFile));
    await sleep(200);
    await file.close();
  }),
);

export const hosts = mapping("hosts", (flow, indexes, needs) =>
  flow.map(
    "call",
    indexes,
    needs,
    http((index, { input }) => ({ url: index % 5 === 4 ? input.slowUrl : input.url })),
    { timeout: "2s" },
  ),
);

/** Every task waits twice, and those of the last third compute briefly in between, while their timeout is running. */
export const shift = mapping("shift", (flow, indexes, needs) =>
  flow.map(
    "work",
    indexes,
    needs,
    async (index, { input }) => {
      await sleep(25);
      const result = index < (2 / 3) * input.tasks ? 0 : compute(5e6);
      return sleep(25, result);
    },
    { timeout: "1s" },
  ),
);

/** One task in ten passes on an error of the service, which has nothing to do with this machine's memory. */
export const remoteError = mapping("remoteError", (flow, indexes, needs) => {
  const message = "the query was aborted: the server is out of memory";
  const fallback = (error: { message: string }): string => {
    if (error.message !== message) throw new Error(error.message);
    return "";
  };
  flow.map(
    "call",
    indexes,
    needs,
    async (index, { input }) => {
      const answer = await (await fetch(input.url)).text();
      if (index % 10 === 9) throw new Error(message);
      return answer;
    },
    { fallback },
  );
});

export const lateMemory = mapping("lateMemory", (flow, indexes) =>
  flow.map("grow", indexes, {}, async () => {
    await sleep(3000);
    const memory = Buffer.alloc(100e6, 1);
    await sleep(2000);
    return memory.at(-1);
  }),
);
