// What the sections of `npm run bench:fairness` share.
import type { ChildProcess } from "node:child_process";
import { connect, type StartOptions } from "flyball";
import { localPath } from "../race/harness.ts";
import { withNodes } from "../race/nodes.ts";

export type Engine = Awaited<ReturnType<typeof connect>>;

/** The runs of one side of a contest. */
export interface Load {
  workflow: string;
  input: unknown;
  options?: StartOptions;
}

const flows = localPath("../fairness/flows.mjs");

/** The clock that the tasks of flows.mjs read. */
export const now = (): number => performance.timeOrigin + performance.now();

/** With `ONLY=PATTERN`, the trials whose names do not match are skipped. */
export function isChosen(name: string): boolean {
  return new RegExp(process.env.ONLY ?? "").test(name);
}

/** Gives `body` a client of the store, and a function that starts a node for a workflow. For "waiting", the node has only 32 places. */
export function withEngine(
  store: string,
  body: (engine: Engine, startNode: (workflow: string) => Promise<ChildProcess>) => Promise<void>,
): Promise<void> {
  return withNodes(async (start) => {
    const engine = await connect({ store });
    const startNode = (workflow: string): Promise<ChildProcess> =>
      start(store, flows, ...(workflow === "waiting" ? ["--max-in-flight", "32"] : []));
    await body(engine, startNode).finally(() => engine.close());
  });
}
