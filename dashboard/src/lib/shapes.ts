// Only types cross from the server, so none of its code is in the bundle.
export type * from "../../../src/server/shapes/cluster.ts";
export type * from "../../../src/server/shapes/runs.ts";
export type * from "../../../src/server/shapes/streams.ts";
export type * from "../../../src/server/shapes/workflows.ts";
