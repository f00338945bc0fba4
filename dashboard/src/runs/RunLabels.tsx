// A run's tenant and tags in the list of runs, and the filters for them. The URL holds one value for each parameter, so
// its parameter `tags` has a line `NAME=VALUE` for each tag. No tag holds a line break.
import type { KeyboardEvent, ReactNode } from "react";
import { withQuery, type Query } from "../lib/api.ts";
import { Link, urlWith, useParams, useUrl } from "../lib/router.tsx";
import type { ApiRunSummary } from "../lib/schemas.ts";
import { IconButton } from "../components/Icon.tsx";

export function splitTags(tags: string | undefined): string[] {
  return tags ? tags.split("\n") : [];
}

/** A tag has one value, so the new tag replaces one of the same name. */
function withTag(tags: string | undefined, tag: string): string {
  const prefix = tag.slice(0, tag.indexOf("=") + 1);
  return [...splitTags(tags).filter((other) => !other.startsWith(prefix)), tag].join("\n");
}

/** Each label is a link that narrows the list of runs to it. */
export function RunLabels({ tenant, tags = {} }: Pick<ApiRunSummary, "tenant" | "tags">): ReactNode {
  const { pathname, searchParams } = useUrl();
  const isRunsPage = pathname === "/" || pathname === "/runs";
  const link = (text: string, changes: Query): ReactNode => (
    <Link
      key={text}
      className="tag"
      to={isRunsPage ? urlWith({ ...changes, before: undefined }) : withQuery("/runs", changes)}
    >
      {text}
    </Link>
  );
  const texts = Object.entries(tags).map((tag) => tag.join("="));
  return (
    <>
      {tenant && link(tenant, { tenant })}
      {texts.map((tag) => link(tag, { tags: withTag(searchParams.get("tags") ?? undefined, tag) }))}
    </>
  );
}

export function LabelFilters({ onChange }: { onChange: (changes: Query) => void }): ReactNode {
  const { tenant, tags } = useParams();
  const onEnter =
    (changesFor: (text: string) => Query) =>
    ({ key, currentTarget: field }: KeyboardEvent<HTMLInputElement>): void => {
      if (key !== "Enter" || !field.value || !field.reportValidity()) return;
      onChange(changesFor(field.value));
      field.value = "";
    };
  const chosen = (what: string, text: string, without: Query): ReactNode => (
    <span className="tag" key={text}>
      {what} <code>{text}</code>
      <IconButton name="close" label={`Drop the filter ${text}`} onClick={() => onChange(without)} />
    </span>
  );
  const all = splitTags(tags);
  return (
    <>
      <input aria-label="Tenant" placeholder="Tenant" size={10} onKeyDown={onEnter((text) => ({ tenant: text }))} />
      <input
        aria-label="Tag"
        placeholder="Tag: name=value"
        pattern="[^=]+=.+"
        title="name=value"
        size={15}
        onKeyDown={onEnter((text) => ({ tags: withTag(tags, text) }))}
      />
      {tenant && chosen("Tenant", tenant, { tenant: undefined })}
      {all.map((tag) => chosen("Tag", tag, { tags: all.filter((other) => other !== tag).join("\n") }))}
    </>
  );
}
