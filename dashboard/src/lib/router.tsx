// A small router on the browser's history. The URL holds all the state that a view shows, so every view can be shared
// as a link.
import { useEffect, type ComponentProps, type MouseEvent, type ReactNode } from "react";
import { path, withQuery, type Query } from "./api.ts";
import { Observable, useObservable } from "./observable.ts";

const currentUrl = (): string => location.pathname + location.search;
const address = new Observable(currentUrl());
addEventListener("popstate", () => address.set(currentUrl()));

export function useUrl(): URL {
  return new URL(useObservable(address), location.origin);
}

export function useParams(): Partial<Record<string, string>> {
  return Object.fromEntries(useUrl().searchParams);
}

export function navigate(to: string, { replace = false } = {}): void {
  const before = location.pathname;
  if (replace || to === currentUrl()) history.replaceState(null, "", to);
  else history.pushState(null, "", to);
  address.set(currentUrl());
  if (location.pathname === before) return;
  scrollTo(0, 0);
  // Move the focus, so that a keyboard user continues from the new view.
  document.querySelector("main")?.focus({ preventScroll: true });
}

/** The current URL with some parameters changed. */
export function urlWith(changes: Query): string {
  return withQuery(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
}

export function runLink(id: string, query: Query = {}): string {
  return withQuery(path`/runs/${id}`, query);
}

export function Link({ to, ...rest }: { to: string } & ComponentProps<"a">): ReactNode {
  const follow = (event: MouseEvent): void => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return <a href={to} onClick={follow} {...rest} />;
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Flyball`), [title]);
}
