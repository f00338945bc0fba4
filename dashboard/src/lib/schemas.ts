// Only types cross from the server, so none of its code is in the bundle.
export type * from "../../../src/server/schemas/cluster.ts";
export type * from "../../../src/server/schemas/runs.ts";
export type * from "../../../src/server/schemas/streams.ts";
export type * from "../../../src/server/schemas/workflows.ts";
