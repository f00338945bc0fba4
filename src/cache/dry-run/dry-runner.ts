// The caller's side of a dry run: it loads plugin.ts into a worker, and asks it about one run at a time.
import { existsSync } from "node:fs";
import { isPostgres, storeLocation } from "../../store/location.ts";
import type { Encoded } from "../../values/codec.ts";
import { FlyballError } from "../../values/errors.ts";
import type { WorkerProcess } from "../../worker/parent/worker-process.ts";
import type { DryRunReply, DryRunSetup } from "./plugin.ts";

export type DryRunner = (id: string, input: Encoded) => Promise<Exclude<DryRunReply, { error: string }>>;

/** `store` is the option as the user gave it. */
export async function startDryRun(worker: WorkerProcess, { store, ...setup }: DryRunSetup): Promise<DryRunner> {
  const location = storeLocation(store);
  const exists = isPostgres(location) || existsSync(location);
  await worker.loadPlugin(new URL("./plugin.js", import.meta.url), { ...setup, store: exists ? location : undefined });
  return (id, input) =>
    new Promise((resolve, reject) => {
      worker.onExit = ({ cause }) => reject(new FlyballError(`the process of the dry run ${cause}`));
      worker.onPluginMessages = (messages) => {
        const reply = messages[0] as DryRunReply;
        if ("error" in reply) reject(new FlyballError(reply.error));
        else resolve(reply);
      };
      worker.send({ type: "plugin", messages: [id] }, [input]);
    });
}
