import type { Admission } from "../admission/admission.ts";
import type { Graph } from "../workflow/graph.ts";
import type { Means } from "./headroom.ts";
import type { LocalSites } from "./local-sites.ts";
import type { Bus } from "./transport/nats/bus.ts";
import type { Claimant } from "./ownership.ts";
import type { Permits } from "./permits.ts";
import type { Voice } from "./site.ts";
import type { SlotKeeper } from "./slot-keeper.ts";

/** What a node gives the streams that it owns. */
export interface StreamHost extends Claimant, Voice {
  name: string;
  pool: number;
  labels: readonly string[];
  /** The graphs that it has the code for, by hash. */
  graphs: ReadonlyMap<string, Graph>;
  admission: Admission;
  bounds: Means;
  permits: Permits;
  keeper: SlotKeeper;
  localHosts: LocalSites;
  bus: Bus | undefined;
}
