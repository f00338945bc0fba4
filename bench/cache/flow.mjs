// Three small commands for each sample, as in the Snakefile beside this file.
import { command, file, workflow } from "flyball";

const step = (flow, name, text, argv) =>
  flow
    .task(
      name,
      { text },
      command(({ text }) => ({ argv: argv(text) }), { outputs: { text: "out.txt" } }),
      { cache: true },
    )
    .get("text");

export default workflow("samples", (flow, count) => {
  const names = flow.task("names", { count }, ({ count }) => Array.from({ length: count }, (_, index) => `s${index}`));
  const results = flow.each("samples", names, (flow, name) => {
    const raw = flow.task("raw", { name }, ({ name }) => file(`raw/${name}.txt`));
    const sorted = step(flow, "sort", raw, (text) => ["sort", "-o", "out.txt", text]);
    const counted = step(flow, "count", sorted, (text) => ["uniq", "-c", text, "out.txt"]);
    return step(flow, "rank", counted, (text) => ["sort", "-nr", "-o", "out.txt", text]);
  });
  return flow.task("total", { results }, ({ results }) => results.reduce((sum, { size }) => sum + size, 0), {
    cache: true,
  });
});
