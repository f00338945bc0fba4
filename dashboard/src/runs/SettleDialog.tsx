// Asks a person what became of a task in doubt or of an owed undo, and sends the answer as a retry. No answer is
// preselected, because a wrong one may repeat a payment.
import { useState, type ReactNode } from "react";
import { path, request, type ApiResult } from "../lib/api.ts";
import type { ApiUnsettled } from "../lib/schemas.ts";
import { Dialog } from "../components/Dialog.tsx";
import { JsonField, jsonObject, withJson } from "../components/JsonField.tsx";

type Decision = "assume" | "repeat" | "dismiss";

const questions: Record<ApiUnsettled["kind"], [question: string, answers: [Decision, string][]]> = {
  doubt: [
    "This task runs at most once, and has no result. Did it have its effect?",
    [
      ["assume", "Yes: count it as done"],
      ["repeat", "No: run it again"],
      ["dismiss", "No"],
    ],
  ],
  "owed-undo": [
    "This task has no result, so its undo could not run. Did it have its effect?",
    [
      ["assume", "Yes: undo it with the result that I give"],
      ["dismiss", "No, or I have undone it myself"],
      ["repeat", "I don't know: run it again, and then undo it"],
    ],
  ],
  "undo-in-doubt": [
    "This undo runs at most once, and was cut short. Did it have its effect?",
    [
      ["dismiss", "Yes: count it as done"],
      ["repeat", "No: run it again"],
    ],
  ],
  "failed-undo": [
    "This undo failed, and Retry tries it again.",
    [
      ["dismiss", "I have undone the task myself"],
      ["assume", "The result that I gave is wrong"],
    ],
  ],
};

function applies(decision: Decision, { kind, repeatable, assumed }: ApiUnsettled): boolean {
  if (decision === "repeat") return repeatable;
  // A run that continues needs the task's result, so a doubt can be dismissed only if the task cannot be repeated.
  return decision === "dismiss" ? kind !== "doubt" || !repeatable : kind !== "failed-undo" || assumed;
}

interface Props {
  runId: string;
  unsettled: ApiUnsettled[];
  close: () => void;
}

export function SettleDialog({ runId, unsettled, close }: Props): ReactNode {
  // The list is fixed when the dialog opens, so that it does not change while the user is choosing.
  const [items] = useState(unsettled);
  const [index, setIndex] = useState(0);
  const [decision, setDecision] = useState("");
  const item = items[index]!;
  const { run, task, kind, cause } = item;
  const [question, answers] = questions[kind];
  const post = (body: string): Promise<ApiResult<unknown>> =>
    request(path`/api/runs/${run}/retry`, { method: "POST", body });
  const submit = (field: (name: string) => string): Promise<ApiResult<unknown>> =>
    decision === "assume"
      ? withJson(field("json"), (value) =>
          post(jsonObject({ assume: jsonObject({ task: JSON.stringify(task), value }) })),
        )
      : post(JSON.stringify({ [decision]: task }));
  return (
    <Dialog title="Settle a task" verb="Settle" close={close} submit={submit}>
      <label>
        Task
        <select value={index} onChange={({ target }) => [setIndex(Number(target.value)), setDecision("")]}>
          {items.map((each, at) => (
            <option key={at} value={at}>
              {each.run === runId ? each.task : `${each.task} of ${each.run}`}
            </option>
          ))}
        </select>
      </label>
      {cause && <p className="muted">Its last attempt: {cause}</p>}
      <label>
        {question}
        <select required value={decision} onChange={({ target }) => setDecision(target.value)}>
          <option value="">Choose an answer</option>
          {answers.flatMap(([value, text]) =>
            !applies(value, item) ? (
              []
            ) : (
              <option key={value} value={value}>
                {text}
              </option>
            ),
          )}
        </select>
      </label>
      {decision === "assume" && <JsonField label="Its result" />}
    </Dialog>
  );
}
