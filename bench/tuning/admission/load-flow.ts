// The workflow of the workloads that measure throughput alone. No task has an option that affects how many tasks run at once.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { command, http, workflow, type Flow, type Handle } from "flyball";
import { compute } from "./compute.ts";

/** How many tasks of each kind, and the address of the service. */
export type Job = Partial<Record<"noop" | "compute" | "command" | "zlib" | "wait" | "call" | "large", number>> & {
  url?: string;
};

let noise: Buffer | undefined;

export default workflow("load", (flow: Flow, given: Handle<unknown>) => {
  const input = given as Handle<Job>;
  const list = (kind: Exclude<keyof Job, "url">): Handle<number[]> =>
    flow.task(`${kind}s`, { input }, ({ input }) => Array.from({ length: input[kind] ?? 0 }, (_, index) => index));
  flow.map("noop", list("noop"), {}, (index) => index);
  flow.map("compute", list("compute"), {}, () => compute(1.5e7));
  const loop = "BEGIN { for (i = 0; i < 2000000; i++) sum += i; print sum }";
  flow.map(
    "command",
    list("command"),
    {},
    command(() => ({ argv: ["awk", loop] })),
  );
  flow.map(
    "zlib",
    list("zlib"),
    {},
    async () => (await promisify(gzip)((noise ??= randomBytes(2e6)), { chunkSize: 4e6 })).length,
  );
  flow.map("wait", list("wait"), {}, () => sleep(100));
  flow.map(
    "call",
    list("call"),
    { input },
    http((_, { input }) => ({ url: input.url! })),
  );
  flow.map("large", list("large"), {}, async () => {
    const memory = Buffer.alloc(500e6, 1);
    await sleep(1000);
    return memory.at(-1);
  });
  return input;
});
