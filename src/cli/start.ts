import { findWorkflow } from "../client/find-workflow.ts";
import { ClientEngine } from "../client/engine.ts";
import { prevalidate } from "../client/prevalidate.ts";
import { newId } from "../client/run-starter.ts";
import { liveMembers, startNodeHint } from "../client/members.ts";
import { isFinished, SHARED_POOL } from "../store/records.ts";
import { InputError } from "../values/errors.ts";
import { checkId } from "../values/names.ts";
import { INPUT } from "../workflow/graph.ts";
import { findExistingRuns, warnOfExistingRuns } from "./existing-runs.ts";
import { openExistingStore } from "./lookup.ts";
import type { CommonOptions, InputOptions } from "./options.ts";
import { showProgress } from "./progress.ts";
import { spoolInputs, Submission } from "./submission.ts";
import { print, printJson, notice, printInfo } from "./terminal.ts";

/** `flyball start`. It has no code, so the store's description of the schema checks the input here, and a node again. */
export async function start(name: string, options: CommonOptions & InputOptions & { wait?: boolean }): Promise<number> {
  const id = options.id === undefined ? newId() : checkId(options.id);
  const client = new ClientEngine(await openExistingStore(options));
  const { store } = client;
  const workflow = await findWorkflow(store, name);
  const { schema } = workflow.graph.steps[INPUT]!;
  const inputs = await spoolInputs(options, schema, (records) => {
    for (const { value, where } of schema ? records : []) prevalidate(schema!, value, where);
    return undefined;
  });
  const submission = new Submission(client, id, options.inputs === undefined ? undefined : inputs.count);
  const existingRuns = options.id === undefined ? undefined : await findExistingRuns(store, id);
  await submission.storeRuns(SHARED_POOL, workflow, inputs, ({ id: existingId, pool, state }) => {
    if (pool !== SHARED_POOL && !isFinished(state))
      throw new InputError(`the run ${existingId} belongs to a \`flyball run\`; resume that, or choose another id`);
  });
  if (existingRuns)
    warnOfExistingRuns(
      existingRuns,
      submission.count,
      await store.servedCode.get({ pool: SHARED_POOL, graph: workflow.hash }),
    );
  if (liveMembers(await store.cluster.view(SHARED_POOL), SHARED_POOL).length === 0) {
    notice(`stored, but no node is up; ${await startNodeHint(store, SHARED_POOL)}`);
  }

  if (!options.wait) {
    for (let item = 0; item < inputs.count; item++) {
      const runId = submission.idOf(item);
      if (!options.json) await print(runId);
      else if (submission.count === undefined) await printJson({ id });
      else await print(JSON.stringify({ item, id: runId }));
    }
    return 0;
  }
  printInfo(`Run ${id} of "${name}"`);
  const finished = new AbortController();
  const progress = showProgress(() => submission.readCounts(undefined), finished.signal).then(() => 0);
  return Promise.race([submission.printResults((runId) => client.waiter.wait(runId), options), progress]).finally(() =>
    finished.abort(),
  );
}
