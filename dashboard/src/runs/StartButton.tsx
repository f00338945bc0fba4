// The button and the dialog that start a run, on the pages of runs and of workflows.
import { useState, type ReactNode } from "react";
import { path, request, useFetch, type ApiResult } from "../lib/api.ts";
import { navigate, runLink } from "../lib/router.tsx";
import type { ApiGraph, ApiRunSummary, ApiWorkflow, ApiWorkflowList } from "../lib/schemas.ts";
import { Dialog, DialogButton } from "../components/Dialog.tsx";
import { JsonField, jsonObject, withJson } from "../components/JsonField.tsx";
import { Banner, Loaded } from "../components/Notices.tsx";

interface StartProps {
  workflow?: string;
  input?: unknown;
}

async function start(field: (name: string) => string): Promise<ApiResult<unknown>> {
  if (!field("workflow")) return { problem: { status: 400, message: "no workflow is ready to start" } };
  const [workflow, id] = [field("workflow"), field("id").trim()].map((text) => text && JSON.stringify(text));
  const answer = await withJson(field("json"), (input) =>
    request<ApiRunSummary>("/api/runs", { method: "POST", body: jsonObject({ workflow, id, input }) }),
  );
  if (answer.data) navigate(runLink(answer.data.id));
  return answer;
}

function Fields({ workflows, workflow, input }: StartProps & { workflows: ApiWorkflow[] }): ReactNode {
  const [name, setName] = useState(workflow);
  const chosen = name ? workflows.find((each) => each.name === name) : workflows[0];
  const graph = useFetch<ApiGraph>(chosen && path`/api/graphs/${chosen.graph}`);
  if (!chosen)
    return (
      <Banner tone="held">
        No node has served {name ? `"${name}"` : "a workflow"} for runs from this store. Start one with{" "}
        <code>flyball node FILE</code>.
      </Banner>
    );
  return (
    <>
      <label>
        Workflow
        <select value={chosen.name} onChange={({ target }) => setName(target.value)} autoFocus>
          {workflows.map((each) => (
            <option key={each.name} value={each.name}>
              {each.name}
            </option>
          ))}
        </select>
      </label>
      <Loaded answer={graph} what="its schema">
        {({ steps }) => (
          <>
            {/* This field appears with the input field, so that no run can start before that has loaded. */}
            <input type="hidden" name="workflow" value={chosen.name} />
            <JsonField
              key={chosen.name}
              label="Input"
              schema={steps[0]!.schema}
              value={chosen.name === workflow ? input : undefined}
            />
          </>
        )}
      </Loaded>
      <label>
        Id
        <input name="id" placeholder="Optional. The same id gives the same run" autoComplete="off" />
      </label>
      {chosen.nodes === 0 && (
        <Banner tone="held">
          No node serves it now, so the run will wait for <code>flyball node FILE</code>.
        </Banner>
      )}
    </>
  );
}

function StartDialog({ close, ...given }: StartProps & { close: () => void }): ReactNode {
  return (
    <Dialog title="Start a run" verb="Start" submit={start} close={close}>
      <Loaded answer={useFetch<ApiWorkflowList>("/api/workflows")} what="the workflows">
        {({ workflows }) => <Fields workflows={workflows.filter(({ startable }) => startable)} {...given} />}
      </Loaded>
    </Dialog>
  );
}

export function StartButton({ label, ...given }: StartProps & { label?: string }): ReactNode {
  return (
    <DialogButton label={label ?? "Start a run"} primary={!label}>
      {(close) => <StartDialog close={close} {...given} />}
    </DialogButton>
  );
}
