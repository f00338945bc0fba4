// The links under the lists of runs and of streams, which are paged by the URL's `before` parameter.
import type { ReactNode } from "react";
import { urlWith, Link, useParams } from "../lib/router.tsx";

export function Pager({ next, note }: { next: number | undefined; note?: string | false }): ReactNode {
  const { before } = useParams();
  if (!before && !next) return null;
  return (
    <nav className="pager" aria-label="Pages">
      {note && <span role="status">{note}</span>}
      {before && <Link to={urlWith({ before: undefined })}>Newest</Link>}
      {next && <Link to={urlWith({ before: next })}>Older</Link>}
    </nav>
  );
}
