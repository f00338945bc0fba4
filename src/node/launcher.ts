// Opens the store for `flyball run`, `flyball stream` and `flyball node`, and starts their node on it. The code in cli/
// may not import store/, so this file keeps the store, and passes it to the node and to the `Submission` that starts
// runs.
import { Submission } from "../client/submission.ts";
import { useFiles } from "../client/files.ts";
import { filesPlace } from "../files/file-store.ts";
import { storeLocation } from "../store/location.ts";
import { openStore } from "../store/store.ts";
import type { StreamRecord } from "../store/streams.ts";
import { digestNumber } from "../values/names.ts";
import { Node } from "./node.ts";
import type { NodeOptions } from "./options.ts";
import { ReloadingNode } from "./reloading-node.ts";

export interface NodeLauncher {
  /** Where the store is, without any password. */
  location: string;
  /** The runs of a `flyball run` have a pool of their own, whose number is a hash of the id. */
  newSubmission(id: string): Submission;
  findStream(id: string): Promise<StreamRecord | undefined>;
  /** Returns the number of the deploy that has this code of a service. */
  registerDeploy(workflow: string, graph: string, code: string): Promise<number>;
  startNode(options: Omit<NodeOptions, "store" | "notice">): Promise<Node>;
  reloadingNode(options: Omit<NodeOptions, "store" | "notice" | "firstWorker">): ReloadingNode;
  close(): Promise<void>;
}

export async function openLauncher(
  flags: { store?: string; files?: string },
  notice: NodeOptions["notice"],
): Promise<NodeLauncher> {
  const store = await openStore(storeLocation(flags.store), { notice });
  useFiles(store, filesPlace(flags));
  return {
    location: store.location,
    newSubmission: (id) => new Submission(store, id, digestNumber("run", id)),
    findStream: (id) => store.streams.get(id),
    registerDeploy: async (...code) => (await store.services.registerDeploy(...code)).deploy,
    startNode: (options) => Node.start({ ...options, store, notice }),
    reloadingNode: (options) => new ReloadingNode({ ...options, store, notice }),
    close: () => store.close(),
  };
}
