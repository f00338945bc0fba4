// The button and the dialog that send a message to a run, at the top of the run page and in a waiting receive's panel.
import { useState, type ReactNode } from "react";
import { Dialog, DialogButton } from "../components/Dialog.tsx";
import { JsonField, withJson } from "../components/JsonField.tsx";
import { path, request, withQuery, type ApiResult } from "../lib/api.ts";
import type { ApiGraph, ApiReason } from "../lib/schemas.ts";
import { allSteps } from "./blocks.ts";

interface Props {
  runId: string;
  graph: ApiGraph;
  /** The dialog begins with the first message that one of these waits for. */
  reasons: ApiReason[];
}

function awaitedIn(reasons: ApiReason[]): NonNullable<ApiReason["message"]>[] {
  return reasons.flatMap(({ message, run }) => (message && !run ? message : []));
}

function SendDialog({ runId, graph, reasons, close }: Props & { close: () => void }): ReactNode {
  const receives = allSteps(graph.steps).filter(({ message }) => message !== undefined);
  // These are fixed when the dialog opens, so that nothing changes while the user types. With the id, a message is
  // stored only once if the reply is lost and the user presses the button again.
  const [{ awaited, id }] = useState(() => ({
    awaited: awaitedIn(reasons),
    id: crypto.getRandomValues(new Uint32Array(3)).join("-"),
  }));
  const [name, setName] = useState(awaited[0]?.name ?? receives[0]!.message!);
  const submit = (field: (name: string) => string): Promise<ApiResult<unknown>> =>
    withJson(field("json"), (body) =>
      request(withQuery(path`/api/runs/${runId}/messages/${name}`, { key: field("key"), id }), {
        method: "POST",
        body,
      }),
    );
  return (
    <Dialog title="Send a message" verb="Send" close={close} submit={submit}>
      <label>
        Message
        <select value={name} onChange={({ target }) => setName(target.value)}>
          {[...new Set(receives.map(({ message }) => message))].map((message) => (
            <option key={message} value={message}>
              {message}
            </option>
          ))}
        </select>
      </label>
      <label key={`key ${name}`}>
        Key
        <input name="key" placeholder="None" defaultValue={awaited.find((message) => message.name === name)?.key} />
      </label>
      <JsonField key={name} label="Value" schema={receives.find(({ message }) => message === name)?.schema} />
    </Dialog>
  );
}

export function SendButton(props: Props): ReactNode {
  return (
    <DialogButton label="Send a message" primary={awaitedIn(props.reasons).length > 0}>
      {(close) => <SendDialog {...props} close={close} />}
    </DialogButton>
  );
}
