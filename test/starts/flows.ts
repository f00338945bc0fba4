// The workflows of the tests of start options. `job` notes when it begins and ends, and can wait for a gate or fail.
export const flows = `
import { z } from "zod";
const body = (flow, input) => flow.task("work", { input }, async ({ input }) => {
  note("begin", input.name);
  if (input.gate) await gate(input.gate);
  await sleep(input.ms ?? 0);
  note("end", input.name);
  if (input.fail && !released(input.fail)) throw new Error("down");
  return input.name + (input.pad?.length ?? "");
});
export const job = workflow("job", body);
export const other = workflow("other", body);
export const checked = workflow("checked", { input: z.object({ name: z.string().transform((name) => name + "!"), pad: z.string().optional() }) }, body);
export const talk = workflow("talk", (flow) => ({
  first: flow.task("first", {}, () => note("begin talk")),
  approval: flow.signal("approval", { schema: z.string().transform((text) => text.toUpperCase()) }),
  heard: flow.loop("heard", [], (flow, heard) =>
    flow.task("add", { heard, word: flow.receive("word") }, ({ heard, word }) => [...heard, word]),
    { until: (heard) => heard.at(-1) === "end" }),
}));
export const late = workflow("late", (flow) => {
  const go = flow.signal("go");
  const a = flow.receive("a", { message: "word", after: [go] });
  const b = flow.receive("b", { message: "word", after: [a] });
  return [a, b, flow.receive("c", { message: "word", after: [b] })];
});`;
