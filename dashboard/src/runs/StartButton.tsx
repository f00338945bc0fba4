import { useState, type ReactNode } from "react";
import { path, request, useFetched, type Answer } from "../lib/api.ts";
import { go, runLink } from "../lib/router.tsx";
import type { ApiGraph, ApiRunSummary, ApiWorkflow, ApiWorkflowList } from "../lib/schemas.ts";
import { Dialog, Opener } from "../parts/Dialog.tsx";
import { JsonField, jsonObject, withJson } from "../parts/JsonField.tsx";
import { Banner, Loaded } from "../parts/Notices.tsx";

interface StartProps {
  workflow?: string;
  input?: unknown;
}

async function start(field: (name: string) => string): Promise<Answer<unknown>> {
  if (!field("workflow")) return { problem: { status: 400, message: "no workflow is ready to start" } };
  const [workflow, id] = [field("workflow"), field("id").trim()].map((text) => text && JSON.stringify(text));
  const answer = await withJson(field("json"), (input) =>
    request<ApiRunSummary>("/api/runs", { method: "POST", body: jsonObject({ workflow, id, input }) }),
  );
  if (answer.data) go(runLink(answer.data.id));
  return answer;
}

function Fields({ workflows, workflow, input }: StartProps & { workflows: ApiWorkflow[] }): ReactNode {
  const [name, setName] = useState(workflow);
  const chosen = name ? workflows.find((one) => one.name === name) : workflows[0];
  const graph = useFetched<ApiGraph>(chosen && path`/api/graphs/${chosen.graph}`);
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
          {workflows.map((one) => (
            <option key={one.name} value={one.name}>
              {one.name}
            </option>
          ))}
        </select>
      </label>
      <Loaded answer={graph} what="its schema">
        {({ steps }) => (
          <>
            {/* Beside the input, so that nothing is started before there is one. */}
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
      <Loaded answer={useFetched<ApiWorkflowList>("/api/workflows")} what="the workflows">
        {({ workflows }) => <Fields workflows={workflows.filter(({ startable }) => startable)} {...given} />}
      </Loaded>
    </Dialog>
  );
}

export function StartButton({ label, ...given }: StartProps & { label?: string }): ReactNode {
  return (
    <Opener label={label ?? "Start a run"} primary={!label}>
      {(close) => <StartDialog close={close} {...given} />}
    </Opener>
  );
}
