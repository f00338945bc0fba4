// The store's plain types, constants and errors that appear in the client's arguments and results. The command line and
// the server import them from here, because they may not import the store. None of them gives access to a store.
export { StoreError } from "../store/driver.ts";
export { DiskFullError } from "../store/full-disk.ts";
export { countMax } from "../store/history.ts";
export { finishedStates, isFinished, newRun, SHARED_POOL, type RunRecord, type TaskFailure } from "../store/records.ts";
export type { RunQuery } from "../store/run-query.ts";
export { sampleRanges, type SampleRange } from "../store/samples.ts";
export type { PlanReport } from "../store/stream-report.ts";
