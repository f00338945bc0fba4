// Compiled by types.test.ts and never run. Each expected error is a misuse that must not compile.
import { command, file, workflow, type FileValue, type Handle } from "flyball";
import { z } from "zod";

type Same<A, B> = [A, B] extends [B, A] ? (0 extends 1 & B ? false : true) : false;
/** `is<T>()(handle)` compiles only if the handle stands for a T and nothing wider or narrower. */
declare function is<T>(): <U>(handle: Handle<U>, ...proof: Same<T, U> extends true ? [] : [never]) => void;

export default workflow(
  "files",
  { input: z.object({ name: z.string(), all: z.array(z.string()) }) },
  (flow, sample) => {
    const reads = flow.task("reads", { sample }, ({ sample }) => file(sample.name));
    is<FileValue>()(reads);
    const sorted = flow.task(
      "sort",
      { reads, sample },
      command(({ reads }) => ({ argv: ["sort", reads], stdin: reads }), {
        outputs: { bam: "out.bam", parts: "part-*", log: { stdout: "log" } },
      }),
      { publish: ({ sample }) => sample.name },
    );
    is<{ bam: FileValue; parts: FileValue[]; log: FileValue }>()(sorted);
    const named = flow.task(
      "named",
      { reads },
      command(({ reads }) => ({ argv: ["gzip", reads] }), {
        stdout: "text",
        outputs: ({ reads }) => ({ packed: `${reads.name}.gz`, rest: `${reads.name}.*` }),
      }),
    );
    is<{ packed: FileValue; rest: FileValue[]; stdout: string }>()(named);
    const path = command(() => ({ argv: ["ls"] }), { stdout: "file" });
    is<string>()(flow.task("path", {}, path));
    flow.map("each", sample.get("all"), {}, (name) => file(name), { publish: (_, name) => name.trim() });
    // @ts-expect-error There is no such output.
    sorted.get("sam");
    // @ts-expect-error A folder is text.
    flow.task("bad", {}, () => 1, { publish: true });
    return sorted;
  },
);
