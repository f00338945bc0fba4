// The workflows that `npm run bench:commands` runs.
import { command, workflow } from "flyball";

const echo = (n) => ({ argv: ["echo", String(n)] });

export const map = workflow("map", (flow, numbers) => flow.map("echo", numbers, {}, command(echo)));
export const one = workflow("one", (flow, n) =>
  flow.task(
    "echo",
    { n },
    command(({ n }) => echo(n)),
  ),
);
