// The filters and the search box above the list of runs. Each one sets a parameter of the URL, which RunsPage reads.
import { useEffect, useRef, useState, type ReactNode } from "react";
import { useFetch, type Query } from "../lib/api.ts";
import { formatCapped } from "../lib/format.ts";
import { useKey } from "../lib/hooks.ts";
import { useLive } from "../lib/live.ts";
import { urlWith, navigate, useParams } from "../lib/router.tsx";
import type { ApiRunCounts, ApiRunState, ApiWorkflowList } from "../lib/schemas.ts";
import { Icon, IconButton } from "../components/Icon.tsx";
import { Choices } from "../components/Layout.tsx";
import { StateIcon, stateLabel } from "../components/State.tsx";
import { LabelFilters } from "./RunLabels.tsx";

export const periods: [name: string, text: string, ms: number][] = [
  ["1h", "Last hour", 3_600_000],
  ["24h", "Last 24 hours", 86_400_000],
  ["7d", "Last 7 days", 7 * 86_400_000],
  ["30d", "Last 30 days", 30 * 86_400_000],
];

const commonStates: ApiRunState[] = ["running", "completed", "failed", "cancelled"];
const rareStates: ApiRunState[] = ["in-doubt", "failing", "cancelling"];
/** The search starts after this pause in typing. A shorter pause answers sooner but sends more requests. */
const typingMs = 250;

function filter(changes: Query, replace = false): void {
  navigate(urlWith({ ...changes, before: undefined }), { replace });
}

function SearchBox({ value }: { value: string }): ReactNode {
  const [typed, setTyped] = useState<string>();
  const field = useRef<HTMLInputElement>(null);
  useKey("/", () => field.current!.focus());
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => filter({ q: typed.trim() }, true), typingMs);
    return () => clearTimeout(timer);
  }, [typed]);
  // If something else changes the URL, such as the Back button, the box shows the URL's text.
  useEffect(() => setTyped((text) => (text?.trim() === value ? text : undefined)), [value]);
  return (
    <div className="search">
      <Icon name="search" />
      <input
        ref={field}
        type="search"
        aria-label="Search ids and errors"
        placeholder="Search ids and errors"
        maxLength={500}
        value={typed ?? value}
        onChange={({ target }) => setTyped(target.value)}
      />
      <kbd>/</kbd>
    </div>
  );
}

function StateChips({ state }: { state: string | undefined }): ReactNode {
  const counts = useLive<ApiRunCounts>("/api/counts").data;
  const shown = [...commonStates, ...rareStates.filter((rare) => counts?.[rare] || rare === state)];
  const chip = (each: ApiRunState): [string, ReactNode] => [
    each,
    <>
      <span aria-hidden>
        <StateIcon state={each} />
      </span>
      {stateLabel(each)} {counts && <b title="In the whole store">{formatCapped(counts[each])}</b>}
    </>,
  ];
  return (
    <Choices
      label="State"
      className="chips"
      param="state"
      clears="before"
      current={state}
      choices={[["", "all"], ...shown.map(chip)]}
    />
  );
}

export function RunFilters(): ReactNode {
  const { state, workflow = "", q = "", within = "", roots, prefix } = useParams();
  const workflows = useFetch<ApiWorkflowList>("/api/workflows").data?.workflows ?? [];
  const names = new Set([...workflows.map(({ name }) => name), workflow].filter(Boolean));
  return (
    <>
      <StateChips state={state} />
      <div className="filters" role="search">
        <SearchBox value={q} />
        <select aria-label="Workflow" value={workflow} onChange={({ target }) => filter({ workflow: target.value })}>
          <option value="">All workflows</option>
          {[...names].map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <select aria-label="Started" value={within} onChange={({ target }) => filter({ within: target.value })}>
          <option value="">Any time</option>
          {periods.map(([name, text]) => (
            <option key={name} value={name}>
              {text}
            </option>
          ))}
        </select>
        <LabelFilters onChange={filter} />
        <label className="check">
          <input
            type="checkbox"
            checked={!!roots}
            onChange={({ target }) => filter({ roots: target.checked ? "true" : undefined })}
          />
          Hide child runs
        </label>
        {prefix && (
          <span className="tag">
            Id starts with <code>{prefix}</code>
            <IconButton name="close" label="Drop this filter" onClick={() => filter({ prefix: undefined })} />
          </span>
        )}
      </div>
    </>
  );
}
