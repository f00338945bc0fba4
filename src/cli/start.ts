// `flyball start`: stores runs for the nodes and prints their ids, or with `--wait` their results. The command does not
// have the workflow's code, so it checks the inputs against the stored description of the schema, and a node checks
// them again.
import { prevalidate } from "../client/prevalidate.ts";
import { INPUT } from "../workflow/graph.ts";
import { openExisting } from "./open-client.ts";
import type { CommonOptions, InputOptions } from "./options.ts";
import { showProgress } from "./progress.ts";
import { readStartFlags, type KeyFlags } from "./start-flags.ts";
import { printResults, spoolInputs } from "./submission.ts";
import { notice, print, printInfo, printJson } from "./terminal.ts";

export async function start(
  name: string,
  options: CommonOptions & InputOptions & KeyFlags & { wait?: boolean },
): Promise<number> {
  const { id, ...runOptions } = readStartFlags(options, "start");
  const client = await openExisting(options);
  const workflow = await client.findWorkflow(name);
  const { schema } = workflow.graph.steps[INPUT]!;
  // All the inputs are checked and kept in a temporary file before any run is stored. `where` names an input in errors.
  const inputs = await spoolInputs(options, schema, (records) => {
    if (schema) for (const { value, where } of records) prevalidate(schema, value, where);
    return undefined;
  });
  // The submission stores the runs of this id, and can wait for their results.
  const submission = client.newSubmission(id);
  for (const warning of await submission.storeRuns(workflow, inputs, runOptions)) notice(warning);
  // If no node is up, the hint says how to start one.
  const hint = await client.unservedHint(submission.pool);
  if (hint) notice(`stored, but no node is up; ${hint}`);

  if (!options.wait) {
    // `groupSize` is the number of runs that `--inputs` has made. It is undefined for a single run.
    for (let item = 0; item < (inputs.groupSize ?? 1); item++) {
      const runId = submission.idOf(item);
      if (!options.json) await print(runId);
      else if (inputs.groupSize === undefined) await printJson({ id: runId });
      else await print(JSON.stringify({ item, id: runId }));
    }
    return 0;
  }
  printInfo(`Run ${submission.id} of "${name}"`);
  const finished = new AbortController();
  const progress = showProgress(() => submission.readProgress(), finished.signal).then(() => 0);
  return Promise.race([printResults(submission, options), progress]).finally(() => finished.abort());
}
