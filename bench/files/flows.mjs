// The workflows of the benchmark of files.
import { command, workflow } from "flyball";

export const large = workflow("large", (flow, bytes) => {
  const zeros = ({ bytes }) => ({ argv: ["head", "-c", String(bytes), "/dev/zero"] });
  const made = flow.task("make", { bytes }, command(zeros, { outputs: { data: { stdout: "a.bin" } } }));
  const copy = ({ made }) => ({ argv: ["cp", made.data, "b.bin"] });
  const copied = flow.task("copy", { made }, command(copy, { outputs: { data: "b.bin" } }));
  const count = ({ copied }) => ({ argv: ["wc", "-c"], stdin: copied.data });
  return flow.task("count", { copied }, command(count));
});

const outputs = { out: "out.txt" };

export const small = workflow("small", (flow, samples) =>
  flow.each("samples", samples, (flow, sample) => {
    const write = ({ sample }) => ({ argv: ["sh", "-c", 'echo "$0" > out.txt', String(sample)] });
    const copy = ({ from }) => ({ argv: ["cp", from.out, "out.txt"] });
    const first = flow.task("first", { sample }, command(write, { outputs }));
    const second = flow.task("second", { from: first }, command(copy, { outputs }));
    return flow.task("third", { from: second }, command(copy, { outputs }));
  }),
);
